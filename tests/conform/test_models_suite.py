"""--onnx, on folders in the layout of ONNX's test data."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

X = np.array([1, -2, np.nan], np.float32)


def write_model(folder, operator, *sets):
    folder.mkdir(parents=True)
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [3])] for name in "xy"]
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"])], "test", *ports)
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), folder / "model.onnx")
    for number, expected in enumerate(sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        onnx.save_tensor(numpy_helper.from_array(X), data / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(expected), data / "output_0.pb")


@pytest.fixture
def models(tmp_path):
    root = tmp_path / "models"
    write_model(root / "right", "Neg", -X, -X * np.float32(1.0005))
    write_model(root / "more" / "wrong in its second set", "Neg", -X, -X * np.float32(1.01))
    write_model(root / "wrong_shape", "Neg", -X.reshape(1, 3))
    write_model(root / "unsupported", "TfIdfVectorizer", X)
    write_model(root / "without_data", "Neg")
    write_model(root / "damaged", "Neg", -X)
    (root / "damaged" / "test_data_set_0" / "output_0.pb").write_bytes(b"\xff\xff\xff")
    return root


def test_each_folder_gets_its_outcome(conform, models):
    run = conform("--device", "reference", "--onnx", models, status=1)
    assert run.stdout.endswith("\n1 passed, 3 failed, 2 skipped\n")
    failed = run.cases("failed")
    assert "test_data_set_1" in failed["models/more/wrong in its second set"]["message"]
    assert "should be f32[1, 3]" in failed["models/wrong_shape"]["message"]
    assert "output_0.pb" in failed["models/damaged"]["message"]
    assert "TfIdfVectorizer" in run.cases("skipped")["models/unsupported"]["message"]


def test_one_models_folder_will_do(conform, models):
    run = conform("--device", "reference", "--onnx", models / "right")
    assert run.cases("passed")["models/right"]["route"] == "kernel"


def test_the_host_is_no_pass(unruly, models):
    run = unruly("declines", args=["--onnx", models / "right"], status=0)
    assert list(run.cases("fallback")) == ["models/right"]
    assert run.stdout.endswith("\n0 passed, 0 failed, 1 skipped\n")
