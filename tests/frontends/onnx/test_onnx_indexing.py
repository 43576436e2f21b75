"""Indexing, order and reductions: what the standard's own tests leave out."""

import numpy as np
import pytest
from onnx import TensorProto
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

TUPLES = np.array([[[1, -1], [0, 2]], [[-2, 0], [1, -1]]])
LARGE = np.float16([[300, 400]])
CACHE, UPDATE = np.zeros((2, 3), np.float16), np.float16([[1, 2], [3, 4]])
NOOP = {"noop_with_empty_axes": 1}

ARRANGEMENTS = [
    case("Pad", 10, X, pads=[0, 2, 1, 0, 1, 3], mode="reflect"),
    case("Pad", 13, I32, known(1, -1, 2, 0, 3, -2), mode="edge"),
    case("Pad", 19, ints(1, 2, 3), known(-1, 5), mode="wrap", expect=[ints(2, 3, 2, 3, 2, 3, 2)]),
    # As in PyTorch, a mirror shows the elements that are removed from the other end.
    case("Pad", 19, ints(*range(6)), known(-5, 5), mode="reflect", expect=[ints(5, 4, 3, 2, 1, 0)]),
    case("Pad", 19, ints(*range(6)), known(4, -4), mode="reflect", expect=[ints(4, 3, 2, 1, 0, 1)]),
    case("Pad", 19, ints(*range(6)), known(-6, 2), mode="edge", expect=[ints(5, 5)]),
    case("CenterCropPad", 18, HALF, known(1, 6), axes=[-1, 1]),
    case("Tile", 7, I32, known(2, 0, 1)),
    case("Trilu", 14, X, Weight(np.int64(2**63 - 1)), upper=0, expect=[X]),
    case("EyeLike", 9, floats(3, 2), k=-1, dtype=TensorProto.INT64),
    case("OneHot", 11, np.float32([-1, 5, 0]), Weight(np.float32(3)), floats(2), axis=-2),
    case("OneHot", 9, ints(-1, 1), known(2), ints(4, 7), expect=[np.array([[4, 4], [4, 7]])]),
]

INDICES = [
    case("GatherND", 11, X, TUPLES),
    case("GatherND", 13, X, TUPLES, batch_dims=1),
    case("GatherND", 13, X, np.zeros((2, 3, 0, 1), int), batch_dims=2, expect=[X[..., :0]]),
    case("Scatter", 9, X, TUPLES, floats(2, 2, 2), axis=-1),
    case("ScatterElements", 18, I32, TUPLES, I32[:, 1:, 2:], axis=1, reduction="min"),
    case("ScatterND", 16, X, TUPLES, floats(2, 2, 4), reduction="mul"),
    case("ScatterND", 11, X, ints(-1), floats(3, 4)),
    case("ReverseSequence", 10, HALF, ints(0, 3), batch_axis=0, time_axis=1),
    case(
        "TensorScatter",
        24,
        CACHE,
        UPDATE,
        ints(5, 0),
        axis=1,
        mode="circular",
        expect=[np.float16([[2, 0, 1], [3, 4, 0]])],
    ),
]

