"""Ranking and searching."""

import numpy as np
import pytest
from runtime import RefusalError


def awkward_values(random, shape):
    return random.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -2.5], shape)


def sorted_with_indices(x, axis, descending):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    indices = np.argsort(-ranks if descending else ranks, axis, "stable")
    return np.take_along_axis(x, indices, axis), indices


@pytest.mark.parametrize("descending", [False, True])
def test_sort(descending, same, random):
    for x in (awkward_values(random, (2, 40, 3)), random.integers(2**62, 2**62 + 9, (2, 40, 3))):
        same(sorted_with_indices(x, 1, descending), x, 1, descending)


@pytest.mark.parametrize("largest", [False, True])
def test_top_k(largest, same, random):
    x = awkward_values(random, (20, 3))
    same(tuple(each[:7] for each in sorted_with_indices(x, 0, largest)), x, 7, 0, largest)


def test_top_k__refuses_more_than_there_are(reference):
    with pytest.raises(RefusalError, match="from 0 to 3"):
        reference.call("top_k", np.ones((2, 3)), 4)


def test_nonzero(same, random):
    x = awkward_values(random, (2, 5, 3))
    same(np.array(x.nonzero()), x)
    same(np.zeros((1, 0), int), np.zeros(3, bool))
    same(np.zeros((0, 1), int), np.float32(2))


def test_unique(same, random):
    for x, axis in [(awkward_values(random, 30), 0), (random.integers(-1, 1, (2, 30, 2)), 1)]:
        values, first, inverse, counts = np.unique(x, True, True, True, axis if axis else None)
        same((values, first, inverse.ravel(), counts), x, axis)
        order = first.argsort()
        inverse = order.argsort()[inverse.ravel()]
        same((values.take(order, axis), first[order], inverse, counts[order]), x, axis, False)
