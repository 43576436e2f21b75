"""Each node test that opdock passes and ONNX Runtime can load passes through the provider."""

import ctypes
import json
import re
from collections import Counter
from fnmatch import fnmatch

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper
from onnx_cases import written_cases

PLAIN_TYPES = {
    number
    for name, number in TensorProto.DataType.items()
    if re.fullmatch("BOOL|B?FLOAT16|FLOAT|DOUBLE|U?INT(8|16|32|64)", name)
}
# Why a node that opdock can run may stay with ONNX Runtime, by a part of the reason in the log.
EXCEPTIONS = {
    "is not a tensor of numbers": "a sequence, an optional or a string inside",
    "cannot enter or leave": "a narrow type beside a node that ONNX Runtime keeps",
    "training": "a Dropout that a run may switch to training",
    "gives a provider nothing": "captures, which this release does not pass",
    "_branch' holds": "a branch that does not fit the shapes, and so never runs",
}


def results_of(session, model, folder):
    """Through OrtValues, since NumPy's interface has no bf16."""
    inputs = {}
    for index, port in enumerate(model.graph.input):
        array = numpy_helper.to_array(onnx.load_tensor(folder / f"input_{index}.pb")).copy()
        inputs[port.name] = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(
            array.view(f"u{array.itemsize}"), port.type.tensor_type.elem_type
        )
    return [
        np.frombuffer(
            ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()),
            onnx.helper.tensor_dtype_to_np_dtype(value.element_type()),
        ).reshape(value.shape())
        for value in session.run_with_ort_values(None, inputs)
    ]


def check_results(results, wanted):
    for result, expected in zip(results, wanted, strict=True):
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(result, expected)
        else:
            # The tolerances of `opdock conform --onnx`.
            relative = max(1e-3, float(ml_dtypes.finfo(expected.dtype).eps))
            np.testing.assert_allclose(result.astype("f8"), expected.astype("f8"), relative, 1e-6)


def loads(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(file, options, enable_fallback=0) is not None
    except Exception:
        return False


def opens(od, file):
    try:
        return od.load(file, "cpu") is not None
    except NotImplementedError:
        return False


@pytest.fixture
def outcome_of(od, session, claims):
    def run(folder):
        file, data = folder / "model.onnx", folder / "test_data_set_0"
        model = onnx.load(file)
        ports = [*model.graph.input, *model.graph.output]
        try:
            made, outcome = session(file), "passed"
        except Exception:
            if not loads(file):
                return "ONNX Runtime cannot load it"
            claims()
            made, left = session(file, split=True), [reason for _, reason in claims()[1]]
            kinds = (kind for text, kind in EXCEPTIONS.items() if text in "".join(left))
            outcome = next(kinds, None) if opens(od, file) else "opdock fails it"
            assert outcome, left
        if any(port.type.tensor_type.elem_type not in PLAIN_TYPES for port in ports):
            return "a port that is not a plain tensor"
        # In training, a test expects the numbers of NumPy's generator.
        if outcome != EXCEPTIONS["training"]:
            files = (data / f"output_{index}.pb" for index in range(len(model.graph.output)))
            wanted = [numpy_helper.to_array(onnx.load_tensor(each)) for each in files]
            check_results(results_of(made, model, data), wanted)
        return outcome

    return run


def test_the_node_tests(outcome_of, build_dir, source_dir, capfd):
    listed = source_dir / "tools" / "conform" / "onnx-known-failures.json"
    known = [each["case"] for each in json.loads(listed.read_text("utf-8"))["failures"]]
    outcomes, failures = Counter(), {}
    for folder in sorted((written_cases(build_dir) / "node").iterdir()):
        if any(fnmatch(f"models/{folder.name}", pattern) for pattern in known):
            outcomes["opdock fails it"] += 1
            continue
        try:
            outcomes[outcome_of(folder)] += 1
        except Exception as error:
            failures[folder.name] = str(error)[:400]
    with capfd.disabled():
        print(f"\nONNX Runtime {onnxruntime.__version__}: {dict(outcomes)}")
    assert not failures, json.dumps(failures, indent=1)
    assert outcomes["passed"] > 1000
