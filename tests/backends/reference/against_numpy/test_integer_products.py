import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

pytestmark = [
    pytest.mark.parametrize("dtype", [np.int8, np.uint8]),
    pytest.mark.parametrize("weight_dtype", [np.int8, np.uint8]),
]

# Strides, pads, dilations and groups.
GEOMETRY = ([2, 1], [1, 0, 2, 1], [1, 2], 1)


def any_of(random, dtype, shape):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.fixture
def product(dtype, weight_dtype, random):
    """The exact sums, the two factors, and the arguments for their zero points."""
    a, a_zero = any_of(random, dtype, (2, 4, 9)), any_of(random, dtype, ())
    b, b_zero = any_of(random, weight_dtype, (9, 5)), any_of(random, weight_dtype, 5)
    sums = (np.int32(a) - a_zero) @ (np.int32(b) - b_zero)
    return sums, (a, b.view(np.int8)), (a_zero, b_zero.view(np.int8), weight_dtype is np.uint8)


@pytest.fixture
def convolution(dtype, weight_dtype, random):
    """As `product`."""
    x, x_zero = any_of(random, dtype, (2, 4, 7, 6)), any_of(random, dtype, ())
    weight, zero = any_of(random, weight_dtype, (5, 4, 3, 2)), any_of(random, weight_dtype, 5)
    padded = np.pad(np.int32(x) - x_zero, [(0, 0), (0, 0), (1, 2), (0, 1)])
    windows = sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
    sums = np.einsum("nchwij,fcij->nfhw", windows, np.int32(weight) - zero[:, None, None, None])
    return sums, (x, weight.view(np.int8)), (x_zero, zero.view(np.int8), weight_dtype is np.uint8)


def requantized(sums, bias, scale, zero, activation):
    steps = np.rint((np.float32(sums) + np.float32(bias)) * scale)
    limits = np.iinfo(zero.dtype)
    return np.clip(steps + zero, zero if activation == "relu" else limits.min, limits.max).astype(
        zero.dtype
    )


def test_int_matmul(product, same):
    sums, factors, zero_points = product
    same(sums, *factors, *zero_points)


def test_scaled_matmul(product, same, random):
    sums, factors, zero_points = product
    scale, bias, addend = (random.random(shape, np.float32) for shape in [5, 5, (4, 1)])
    expected = np.float32(np.maximum(sums * np.float64(scale) + bias + addend, 0))
    same(expected, *factors, scale, *zero_points, bias, addend, "relu")


@pytest.mark.parametrize("activation", ["none", "relu"])
def test_quantized_matmul(activation, dtype, product, same, random):
    sums, factors, zero_points = product
    scale, zero = random.random(5, np.float32) / 200, np.array(40, dtype)
    bias = random.integers(-9999, 9999, 5, np.int32)
    expected = requantized(sums, bias, scale, zero, activation)
    same(expected, *factors, scale, zero, *zero_points, bias, activation)


def test_int_conv(convolution, same):
    sums, factors, zero_points = convolution
    same(sums, *factors, *zero_points, *GEOMETRY)


@pytest.mark.parametrize("activation", ["none", "relu"])
def test_quantized_conv(activation, dtype, convolution, same, random):
    sums, factors, zero_points = convolution
    scale, zero = random.random(5, np.float32) / 500, np.array(40, dtype)
    bias = random.integers(-9999, 9999, 5, np.int32)
    expected = requantized(sums, bias[:, None, None], scale[:, None, None], zero, activation)
    same(expected, *factors, scale, zero, *zero_points, bias, activation, *GEOMETRY)
