"""Whole graphs: their structure, their inputs, and what is decided when a plan is made."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import assert_same, declare, floats, ints, model_of, node, onnxruntime_results

X = floats(2, 3)


def attention_model():
    """Embeddings and one attention head, with shapes computed as exporters compute them."""
    nodes = [
        node("Shape", ["tokens"], ["length"], start=1),
        node("Slice", ["positions", "zero", "length"], ["used"]),
        node("Gather", ["words", "tokens"], ["embedded"]),
        node("Add", ["embedded", "used"], ["summed"]),
        node("LayerNormalization", ["summed", "scale"], ["hidden"]),
        node("Transpose", ["projection"], ["folded"]),
        node("MatMul", ["hidden", "folded"], ["queries"]),
        node("Transpose", ["hidden"], ["keys"], perm=[0, 2, 1]),
        node("MatMul", ["queries", "keys"], ["scores"]),
        node("Softmax", ["scores"], ["attention"]),
        node("MatMul", ["attention", "hidden"], ["mixed"]),
        node("Shape", ["mixed"], ["batch"], end=1),
        node("Concat", ["batch", "rest"], ["flat"], axis=0),
        node("Reshape", ["mixed", "flat"], ["y"]),
    ]
    weights = {"positions": floats(9, 8), "words": floats(20, 8), "scale": floats(8) / 2}
    weights |= {"projection": floats(8, 8) / 4, "zero": ints(0), "rest": ints(-1)}
    return model_of(nodes, {"tokens": declare("tokens", "i8", ["batch", "length"])}, "y", weights)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (3, 5)])
def test_free_dimensions_take_any_extent(shape, device, run):
    inputs = {"tokens": np.arange(np.prod(shape)).reshape(shape)}
    model = attention_model()
    assert_same(run(model, inputs, device), onnxruntime_results(model, inputs))


def test_a_residual_block_matches(device, run):
    nodes = [
        node("Conv", ["x", "first", "bias"], ["a"], pads=[1, 1, 1, 1]),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "second"], ["c"], pads=[1, 1, 1, 1]),
        node("Add", ["c", "x"], ["d"]),
        node("MaxPool", ["d"], ["e"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["e"], ["f"]),
        node("Gemm", ["f", "head"], ["y"], transB=1),
    ]
    filters = floats(4, 4, 3, 3) / 6
    weights = {"first": filters, "second": -filters, "bias": floats(4), "head": floats(5, 36) / 6}
    inputs = {"x": floats(2, 4, 6, 6)}
    model = model_of(nodes, inputs, ["y", "b"], weights)
    assert_same(run(model, inputs, device), onnxruntime_results(model, inputs))


def test_the_values_of_an_input_may_decide_a_shape(device, run):
    nodes = [node("ReduceSum", ["mask"], ["count"]), node("Slice", ["x", "zero", "count"], ["y"])]
    inputs = {"mask": ints(1, 0, 1, 0), "x": floats(4, 2)}
    model = model_of(nodes, inputs, weights={"zero": ints(0)})
    assert_same(run(model, inputs, device), [inputs["x"][:2]])


def test_outputs_may_be_inputs_weights_or_repeats(device, run):
    model = model_of([node("Neg", ["x"], ["y"])], {"x": X}, "xwyy", {"w": ints(1, 2)})
    assert_same(run(model, {"x": X}, device), [X, ints(1, 2), -X, -X])


@pytest.mark.parametrize("free", [None, "", -1])
def test_unnamed_dimensions_are_not_tied(free, run):
    model = model_of([node("Neg", ["x"], ["y"])], {"x": declare("x", "f4", [free, free])})
    assert_same(run(model, {"x": X}), [-X])


def test_an_input_need_not_declare_its_type(run):
    model = model_of([node("Neg", ["x"], ["y"])], {"x": helper.make_empty_tensor_value_info("x")})
    assert_same(run(model, {"x": ints(1)}), [ints(-1)])


def test_an_initializer_among_the_inputs_is_a_default(run):
    nodes = [
        node("Neg", ["k"], ["minus_k"]),
        node("Mul", ["w", "minus_k"], ["folded"]),
        node("Add", ["x", "folded"], ["y"]),
    ]
    model = model_of(nodes, {"w": X, "x": X}, weights={"w": 3 * X, "k": np.float32(2)})
    assert_same(run(model, {"x": X}), [-5 * X])
    assert_same(run(model, {"x": X, "w": X}), [-X])


def test_an_empty_name_is_an_absent_input_or_output(run):
    nodes = [
        node("Clip", ["x", "", ""], ["same"]),
        node("LayerNormalization", ["same", "w", ""], ["normal", "", "y"]),
        node("Dropout", ["normal"], ["z", ""]),
    ]
    model = model_of(nodes, {"x": X}, "yz", {"w": floats(3)})
    assert_same(run(model, {"x": X}), onnxruntime_results(model, {"x": X}))


def test_nodes_may_come_in_any_order(run):
    nodes = [node("Add", ["a", "a"], ["y"]), node("Neg", ["x"], ["a"])]
    assert_same(run(model_of(nodes, {"x": X}), {"x": X}), [-2 * X])


def test_what_no_output_needs_is_ignored(run):
    nodes = [
        node("Unheard", ["words"], ["unused"]),
        node("MaxPool", ["x"], ["y", "indices"], kernel_shape=[1]),
    ]
    words = helper.make_tensor("words", TensorProto.STRING, [1], [b"a"])
    inputs = {"x": X[None]}
    assert_same(run(model_of(nodes, inputs, weights={"words": words}), inputs), [X[None]])


def test_all_unsupported_operators_are_listed_at_once(refusal):
    nodes = [
        node("ImageDecoder", ["x"], ["a"], name="first"),
        node("ImageDecoder", ["a"], ["b"]),
        node("Relu", ["b"], ["c"], domain="com.example"),
        node("MaxPool", ["c"], ["y"], kernel_shape=[1] * 4, name="pool"),
    ]
    message = refusal(model_of(nodes, {"x": X}))
    assert "ImageDecoder, in node first (ImageDecoder) and 1 more" in message
    assert "com.example::Relu, in node c (Relu)" in message
    assert (
        "MaxPool: a window of more than 3 axes is not supported, in node pool (MaxPool)" in message
    )


@pytest.mark.parametrize("opset", [5, 30])
def test_an_opset_out_of_range_is_refused(opset, refusal):
    model = model_of([node("Neg", ["x"], ["y"])], {"x": X}, opset=opset)
    assert f"uses opset {opset}, but only 6 to 29 are supported" in refusal(model)


@pytest.mark.parametrize(
    ("nodes", "problem"),
    [
        ([node("Neg", ["a"], ["y"]), node("Neg", ["y"], ["a"])], "come from a cycle"),
        ([node("Add", ["x", "y"], ["y"])], "come from a cycle"),
        ([node("Neg", ["z"], ["y"])], "node y (Neg) reads 'z', which no input"),
        ([], "the graph gives 'y', which no input"),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "'y' is defined twice"),
    ],
)
def test_a_broken_graph_is_refused(nodes, problem, refusal):
    assert problem in refusal(model_of(nodes, {"x": X}), {"x": X})


@pytest.mark.parametrize(
    ("declaration", "problem"),
    [
        (
            helper.make_tensor_value_info("x", TensorProto.COMPLEX64, [2]),
            "the element type complex64",
        ),
        (helper.make_sparse_tensor_value_info("x", TensorProto.FLOAT, [2]), "a sparse tensor"),
    ],
)
def test_an_input_of_an_unsupported_type_is_named(declaration, problem, refusal):
    model = model_of([node("Identity", ["x"], ["y"])], {"x": declaration})
    assert f"input 'x': {problem}" in refusal(model)


def test_an_output_must_have_its_declared_dtype(refusal):
    model = model_of([node("Neg", ["x"], ["y"])], {"x": X}, [declare("y", "i8", None)])
    assert "declares the output 'y' as i64, but computes f32" in refusal(model, {"x": X})


@pytest.mark.parametrize(
    ("inputs", "problem"),
    [
        ({}, "missing input 'a', 'b'"),
        ({"a": X, "B": X}, "there is no input named 'B'"),
        ({"a": X.T, "b": X}, "input 'a' has the wrong shape: it is f32[3, 2]"),
        ({"a": X, "b": X[0]}, "input 'b' has the wrong shape: it is f32[3]"),
    ],
)
def test_wrong_inputs_get_the_list_of_inputs(inputs, problem, refusal):
    ports = {"w": X, "a": declare("a", "f4", ["batch", 3]), "b": declare("b", "f4", [None, 3])}
    model = model_of([node("Sum", ["a", "b", "w"], ["y"])], ports, weights={"w": X})
    message = refusal(model, inputs)
    assert problem in message
    assert "a: f32[batch, 3]\n  b: f32[?, 3]\n  w: f32[2, 3] (optional)" in message
