"""Attributes, opsets and dtypes that the standard's own tests leave out."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx_models import (
    HALF,
    I32,
    Weight,
    X,
    assert_same,
    case,
    floats,
    ints,
    known,
    model_of,
    node,
    onnxruntime_results,
)

LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
IMAGE = floats(2, 4, 7, 6)
CHANNELS = [Weight(floats(3)), Weight(floats(3) + 1), Weight(-floats(3)), Weight(floats(3) ** 2)]
ELEMENTS = [Weight(floats(3, 4) + shift) for shift in (0, 1, 2, 5)]
SEVEN = numpy_helper.from_array(ints(7, dtype=np.uint8))

ELEMENTWISE = [
    case("Add", 6, X, floats(3), broadcast=1, axis=1, expect=[X + floats(3)[:, None]]),
    case("Sub", 6, X, floats(3, 4), broadcast=1, expect=[X - floats(3, 4)]),
    case("Less", 6, X, floats(2), broadcast=1, axis=0, expect=[floats(2)[:, None, None] > X]),
    case(
        "Pow",
        6,
        X,
        np.float32([1, 2, 3]),
        broadcast=1,
        axis=1,
        expect=[X ** np.float32([[1], [2], [3]])],
    ),
    case("Div", 14, ints(-7, 7, -7, 2**53 + 1), ints(2, -2, -2, 1)),
    case("Mul", 14, HALF, Weight(np.float16(3))),
    case("Pow", 15, X, Weight(np.float32(2))),
    case("Pow", 15, X, Weight(np.full((1, 1, 1, 1), 2, np.float32))),
    case("Pow", 15, HALF, Weight(np.float32(2))),
    case("Pow", 15, ints(4, 10, 2**30 + 1, dtype=np.int32), np.float32([0.5, 2, 1])),
    case("Pow", 15, ints(3), ints(39, dtype=np.int32), expect=[ints(3**39)]),
    case("Erf", 13, ints(0, 9, -9, dtype=np.int32), expect=[ints(0, 1, -1, dtype=np.int32)]),
    case("Cast", 6, X * 10, to=TensorProto.INT8, expect=[I32.astype(np.int8)]),
    case("Cast", 21, I32, to=TensorProto.BOOL),
    case("Clip", 10, X, min=-0.5, max=0.25),
    case("Clip", 13, I32, None, Weight(np.int32(3))),
    case("Max", 13, X, floats(4), floats(3, 1)),
    case("Mean", 13, HALF, HALF[::-1], expect=[(HALF + HALF[::-1]) / 2]),
    case("Where", 16, X > 0, Weight(np.int32(1)), I32[0]),
    case("Dropout", 7, X, outputs=2, expect=[X, np.ones_like(X)]),
    case("Dropout", 10, X, outputs=2, expect=[X, np.ones_like(X, bool)]),
    case("Dropout", 13, X, np.float32(0.5), Weight(np.bool_(False))),
]

CONSTANTS = [
    case("Constant", 13, value_float=0.0),
    case("Constant", 13, value_floats=[1.5, -2.0]),
    case("Constant", 13, value_int=-(2**53) - 1),
    case("Constant", 13, value_ints=[1, -2]),
    case("ConstantOfShape", 9, known(2, 3)),
    case("ConstantOfShape", 21, known(), value=SEVEN),
    case("Range", 11, np.int64(5), np.int64(5), np.int64(1)),
    case("Range", 11, np.int16(30000), np.int16(-30000), np.int16(-25000)),
    case("Range", 11, np.float32(0), np.float32(1), np.float32(0.1)),
    case(
        "Range",
        11,
        np.int64(LOWEST),
        np.int64(HIGHEST),
        np.int64(HIGHEST),
        expect=[ints(LOWEST, -1, HIGHEST - 1)],
    ),
    case("Shape", 13, np.float32(1)),
    case("Size", 13, floats(2, 0)),
]

SHAPES = [
    case("Reshape", 13, X, known(0, -1)),
    case("Reshape", 14, floats(0, 3), known(3, 0), allowzero=1),
    case("Reshape", 14, floats(1, 1), known()),
    case("Flatten", 9, X, axis=3),
    case("Flatten", 13, floats(2, 0, 3), axis=2),
    case("Squeeze", 11, floats(1, 3, 1), axes=[-1]),
    case("Squeeze", 13, floats(1, 3, 1)),
    case("Unsqueeze", 11, X, axes=[-1, 0]),
    case("Unsqueeze", 13, np.int64(4), known(0)),
    case("Expand", 13, floats(3, 1), known(2, 1, 0)),
    case("Expand", 13, X, known(1)),
    case("Transpose", 13, np.float32(2)),
]

INDEXING = [
    case("Gather", 13, X, Weight(np.int64(-1)), axis=1),
    case("Gather", 13, X, np.int32(2), axis=-1),
    case("Gather", 13, X, ints(), axis=1),
    case("GatherElements", 13, X, np.int32([[[-1, 0]]]), axis=2),
    case("Concat", 13, X, floats(2, 0, 4), Weight(X), axis=-2),
    case("Slice", 9, X, starts=[1, -3], ends=[HIGHEST, -1], axes=[0, 2]),
    case("Slice", 13, X, known(-1), known(LOWEST), known(2), known(-1)),
    case("Slice", 13, X, known(9, 3), known(-9, 0), known(1, 2), known(-2, -2)),
    case("Slice", 13, X, known(0), known(2), known(1), known(-1)),
    case("Slice", 13, X, known(-1), known(LOWEST), known(2), known(LOWEST), expect=[X[..., 3:]]),
    case("Slice", 13, X, known(1), known(HIGHEST), known(1), known(HIGHEST), expect=[X[:, 1:2]]),
    case("Slice", 13, floats(0, 2), known(-1), known(LOWEST), None, known(-1)),
    case("Slice", 13, X, known(1, dtype=np.int32), known(2, dtype=np.int32)),
    case("Split", 11, X, outputs=2, axis=-1, split=[1, 3]),
    case("Split", 18, floats(7, 2), outputs=3, num_outputs=3),
    case("Pad", 10, X, pads=[0, 1, 0, 1, 0, 2], value=1.5),
    case("Pad", 13, I32, known(0, -1, 2, 1, 1, -3), Weight(np.int32(9))),
    case("Pad", 18, X, known(1, 2), None, known(-1)),
]

REDUCTIONS = [
    case("ReduceMean", 11, X, axes=[0, -1], keepdims=0),
    case("ReduceMean", 18, I32, known(1)),
    case("ReduceMean", 18, X, noop_with_empty_axes=1),
    case("ReduceMean", 18, X, known()),
    case("ReduceSum", 11, I32, axes=[2]),
    case(
        "ReduceSum",
        13,
        ints(2**31, 2**30, dtype=np.uint32),
        keepdims=0,
        expect=[np.uint32(3 * 2**30)],
    ),
    case("ReduceMax", 13, I32, axes=[1]),
    case("ReduceMax", 20, np.zeros((2, 0), np.int8), known(1), expect=[np.int8([[-128], [-128]])]),
    case("ReduceMin", 20, np.zeros((0,), bool), expect=[np.array([True])]),
    case("ArgMax", 13, I32 // 8, axis=1, keepdims=0, select_last_index=1),
    case("GlobalAveragePool", 21, X),
    case("GlobalMaxPool", 21, floats(1, 2, 3, 2, 2)),
]

NORMALIZATION = [
    case(
        "Softmax",
        11,
        np.zeros((1, 2, 4), np.float32),
        axis=1,
        expect=[np.full((1, 2, 4), 0.125, np.float32)],
    ),
    case(
        "Softmax",
        13,
        np.zeros((1, 2, 4), np.float32),
        axis=1,
        expect=[np.full((1, 2, 4), 0.5, np.float32)],
    ),
    case("Softmax", 11, X),
    case("Softmax", 11, X, axis=-1),
    case("LayerNormalization", 17, X, Weight(floats(4))),
    case("LayerNormalization", 17, X, floats(2, 1, 4), floats(1, 3, 4)),
    case("LayerNormalization", 17, HALF, HALF[0], HALF[1], axis=1, outputs=3),
    case("BatchNormalization", 7, X, *ELEMENTS, spatial=0),
    case("BatchNormalization", 9, floats(5, 3), *CHANNELS),
    case("BatchNormalization", 15, X, *CHANNELS, epsilon=0.5),
]

PRODUCTS = [
    case("MatMul", 13, X, Weight(floats(4))),
    case("MatMul", 13, I32, I32[0].T),
    case("Gemm", 9, floats(4, 3), Weight(floats(5, 4)), Weight(floats(5)), transA=1, transB=1),
    case(
        "Gemm",
        13,
        I32[0],
        I32[1],
        I32[0, 0, :3],
        transB=1,
        alpha=2.0,
        expect=[2 * I32[0] @ I32[1].T + I32[0, 0, :3]],
    ),
    case("Gemm", 13, np.int64([[3]]), np.int64([[3]]), alpha=0.5, expect=[np.int64([[4]])]),
    *(
        case(
            "Conv",
            11,
            IMAGE,
            Weight(floats(6, 2, 2, 3)),
            Weight(floats(6)),
            group=2,
            strides=[2, 3],
            auto_pad=padding,
        )
        for padding in ("VALID", "SAME_UPPER", "SAME_LOWER")
    ),
    case("Conv", 11, IMAGE, floats(3, 4, 2, 2), dilations=[2, 1], pads=[0, 1, 2, 0]),
    case(
        "Conv",
        11,
        np.float32([[[1, 2, 3, 4]]]),
        np.float32([[[1, 10]]]),
        dilations=[3],
        auto_pad="SAME_UPPER",
        expect=[np.float32([[[30, 41, 2, 3]]])],
    ),
    case("MaxPool", 7, IMAGE, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_LOWER"),
    case("MaxPool", 12, IMAGE, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1),
    case(
        "MaxPool",
        22,
        np.float32([[[1, 2, 3]]]),
        kernel_shape=[2],
        strides=[2],
        ceil_mode=1,
        auto_pad="VALID",
        expect=[np.float32([[[2]]])],
    ),
]


@pytest.mark.parametrize(
    ("model", "inputs", "expect"),
    ELEMENTWISE + CONSTANTS + SHAPES + INDEXING + REDUCTIONS + NORMALIZATION + PRODUCTS,
)
def test_result(model, inputs, expect, device, run):
    assert_same(run(model, inputs, device), expect or onnxruntime_results(model, inputs))


MISTAKES = [
    case("Add", 14, X, I32, expect="must have one dtype, but have f32 and i32"),
    case("Add", 14, X, floats(5), expect="[5]"),
    case("Add", 14, X, expect="input 1 is missing"),
    case("Relu", 14, X, X, expect="has 2 inputs, more than its opset allows"),
    case("Relu", 14, X, outputs=2, expect="has 2 outputs, more than its opset allows"),
    case("ReduceSum", 13, X, axes=[0], expect="has no attribute 'axes' in its opset"),
    case("Softmax", 13, X, axis=1.0, expect="'axis' must be an integer"),
    case("Concat", 13, X, expect="the attribute 'axis' is missing"),
    case("Gelu", 17, X, expect="opset 17 does not have it yet"),
    case("Gelu", 20, X, approximate="fast", expect="must be none or tanh, not 'fast'"),
    case("Cast", 21, X, to=TensorProto.STRING, expect="between strings and numbers is not"),
    case("Range", 11, np.int64(0), np.int64(1), np.int64(0), expect="delta must not be 0"),
    case("Range", 11, np.float32(0), np.float32("inf"), np.float32(1), expect="too many elements"),
    case("Reshape", 13, X, known(1, 1, 1, 0), expect="copies axis 3 of the input"),
    case("Reshape", 13, X, floats(2), expect="must be a short list of i64 or i32, but is f32[2]"),
    case("ConstantOfShape", 21, known(-1, 2), expect="[-1, 2]"),
    case("Expand", 13, X, known(-1, 3, 4), expect="[-1, 3, 4]"),
    case("Squeeze", 13, X, known(1), expect="axis 1 of [2, 3, 4] must have extent 1"),
    case("Unsqueeze", 13, X, known(0, -5), expect="names axis 0 twice"),
    case("Flatten", 13, X, axis=4, expect="axis 4 is out of range for rank 3"),
    case("Gather", 13, X, Weight(np.int64(2)), expect="no index 2 along axis 0"),
    case("Gather", 13, X, ints(2), expect="2 is out of range"),
    case("Slice", 13, X, known(0), known(1), known(0), known(0), expect="no step may be 0"),
    case("Slice", 13, X, known(0, 0), known(1), expect="must have one length"),
    case("Split", 13, X, known(1, 2), outputs=2, expect="do not split an extent of 2"),
    case("Split", 13, X, outputs=2, axis=1, expect="an extent of 3 has no 2 equal parts"),
    case("Pad", 13, X, known(1, 1), expect="two counts for each of 3 axes"),
    case("Pad", 13, floats(2), known(-2, -1), expect="remove more than [2] has"),
    case("Gemm", 13, X, X, expect="input 0 must be a matrix"),
    case(
        "Conv", 11, IMAGE, floats(1, 4, 2, 2), kernel_shape=[3, 3], expect="kernel_shape is [3, 3]"
    ),
    case(
        "MaxPool",
        12,
        X,
        kernel_shape=[2],
        strides=[0],
        auto_pad="SAME_UPPER",
        expect="strides must be positive",
    ),
    case("MaxPool", 12, X, kernel_shape=[2], auto_pad="SAME", expect="auto_pad must be"),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), MISTAKES)
def test_mistake_names_its_node(model, inputs, expect, refusal):
    message = refusal(model, inputs)
    assert expect in message
    assert f"y0 ({model.graph.node[0].op_type})" in message


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs", "attributes"),
    [
        ("Mean", {"a": np.float16([60000]), "b": np.float16([60000])}, ["y"], {}),
        ("DynamicQuantizeLinear", {"x": np.zeros(3, np.float32)}, ["y", "scale", "zero"], {}),
        ("DynamicQuantizeLinear", {"x": floats(0, 3)}, ["y", "scale", "zero"], {}),
        (
            "DequantizeLinear",
            {"x": np.int32([10**8]), "s": np.float32(1e-8)},
            ["y"],
            {"output_dtype": 10},
        ),
    ],
)
def test_extremes_within_a_formula(kind, inputs, outputs, attributes, run):
    model = model_of([node(kind, list(inputs), outputs, **attributes)], inputs, outputs, opset=23)
    assert_same(run(model, inputs), onnxruntime_results(model, inputs))


def test_a_wrong_dtype_is_refused_rather_than_promoted(refusal):
    inputs = {"x": np.int32([16777217])}
    assert "must be of floats" in refusal(model_of([node("Floor", ["x"], ["y"])], inputs), inputs)
    weights = {"pads": ints(1, 1), "value": np.float32(1)}
    padding = model_of([node("Pad", ["x", *weights], ["y"])], inputs, weights=weights)
    assert "must have one dtype" in refusal(padding, inputs)
