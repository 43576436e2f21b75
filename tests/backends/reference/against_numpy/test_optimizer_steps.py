"""NumPy rounds after each step too."""

import numpy as np
import pytest

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def operands(random, dtype):
    return [random.normal(size=shape).astype(dtype) for shape in [(3, 5), (5,), (3, 1), ()]]


def test_lerp(dtype, same, random):
    start, end, weight, _ = operands(random, dtype)
    same(start + weight * (end - start), start, end, weight)


def test_addcmul(dtype, same, random):
    x, a, b, scale = operands(random, dtype)
    same(x + scale * a * b, x, a, b, scale)


def test_addcdiv(dtype, same, random):
    x, a, b, scale = operands(random, dtype)
    same(x + scale * a / b, x, a, b, scale)