ORDER = [
    case("TopK", 9, X, k=2, axis=1, outputs=2),
    case("TopK", 11, HALF, known(3), largest=0, outputs=2),
    case("Hardmax", 11, X),
    case("ArgMin", 12, I32 // 9, axis=-1, select_last_index=1, keepdims=0),
]

SEARCHES = [
    case("NonZero", 9, I32 // 9),
    case("Compress", 9, HALF, np.array([False, True, True])),
    case("Compress", 11, X, np.zeros(2, bool), axis=-2),
    case("Compress", 11, X, np.array([False, True, True]), axis=0),
    case("Compress", 11, floats(0, 3), np.ones(2, bool)),
    case("Compress", 11, floats(0, 3), np.ones(2, bool), axis=0),
    case("Compress", 11, floats(0, 3), np.ones(5, bool), axis=1),
    case("Unique", 11, (I32 // 20).astype(np.int8), axis=-1, sorted=0, outputs=4),
    case("Unique", 11, Weight(ints(3, 1, 3))),
]

TOTALS = [
    case("CumSum", 14, I32, Weight(np.int32(-2)), exclusive=1, reverse=1),
    case("CumProd", 26, HALF, known(1), expect=[np.float16(np.float32(HALF).cumprod(1))]),
    case("Einsum", 12, I32, I32, equation="bij,bkj"),
    case("Det", 11, np.float16([[0, 300], [0.5, 9]]), expect=[np.float16(-150)]),
    case("ReduceProd", 11, I32, axes=[-1], keepdims=0),
    case("ReduceL1", 13, I32, axes=[0, 2]),
    case("ReduceL2", 13, LARGE, expect=[np.float16([[500]])]),
    case("ReduceL2", 18, ints(3 << 32, 4 << 32), expect=[ints(5 << 32)]),
    case("ReduceLogSum", 13, LARGE * 150, expect=[np.float16([[np.log(105000)]])]),
    case("ReduceLogSumExp", 18, ints(1000, 1000, 1000), expect=[ints(1001)]),
    case("ReduceL1", 18, I32, **NOOP, expect=[abs(I32)]),
    case("ReduceL2", 18, X, **NOOP, expect=[abs(X)]),
    case("ReduceLogSum", 18, abs(X), **NOOP, expect=[np.log(abs(X))]),
    case("ReduceLogSumExp", 18, X, **NOOP, expect=[X]),
    case("ReduceSumSquare", 18, I32, **NOOP, expect=[I32 * I32]),
]


@pytest.mark.parametrize(
    ("model", "inputs", "expect"), ARRANGEMENTS + INDICES + ORDER + SEARCHES + TOTALS
)
def test_result(model, inputs, expect, device, run):
    assert_same(run(model, inputs, device), expect or onnxruntime_results(model, inputs))


MISTAKES = [
    case("Pad", 18, X, known(*[0] * 6), mode="wrap", expect="from opset 19"),
    case("CenterCropPad", 18, X, known(-1), axes=[0], expect="an extent of 0 or more"),
    case("EyeLike", 9, X, expect="must be a matrix"),
    case("OneHot", 11, ints(0), known(1, 2), ints(0, 1), expect="must be one number"),
    case("GatherND", 13, X, ints(0, 3), expect="3 is out of range for an axis of 3"),
    case("GatherND", 13, X, ints(0, 0, 0, 0), expect="one more for each index"),
    case("ScatterND", 13, X, ints(1, -4), floats(4), expect="-4 is out of range for an axis of 3"),
    case("ScatterND", 13, X, ints(0), floats(4), expect="the updates must be f32[3, 4]"),
    case("ScatterElements", 16, X, TUPLES, X, reduction="max", expect="from opset 18"),
    case("TensorScatter", 24, CACHE, UPDATE, ints(2, 0), axis=1, expect="out of range"),
    case("TensorScatter", 24, CACHE, UPDATE, ints(-1, 0), axis=1, expect="out of range"),
    case("ReverseSequence", 10, X, ints(1, 2, 3), expect="out of range"),
    case("ReverseSequence", 10, X, ints(1, -1, 0), expect="out of range"),
    case("Compress", 11, X, np.ones(2, bool), axis=3, expect="axis 3"),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), MISTAKES)
def test_mistake(model, inputs, expect, refusal):
    assert expect in refusal(model, inputs)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_einsum_takes_the_cheapest_pair_first(run, device):
    q, k, v = floats(3, 100000, 2).astype(np.float64)
    inputs = {"q": q, "k": k, "v": v}
    model = model_of([node("Einsum", list(inputs), ["y"], equation="nd,md,me->ne")], inputs)
    assert_same(run(model, inputs, device), [q @ (k.T @ v)])
