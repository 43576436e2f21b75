"""Convolutions and pooling."""

import numpy as np
import pytest
from activations import ACTIVATIONS
from numpy.lib.stride_tricks import sliding_window_view
from runtime import RefusalError

# The taps, strides, pads and dilations.
GEOMETRY = ([3, 2], [2, 1], [1, 0, 2, 1], [1, 2])


def windows_of(x, padding):
    """Those of GEOMETRY, as [batch, channels, rows, columns, taps down, taps across]."""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 2), (0, 1)], constant_values=padding)
    return sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]


def test_conv(same, random):
    x, weight, bias = (random.normal(size=shape) for shape in [(2, 4, 7, 6), (6, 2, 3, 2), (6,)])
    groups = zip(np.split(windows_of(x, 0), 2, 1), np.split(weight, 2), strict=True)
    sums = np.concatenate([np.einsum("nchwij,fcij->nfhw", *group) for group in groups], 1)
    same(sums + bias[:, None, None], x, weight, bias, *GEOMETRY[1:], 2)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fused_conv(activation, same, random):
    shapes = [(2, 4, 7, 6), (3, 4, 3, 2), 3, (2, 1, 4, 5)]
    x, weight, bias, addend = (random.normal(size=shape) for shape in shapes)
    sums = np.einsum("nchwij,fcij->nfhw", windows_of(x, 0), weight) + bias[:, None, None] + addend
    same(ACTIVATIONS[activation](sums), x, weight, bias, addend, *GEOMETRY[1:], 1, activation)


def test_fused_conv_affine(same, random):
    shapes = [(2, 4, 7, 6), (3, 4, 3, 2), (2, 1, 4, 5), (4, 3)]
    x, weight, addend, vectors = (random.normal(size=shape) for shape in shapes)
    bias, offset, scale, shift = vectors[..., None, None]
    sums = np.einsum("nchwij,fcij->nfhw", windows_of(x, 0), weight)
    expected = np.maximum((sums + bias + offset) * scale + shift + addend, 0)
    same(expected, x, weight, vectors[0], addend, *GEOMETRY[1:], 1, "relu", *vectors[1:])


def test_conv_transpose(same, random):
    x, weight, bias = (random.normal(size=shape) for shape in [(2, 4, 5, 3), (4, 3, 3, 2), (6,)])
    whole = np.zeros((2, 2, 3, 12, 7))
    for i, j in np.ndindex(3, 2):
        whole[..., i : i + 9 : 2, 2 * j : 2 * j + 3] += np.einsum(
            "ngchw,gcf->ngfhw", x.reshape(2, 2, 2, 5, 3), weight[..., i, j].reshape(2, 2, 3)
        )
    expected = whole.reshape(2, 6, 12, 7)[..., 1:-2, :-1] + bias[:, None, None]
    same(expected, x, weight, bias, *GEOMETRY[1:], 2, [1, 2])


def test_conv_weight_gradient(same, random):
    x, gradient = (random.normal(size=shape) for shape in [(2, 4, 7, 6), (2, 6, 4, 5)])
    groups = zip(np.split(windows_of(x, 0), 2, 1), np.split(gradient, 2, 1), strict=True)
    sums = np.concatenate([np.einsum("nchwij,nfhw->fcij", *group) for group in groups])
    same(sums, x, gradient, *GEOMETRY, 2)


def test_conv_weight_gradient__refuses_a_gradient_unlike_the_result(reference):
    with pytest.raises(RefusalError, match=r"gradient.*\[1, 2, 3\]"):
        reference.call("conv_weight_gradient", np.ones((1, 1, 4)), np.ones((1, 2, 4)), [2])


def test_max_pool(same, random):
    x = random.normal(size=(2, 3, 7, 6))
    same(windows_of(x, -np.inf).max((4, 5)), x, *GEOMETRY)


@pytest.mark.parametrize("count_pads", [False, True])
def test_avg_pool(count_pads, same, random):
    x = random.normal(size=(2, 3, 9, 6))
    windows = windows_of(x, 0 if count_pads else np.nan)
    same(np.nanmean(windows, (4, 5)), x, *GEOMETRY, False, count_pads)


@pytest.mark.parametrize(("count_pads", "first"), [(False, 3.0), (True, 2.0)])
def test_avg_pool__never_counts_what_hangs_over(count_pads, first, same):
    x = np.array([[[2.0, 4, 6, 10, 20]]])
    same([[[first, 20 / 3, 15]]], x, [3], [2], [1, 0], [], True, count_pads)


def test_argmax_pool(same, random):
    x = random.choice([0, 1, 2, 3, -np.inf, np.nan], (2, 3, 7, 6))
    places = windows_of(np.broadcast_to(np.arange(42).reshape(7, 6), x.shape), -1)
    # Padding must lose even to minus infinity.
    values = windows_of(np.maximum(x, -1), -2)
    places, values = (each.reshape(*each.shape[:4], -1) for each in (places, values))
    same(np.take_along_axis(places, values.argmax(-1)[..., None], -1)[..., 0], x, *GEOMETRY)
