"""Models, and the adapter for ONNX's own runner."""

import importlib
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import pytest
from numpy.testing import assert_array_equal


@pytest.fixture(scope="module")
def demo(source_dir):
    return source_dir / "tools" / "demo"


@pytest.fixture
def reshaping(od, tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 18]>
    g (float[n] x, int64[2] shape) => (float[?, ?] y, float[n] same) {
      y = Reshape(x, shape)
      same = Identity(x)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "né w.onnx")
    return od.load(tmp_path / "né w.onnx")


@pytest.mark.parametrize("device", [None, "queued"])
def test_a_model_takes_arrays_and_gives_tensors_on_its_device(od, demo, device):
    model = od.load(demo / "digits.onnx", device)
    outputs = model.run({"images": np.load(demo / "images.npy")[:20]})
    assert list(outputs) == [model.outputs[0].name]
    assert outputs[0] is outputs[model.outputs[0].name]
    assert outputs[0].device == model.device == od.Device(device)
    assert np.mean(np.argmax(outputs[0], axis=1) == np.load(demo / "labels.npy")[:20]) >= 0.9


def test_a_model_describes_itself(od, demo):
    model = od.load(str(demo / "digits.onnx"), "reference")
    (port,) = model.inputs
    assert (port.name, port.dtype, port.shape) == ("images", od.f32, (None, 1, 8, 8))
    assert "digits.onnx on reference: (images: f32[batch, 1, 8, 8])" in repr(model)
    assert "f32[1, 1, 8, 8]" in model.explain()
    model.run({"images": np.zeros((3, 1, 8, 8), np.float32)})
    assert "f32[3, 1, 8, 8]" in model.explain()
    assert "f32[5, 1, 8, 8]" in model.explain({"images": od.zeros((5, 1, 8, 8))})


def test_inputs_may_be_changed_after_a_run(reshaping):
    x, shape = np.arange(6, dtype=np.float32), np.array([2, 3])
    first = reshaping.run({"x": x, "shape": shape})
    x[:], shape[:] = 0, [3, 2]
    assert reshaping.run({"x": x, "shape": shape})["y"].shape == (3, 2)
    assert first["y"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert first["same"].tolist() == [0, 1, 2, 3, 4, 5]


def test_lists_take_the_declared_dtype_and_out_is_written(od, reshaping):
    target = np.zeros((2, 1), np.float32)
    reshaping.run({"x": [1, 2], "shape": (2, 1)}, out={"y": od.asarray(target)})
    assert target.tolist() == [[1], [2]]


def test_threads_share_a_model(reshaping):
    def run(count):
        return reshaping.run({"x": [count] * count, "shape": [1, -1]})["y"].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(1, 40))) == [[[n] * n] for n in range(1, 40)]


def test_mistakes_raise_ordinary_exceptions(od, reshaping, tmp_path):
    with pytest.raises(FileNotFoundError):
        od.load(tmp_path / "absent.onnx")
    (tmp_path / "page.onnx").write_text("<!DOCTYPE html><html></html>")
    with pytest.raises(ValueError, match="web page"):
        od.load(tmp_path / "page.onnx")
    with pytest.raises(ValueError, match="missing input 'shape'"):
        reshaping.run({"x": [1]})
    with pytest.raises(ValueError, match="wrong dtype"):
        reshaping.run({"x": np.ones(1), "shape": [1, 1]})
    with pytest.raises(TypeError, match="by name"):
        reshaping.run([np.ones(1)])
    with pytest.raises(TypeError, match="input 'x'"):
        reshaping.run({"x": None})
    with pytest.raises(ValueError, match="no output 'z'"):
        reshaping.run({}, out={"z": od.ones(1)})


@pytest.fixture(scope="module")
def backend(od):
    if "cpu" not in map(str, od.devices()):
        pytest.skip("ONNX's runner asks for the cpu backend, which was not built")
    return importlib.import_module("opdock.backend")


