"""od_model_check finds what a run would refuse, without blaming a model for its own guesses."""

import ctypes

import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter


@pytest.fixture
def refusal(build_dir, tmp_path):
    """The message for a model of one node; empty if it passes."""
    api = ctypes.CDLL(str(build_dir / "lib" / "libopdock-onnx.so"))
    api.od_model_check.restype, api.od_status_message.restype = ctypes.c_void_p, ctypes.c_char_p

    def check(kind, *inputs):
        g = GraphWriter()
        names = [
            g.input(f"x{i}", *each) if isinstance(each, tuple) else each
            for i, each in enumerate(inputs)
        ]
        onnx.save(g.model(y=getattr(g, kind)(*names), dtype=None), tmp_path / "model.onnx")
        model = ctypes.c_void_p()
        assert api.od_model_open(bytes(tmp_path / "model.onnx"), None, ctypes.byref(model)) == 0
        status = ctypes.c_void_p(api.od_model_check(model))
        message = api.od_status_message(status).decode()
        api.od_status_free(status)
        api.od_model_destroy(model)
        return message

    return check


def test_declared_shapes_must_fit(refusal):
    assert refusal("MatMul", ("f4", [2, 3]), ("f4", [3, 5])) == ""
    assert "node0 (MatMul)" in refusal("MatMul", ("f4", [2, 3]), ("f4", [4, 5]))


def test_a_wrong_guess_is_no_refusal(refusal):
    assert refusal("MatMul", ("f4", ["rows", "terms"]), ("f4", [7, 5])) == ""
    assert refusal("Reshape", ("f4", None), np.array([3, 7])) == ""
    assert refusal("Reshape", ("f4", [3, 7]), ("i8", [2])) == ""


def test_a_dtype_is_refused_whatever_the_extents(refusal):
    assert refusal("Conv", ("f4", ["n", 1, "length"]), ("f4", [1, 1, 3])) == ""
    assert "does not take i32" in refusal("Conv", ("i4", ["n", 1, "length"]), ("i4", [1, 1, 3]))


def test_a_lack_is_found_whatever_the_extents_and_values(refusal):
    assert "more than 3 axes" in refusal("Conv", ("f4", None), ("f4", [1, 1, 2, 2, 2, 2]))
    assert "training" in refusal("Dropout", ("f4", ["n"]), 0.5, ("bool", []))
