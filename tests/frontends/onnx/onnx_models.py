"""Builds small models, and compares their results."""

from dataclasses import dataclass

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

node = helper.make_node


def floats(*shape, dtype=np.float32):
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(dtype)


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def declare(name, dtype, shape):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def model_of(nodes, inputs=None, outputs=("y",), weights=None, opset=21):
    """An input is an array or a declaration; a weight is an array or a TensorProto."""

    def as_input(name, value):
        return declare(name, value.dtype, value.shape) if hasattr(value, "dtype") else value

    def as_weight(name, value):
        return (
            numpy_helper.from_array(np.asarray(value), name) if hasattr(value, "dtype") else value
        )

    graph = helper.make_graph(
        nodes,
        "test",
        [as_input(*entry) for entry in (inputs or {}).items()],
        [helper.make_empty_tensor_value_info(o) if isinstance(o, str) else o for o in outputs],
        [as_weight(*entry) for entry in (weights or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


# Inputs for the cases of one node.
X = floats(2, 3, 4)
HALF = X.astype(np.float16)
I32 = (X * 10).astype(np.int32)


@dataclass
class Weight:
    """An argument that is stored in the model."""

    array: np.ndarray


def known(*values, dtype=np.int64):
    return Weight(ints(*values, dtype=dtype))


def case(operator, opset, *arguments, outputs=1, expect=None, **attributes):
    """A model of one node, its inputs, and what to expect if ONNX Runtime is not to be asked."""
    named = {f"x{i}": argument for i, argument in enumerate(arguments)}
    weights = {name: a.array for name, a in named.items() if isinstance(a, Weight)}
    inputs = {name: a for name, a in named.items() if a is not None and name not in weights}
    reads = ["" if argument is None else name for name, argument in named.items()]
    results = [f"y{i}" for i in range(outputs)]
    model = model_of(
        [node(operator, reads, results, **attributes)], inputs, results, weights, opset
    )
    return pytest.param(model, inputs, expect, id=f"{operator}-{opset}")


def onnxruntime_results(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {name: np.asarray(value) for name, value in inputs.items()})


# Relative and absolute, for values near 1.
TOLERANCES = {"float16": (2e-3, 2e-3), "float32": (1e-5, 1e-5), "float64": (1e-9, 1e-9)}


def assert_same(results, expected, tolerance=None):
    for result, wanted in zip(results, map(np.asarray, expected), strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            rtol, atol = tolerance or TOLERANCES[wanted.dtype.name]
            np.testing.assert_allclose(result, wanted, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(result, wanted)