def test_onnxs_own_runner_drives_the_backend(backend, monkeypatch):
    # Making the node cases of every operator takes long, so only those of two are made.
    for operator in ("conv", "softmax"):
        importlib.import_module(f"onnx.backend.test.case.node.{operator}")
    monkeypatch.setattr(onnx.backend.test.loader, "import_recursive", lambda package: None)
    cases = onnx.backend.test.BackendTest(backend, Path(__file__).stem)
    cases.include("test_(conv|softmax|single_relu|strnorm).*_cpu")
    result = cases.test_suite.run(unittest.TestResult())
    assert result.failures == result.errors == []
    assert result.testsRun - len(result.skipped) >= 15
    assert sum(reason == "Not compatible with backend" for _, reason in result.skipped) >= 1


def test_only_onnxs_runner_skips_an_unsupported_model_that_is_in_memory(backend, monkeypatch):
    text = """<ir_version: 8, opset_import: ["" : 18]>
    g (string[1] x) => (string[1] y) { y = StringNormalizer(x) }"""
    model = onnx.parser.parse_model(text)
    case = onnx.backend.test.case.test_case.TestCase(
        "test_strings", "strings", None, None, model, [], "node", 0, 0
    )
    monkeypatch.setattr(
        onnx.backend.test.runner, "load_model_tests", lambda kind: [case] * (kind == "node")
    )
    cases = onnx.backend.test.BackendTest(backend, Path(__file__).stem)
    result = cases.test_suite.run(unittest.TestResult())
    assert result.failures == result.errors == []
    assert "Not compatible with backend" in [reason for _, reason in result.skipped]
    with pytest.raises(NotImplementedError):
        backend.prepare(model)


def test_the_backend_takes_and_gives_narrow_types(backend):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        main (int4[2] a, float8e5m2[2] b) => (float8e5m2[2] c, int4[2] d)
        { c = CastLike(a, b)  d = CastLike(b, a) }""")
    int4, float8 = (
        onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        for port in model.graph.input
    )
    c, d = backend.prepare(model).run([np.array([-8, 3], int4), np.array([-2.5, 6], float8)])
    assert (c.dtype, c.tolist(), d.dtype, d.tolist()) == (float8, [-8, 3], int4, [-2, 6])


def test_the_backend_runs_one_node(backend):
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    outputs = backend.run_node(node, [np.array([1.0, 5.0]), np.float64(2)])
    assert_array_equal(outputs["y"], [1.0, 2.0], strict=True)
    with pytest.raises(NotImplementedError, match=f"to {backend.NEWEST_OPSET} are supported"):
        backend.run_node(node, [np.ones(1), np.float64(2)], opset_version=backend.NEWEST_OPSET + 1)
    assert backend.supports_device("CPU") and not backend.supports_device("NOWHERE:0")


@pytest.mark.parametrize("timeout", [None, 0.05])
@pytest.mark.parametrize("element", ["float", "int64"], ids=["in a kernel", "on the host"])
def test_an_endless_loop_can_be_cancelled(od, tmp_path, timeout, element):
    text = """<ir_version: 8, opset_import: ["" : 18]>
    g (float[1] x, int64 rounds) => (float[1] y) {
      y = Loop(rounds, "", x) <body = b(int64 i, bool go, float[1] s) => (bool on, float[1] t) {
        on = Identity(go)
        t = Neg(s)
      }>
    }"""
    onnx.save(onnx.parser.parse_model(text.replace("float", element)), tmp_path / "loop.onnx")
    model, cancellation = od.load(tmp_path / "loop.onnx"), od.Cancellation(timeout)
    if timeout is None:
        threading.Timer(0.05, cancellation.request).start()
    with pytest.raises(InterruptedError, match="cancelled"), od.cancellable(cancellation):
        model.run({"x": [1], "rounds": 2**63 - 1})
    assert model.run({"x": [1], "rounds": 3})["y"].tolist() == [-1]
