"""Maths, activations and quantization: what the standard's own tests leave out."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import HALF, I32, Weight, X, assert_same, case, floats, ints, onnxruntime_results


def bytes_of(dtype, *shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8).view(dtype)


def stored(dtype, *values):
    return Weight(np.array(values[0] if len(values) == 1 else values, dtype))


def scale(*values):
    return stored(np.float32, *values)


ENDS = np.float16([np.inf, -np.inf, np.nan, 1])
BIG = ints(2**53 + 1, -(2**53) - 1, 1)
NONE = {"detect_negative": 0, "detect_positive": 0}

MATHS = [
    case("Atan", 7, X * 1e4),
    case("Round", 11, np.float16([0.5, 1.5, -2.5, 2047])),
    case("Sign", 9, ints(0, 7, 255, dtype=np.uint8)),
    case("Mod", 10, BIG, ints(-2)),
    case("Mod", 13, BIG, ints(2), fmod=1, expect=[ints(1, -1, 1)]),
    case("BitShift", 11, np.uint64([2**63]), np.uint64([63]), direction="RIGHT"),
    case("BitwiseNot", 18, ints(0, -128, 127, dtype=np.int8)),
    case("BitCast", 26, HALF, to=TensorProto.UINT16, expect=[HALF.view(np.uint16)]),
    case("BitCast", 26, np.uint8([0, 1, 2]), to=TensorProto.BOOL, expect=[ints(0, 1, 2) > 0]),
    case("IsInf", 20, ENDS, detect_positive=0),
    case("IsInf", 20, ENDS, **NONE, expect=[np.zeros(4, bool)]),
    case("Dropout", 6, X, ratio=0.0, expect=[X]),
]

ACTIVATIONS = [
    case("Celu", 12, X, alpha=-0.5, expect=[np.where(X < 0, -0.5 * np.expm1(-2 * X), X)]),
    case("Selu", 6, HALF),
    case("LeakyRelu", 6, HALF, alpha=0.3),
    case("Mish", 18, X * 60),
    case("Softplus", 6, X * 60, expect=[np.logaddexp(X * 60, 0)]),
    case("Swish", 24, X, alpha=1.7, expect=[X / (1 + np.exp(-1.7 * X))]),
    case("PRelu", 6, X, floats(3), expect=[np.where(X < 0, X * floats(3)[:, None], X)]),
    case("PRelu", 9, I32, I32[0, 0], expect=[np.where(I32 < 0, I32 * I32[0, 0], I32)]),
    case("Shrink", 9, I32, bias=1.5, lambd=2.5),
    case("Shrink", 9, BIG, bias=2.0, lambd=1.0, expect=[ints(2**53 - 1, 1 - 2**53, 0)]),
    # The half nearest to 0.3 lies above it.
    case("ThresholdedRelu", 10, np.float16([0.3]), alpha=0.3, expect=[np.float16([0.3])]),
]

BLOCKS = Weight(floats(2, 3, 2) ** 2 / 9 + 0.01)
A, B = bytes_of(np.uint8, 2, 3, 700), bytes_of(np.int8, 700, 4)
ROWS, COLUMNS = bytes_of(np.uint8, 3), bytes_of(np.int8, 4)
IMAGE, FILTERS = bytes_of(np.uint8, 2, 4, 6, 5), bytes_of(np.uint8, 4, 2, 3, 2)
BRIGHT = np.full((1, 301, 1, 1), 255, np.uint8)
# The quotient is 143.49, and 143.5 as a half.
DIVISION = (np.float16([1005]), stored(np.float16, 7.004))

QUANTIZATION = [
    case("QuantizeLinear", 10, X, scale(0.01)),
    case("QuantizeLinear", 13, X, scale(0.01, 0.1), stored(np.int8, -3, 9), axis=-3),
    case("QuantizeLinear", 21, X, BLOCKS, axis=2, block_size=3, output_dtype=TensorProto.INT16),
    case("QuantizeLinear", 21, *DIVISION, expect=[np.uint8([143])]),
    case("QuantizeLinear", 23, *DIVISION, expect=[np.uint8([144])]),
    case("QuantizeLinear", 23, *DIVISION, precision=TensorProto.FLOAT, expect=[np.uint8([143])]),
    case("DequantizeLinear", 10, I32 * 99991, scale(0.3)),
    case("DequantizeLinear", 19, B, stored(np.float16, 0.3), stored(np.int8, -100)),
    case("DequantizeLinear", 21, I32.astype(np.int8), BLOCKS, axis=-1, block_size=3),
    case(
        "DequantizeLinear",
        23,
        ROWS,
        scale(0.5),
        output_dtype=TensorProto.FLOAT16,
        expect=[ROWS * np.float16(0.5)],
    ),
    case("DynamicQuantizeLinear", 11, X, outputs=3),
    case(
        "MatMulInteger",
        10,
        *(A, B, ROWS, COLUMNS),
        expect=[(A.astype(np.int32) - ROWS[:, None]) @ (B.astype(np.int32) - COLUMNS)],
    ),
    case(
        "QLinearMatMul",
        10,
        *(A, scale(0.01), stored(np.uint8, 120)),
        *(Weight(B.view(np.uint8)), scale(0.01, 0.02, 0.03, 0.005), Weight(COLUMNS.view(np.uint8))),
        *(scale(9), stored(np.uint8, 100)),
    ),
    case("ConvInteger", 10, IMAGE, FILTERS, stored(np.uint8, 7), group=2, auto_pad="SAME_LOWER"),
    # f32 cannot hold this sum.
    case("ConvInteger", 10, BRIGHT, BRIGHT, expect=[np.int32([[[[301 * 255**2]]]])]),
    case(
        "QLinearConv",
        10,
        *(IMAGE, scale(0.01), stored(np.uint8, 120)),
        *(Weight(FILTERS), scale(0.01, 0.02, 0.03, 0.005), stored(np.uint8, *[130] * 4)),
        *(scale(0.07), stored(np.uint8, 100), stored(np.int32, 900, -7000, 0, 5)),
        group=2,
        pads=[1, 0, 2, 1],
        strides=[2, 1],
    ),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), MATHS + ACTIVATIONS + QUANTIZATION)
def test_result(model, inputs, expect, device, run):
    assert_same(run(model, inputs, device), expect or onnxruntime_results(model, inputs))


MISTAKES = [
    case("BitShift", 11, ROWS, ROWS, direction="UP", expect="must be LEFT or RIGHT, not 'UP'"),
    case("BitwiseNot", 18, X, expect="must be of integers, but is f32"),
    case("BitCast", 26, X, to=TensorProto.INT64, expect="f32 and i64 differ in size"),
    case("PRelu", 16, floats(4), X, expect="does not broadcast to [4]"),
    case("Dropout", 13, X, None, stored(bool, True), expect="with a ratio other than 0"),
    case("QuantizeLinear", 13, X, scale(1, 2), expect="a list for axis 1 of [2, 3, 4], but is [2]"),
    case("QuantizeLinear", 21, X, BLOCKS, axis=2, block_size=4, expect="must be [2, 3, 1]"),
    case("QuantizeLinear", 21, X, scale(1), block_size=-1, expect="must not be negative"),
    case("QuantizeLinear", 21, X, scale(1), output_dtype=TensorProto.COMPLEX64, expect="complex64"),
    case("DequantizeLinear", 13, B, scale(1), stored(np.uint8, 0), expect="have i8 and u8"),
    case("MatMulInteger", 10, X, B, expect="must be i8 or u8, but is f32"),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), MISTAKES)
def test_mistake(model, inputs, expect, refusal):
    assert expect in refusal(model, inputs)
