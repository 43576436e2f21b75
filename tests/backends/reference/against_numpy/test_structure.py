import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

INDICES = np.array([[2, -1, 0], [-3, 1, 1]])

# The arguments after x, and the result.
OF_ONE_TENSOR = {
    "copy": ((), np.copy),
    "reshape": (([4, -1],), lambda x: x.reshape(4, -1)),
    "permute": (([2, 0, 1],), lambda x: x.transpose(2, 0, 1)),
    "transpose": ((0, -1), lambda x: x.swapaxes(0, -1)),
    "slice": ((2, -4, 9, 2), lambda x: x[:, :, -4:9:2]),
    "select": ((1, -2), lambda x: x[:, -2]),
    "expand": (([2, 2, 4, 5],), lambda x: np.broadcast_to(x, (2, 2, 4, 5))),
    "take": ((INDICES, 1), lambda x: x.take(INDICES, 1)),
    "gather": (
        (INDICES[..., None], 2),
        lambda x: np.take_along_axis(x[:, :3], INDICES[..., None], 2),
    ),
    "pad": (
        ([1, 0, 2, 0, 3, 1], 7.0),
        lambda x: np.pad(x, [(1, 0), (0, 3), (2, 1)], constant_values=7),
    ),
    "sum": (([0, 2],), lambda x: x.sum((0, 2))),
    "mean": (([-1], True), lambda x: x.mean(-1, keepdims=True)),
    "max": (([1],), lambda x: x.max(1)),
    "min": ((), np.min),
    "argmax": ((1,), lambda x: x.argmax(1)),
    "softmax": ((1,), lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
}


@pytest.mark.parametrize("op", OF_ONE_TENSOR)
def test_of_one_tensor(op, same, random):
    args, function = OF_ONE_TENSOR[op]
    x = random.normal(size=(2, 4, 5))
    same(function(x), x, *args)


def test_iota(same):
    same(np.arange(300).astype(np.uint8), 300, np.uint8)


def test_concat(same, random):
    parts = [random.normal(size=(2, count, 3)) for count in (2, 0, 5)]
    same(np.concatenate(parts, 1), parts, 1)


@pytest.mark.parametrize("shapes", [[(3,), (3,)], [(2, 1, 4, 3), (5, 3, 2)], [(4, 0), (0, 2)]])
def test_matmul(shapes, same, random):
    a, b = (random.normal(size=shape) for shape in shapes)
    same(a @ b, a, b)


def test_gemm(same, random):
    a, b, c = (random.normal(size=shape) for shape in [(2, 4, 3), (3, 5), (4, 1)])
    same(0.5 * a @ b - 2 * c, a, b, c, 0.5, -2.0)


ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5)),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "hard_swish": lambda x: x * (x + 3).clip(0, 6) / 6,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fused_matmul(activation, same, random):
    a, b, bias, addend = (random.normal(0, 2, size) for size in [(2, 4, 3), (3, 5), 5, (4, 1)])
    same(ACTIVATIONS[activation](a @ b + bias + addend), a, b, bias, addend, activation)


def test_layer_norm(same, random):
    x, weight, bias = (random.normal(size=shape) for shape in [(2, 4, 5), (4, 5), (5,)])
    centred = x - x.mean((1, 2), keepdims=True)
    expected = centred / np.sqrt(x.var((1, 2), keepdims=True) + 0.1) * weight + bias
    same(expected, x, weight, bias, 1, 0.1)


def windows_of(x, padding):
    """3 by 2 taps, with strides (2, 1), dilations (1, 2) and the pads [1, 0, 2, 1]."""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 2), (0, 1)], constant_values=padding)
    return sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]


def test_conv(same, random):
    x, weight, bias = (random.normal(size=shape) for shape in [(2, 4, 7, 6), (6, 2, 3, 2), (6,)])
    groups = zip(np.split(windows_of(x, 0), 2, 1), np.split(weight, 2), strict=True)
    sums = np.concatenate([np.einsum("nchwij,fcij->nfhw", *group) for group in groups], 1)
    same(sums + bias[:, None, None], x, weight, bias, [2, 1], [1, 0, 2, 1], [1, 2], 2)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fused_conv(activation, same, random):
    shapes = [(2, 4, 7, 6), (3, 4, 3, 2), 3, (2, 1, 4, 5)]
    x, weight, bias, addend = (random.normal(size=shape) for shape in shapes)
    sums = np.einsum("nchwij,fcij->nfhw", windows_of(x, 0), weight) + bias[:, None, None] + addend
    window = ([2, 1], [1, 0, 2, 1], [1, 2], 1)
    same(ACTIVATIONS[activation](sums), x, weight, bias, addend, *window, activation)


def test_max_pool(same, random):
    x = random.normal(size=(2, 3, 7, 6))
    same(windows_of(x, -np.inf).max((4, 5)), x, [3, 2], [2, 1], [1, 0, 2, 1], [1, 2])
