"""Results that fit their dtype, though a step on the way to them might overflow or lose digits."""

import numpy as np
import pytest
from onnx_models import Weight, assert_same, case, ints, known

f16, f32, f64 = np.float16, np.float32, np.float64
AXIS = Weight(np.int64(0))
ODD = 2**24 + 1

PRODUCTS = [
    case("CumProd", 26, f32([0] + [100] * 40), AXIS, expect=np.zeros(41, f32)),
    case("CumProd", 26, f32([1e-30, 1e20, 1e20]), AXIS, expect=f32([1e-30, 1e-10, 1e10])),
    case("CumProd", 26, f32([1e30, 1e-25, 1e-25]), AXIS, expect=f32([1e30, 1e5, 1e-20])),
    case(
        "CumProd",
        26,
        f64([7, 1e200, 1e200, 1e-300]),
        AXIS,
        reverse=1,
        exclusive=1,
        expect=f64([1e100, 1e-100, 1e-300, 1]),
    ),
    case("ReduceProd", 18, f32([10, 0.1] * 64), expect=f32([1])),
    case("ReduceProd", 18, f32([[10, 0.1]] * 64), expect=f32([[1]])),
    case("ReduceProd", 18, f16([256, 1 / 256] * 500), expect=f16([1])),
    case("ReduceProd", 18, f64([1e10, 1e-10] * 2000), expect=f64([1])),
    case("ReduceProd", 18, f32([0] + [100] * 40), expect=f32([0])),
    case("ReduceProd", 18, f32([1e-40, -1e30, 1e10]), expect=f32([f32(1e-40) * f64(-1e40)])),
    case("ReduceProd", 18, f32([1e30, -1e30]), expect=f32([-np.inf])),
    case("ReduceProd", 18, f32([0, 2, np.inf]), expect=f32([np.nan])),
    case("Det", 22, np.diag(f32([1e30, 1e30, 1e-30, 1e-30])), expect=f32(1)),
]

POWERS = [
    case("Pow", 15, f32([-1, -1]), ints(ODD, ODD + 1), expect=f32([-1, 1])),
    case("Pow", 15, f32([-1]), known(ODD), expect=f32([-1])),
    case("Pow", 15, f32([-1, -1]), np.int32([ODD, -ODD]), expect=f32([-1, -1])),
    case("Pow", 15, f32([-2, -0.5, -2]), ints(ODD, ODD, -ODD), expect=f32([-np.inf, 0, 0])),
    case("Pow", 15, f16([-1]), np.int16([2049]), expect=f16([-1])),
    case("Pow", 15, f64([-1, -1]), ints(2**53 + 1, -(2**63)), expect=f64([-1, 1])),
    case("Pow", 15, f32([-1]), np.uint64([2**64 - 1]), expect=f32([-1])),
    case("Pow", 15, f32([-1]), f64([ODD]), expect=f32([-1])),
    case(
        "Pow",
        15,
        ints(3, 2**53 + 1, 2, 9),
        f32([39, 1, -1, 0.5]),
        expect=ints(3**39, 2**53 + 1, 0, 3),
    ),
    case("Pow", 15, np.int32([-1]), ints(2**53 + 1), expect=np.int32([-1])),
]

HUGE = f32([3e38, 3e38, -3e38])

SUMS = [
    case("ReduceSum", 13, HUGE, expect=f32([3e38])),
    case("ReduceMean", 18, f32([3e38] * 40), expect=f32([3e38])),
    case("ReduceMean", 18, f64([1.5e308] * 3), expect=f64([1.5e308])),
    case("ReduceMean", 18, f32([1, -np.inf, 3e38, 3e38]), expect=f32([-np.inf])),
    *(
        case(
            "AveragePool",
            22,
            x[None, None],
            kernel_shape=[2],
            strides=[2],
            expect=means[None, None],
        )
        for x, means in [
            (f32([3e38, 3e38, 2e-40, 0, -np.inf, 3e38]), f32([3e38, 1e-40, -np.inf])),
            (f32([1] * 38 + [3e38, 2e38]), f32([1] * 19 + [2.5e38])),
            (f64([1.5e308, 1.5e308, 1, 2]), f64([1.5e308, 1.5])),
        ]
    ),
    case("AveragePool", 22, f32([[[3e38] * 70]]), kernel_shape=[70], expect=f32([[[3e38]]])),
    case("AveragePool", 22, f32([[[3e38] * 99]]), kernel_shape=[70], expect=f32([[[3e38] * 30]])),
    case("CumSum", 14, HUGE[::-1].copy(), AXIS, expect=f32([-3e38, 0, 3e38])),
]

SIDES = f32([[3e30, 4e30], [3e-30, 4e-30], [0, 0]])

NORMS = [
    case("ReduceL2", 18, SIDES, known(1), keepdims=0, expect=f32([5e30, 5e-30, 0])),
    case("ReduceL2", 18, f32([1, -np.inf]), expect=f32([np.inf])),
    case("LpNormalization", 22, SIDES, expect=f32([[0.6, 0.8], [0.6, 0.8], [0, 0]])),
    case("GlobalLpPool", 22, f32([[[1e5, -1e5]]]), p=10, expect=f32([[[1e5 * 2**0.1]]])),
    case("LayerNormalization", 17, f32([1e30, 3e30]), f32([1, 1]), expect=f32([-1, 1])),
    case("RMSNormalization", 23, f32([1e30, -1e30]), f32([1, 1]), expect=f32([1, -1])),
    case("LogSoftmax", 13, f32([0, -30]), expect=f32([-np.exp(-30), -30])),
    case(
        "BatchNormalization",
        15,
        f32([[1.7e9 + 128]]),
        *(Weight(f32([value])) for value in (1, 0, 1.7e9, 9)),
        epsilon=0.0,
        expect=f32([[128 / 3]]),
    ),
]


@pytest.mark.parametrize(("model", "inputs", "expect"), PRODUCTS + POWERS + SUMS + NORMS)
def test_result(model, inputs, expect, any_device, run):
    assert_same(run(model, inputs, any_device), [expect], tolerance=(1e-5, 0))
