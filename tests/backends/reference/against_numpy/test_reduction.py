"""Reductions and scans."""

import itertools

import numpy as np
import pytest

# The arguments after x, and the result.
OF_ONE_TENSOR = {
    "sum": (([0, 2],), lambda x: x.sum((0, 2))),
    "mean": (([-1], True), lambda x: x.mean(-1, keepdims=True)),
    "max": (([1],), lambda x: x.max(1)),
    "min": ((), np.min),
    "argmax": ((1,), lambda x: x.argmax(1)),
}


@pytest.mark.parametrize("op", OF_ONE_TENSOR)
def test_of_one_tensor(op, same, random):
    args, function = OF_ONE_TENSOR[op]
    x = random.normal(size=(2, 4, 5))
    same(function(x), x, *args)


def test_argmin(same):
    x = np.array([[3, 1, 1], [0, np.nan, np.nan], [0.0, -0.0, 5]])
    same(x.argmin(1), x, 1)


def test_prod(same, random):
    for x in (random.normal(size=(2, 3, 5)), random.integers(1, 2**40, (2, 3, 5))):
        same(x.prod((0, 2)), x, [0, 2])
    same(np.ones(2), np.ones((2, 0)), [1])
    same(np.array([np.nan, -np.inf]), np.array([[np.inf, 0], [np.inf, -1]]), [1])


def test_log_sum_exp(same, random):
    x = 1000 * random.normal(size=(5, 3))
    x[:3] = [[np.inf, 1, -np.inf], [-np.inf] * 3, [1, np.nan, np.inf]]
    with np.errstate(invalid="ignore"):
        same(np.logaddexp.reduce(x, 1), x, [1])
    same(np.float64(-np.inf), np.ones(0))
    same(np.log(np.exp(x[3:] / 1000).sum()), x[3:] / 1000)


@pytest.mark.parametrize(("op", "neutral"), [("cumsum", 0), ("cumprod", 1)])
def test_scan(op, neutral, same, random):
    for x in (random.normal(size=(2, 6, 3)), random.integers(1, 2**62, (2, 6, 3))):
        for exclusive, step in itertools.product([False, True], [1, -1]):
            padded = np.insert(x[:, ::step], 0, neutral, 1)
            totals = getattr(np, op)(padded, 1)
            expected = totals[:, :-1] if exclusive else totals[:, 1:]
            same(expected[:, ::step], x, 1, exclusive, step < 0)
