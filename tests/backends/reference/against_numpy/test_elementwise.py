"""Operators that compute each element by itself."""

import math

import numpy as np
import pytest
from runtime import RefusalError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan]
INTEGERS = [np.int8, np.uint16, np.int64, np.uint64]
erfc = np.vectorize(math.erfc)

OF_REALS = {
    "neg": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "erf": np.vectorize(math.erf),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "hard_sigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "is_nan": np.isnan,
    "logical_not": np.logical_not,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "sign": np.sign,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "softplus": lambda x: np.logaddexp(x, 0),
}
OF_PAIRS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
}
OF_REAL_PAIRS = OF_PAIRS | {
    "div": np.divide,
    "pow": np.power,
    "atan2": np.arctan2,
    "trunc_mod": np.fmod,
    "floor_mod": np.remainder,
    "leaky_relu": lambda x, slope: np.where(x < 0, slope * x, x),
}
OF_INTEGER_PAIRS = OF_PAIRS | {
    "floor_div": np.floor_divide,
    "trunc_mod": lambda a, b: np.where(b == 0, a, np.fmod(a, b)),
    "floor_mod": lambda a, b: np.where(b == 0, a, np.remainder(a, b)),
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}


def reals(random):
    return np.append(random.uniform(-6, 6, 40), SPECIAL)


def integers(random, dtype):
    limits = np.iinfo(dtype)
    drawn = random.integers(limits.min, limits.max, 30, dtype, endpoint=True)
    return np.append(drawn, np.array([0, 1, 3, limits.max], dtype))


@pytest.mark.parametrize("op", OF_REALS)
def test_functions(op, same, random):
    x = np.append(reals(random), [1e-20, -1e-9, 0.5, -0.5, 1, -1, 1.5, 2.5, 710, -700, 1e300])
    same(OF_REALS[op](x), x)


@pytest.mark.parametrize("op", ["floor", "ceil", "round"])
def test_zeros_keep_the_sign(op, reference):
    x = np.array([0.0, -0.0, 0.25, -0.25])
    assert reference.call(op, x)[0].numpy().tobytes() == OF_REALS[op](x).tobytes()


@pytest.mark.parametrize("op", OF_REAL_PAIRS)
def test_pairs_of_reals(op, same, random):
    x = reals(random)
    same(OF_REAL_PAIRS[op](x, x[:, None]), x, x[:, None])


@pytest.mark.parametrize("op", OF_INTEGER_PAIRS)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_pairs_of_integers(op, dtype, same, random):
    corners = np.array([np.iinfo(dtype).min, -1, 7, 8, 15, 16, 63, 64]).astype(dtype)
    x = np.append(integers(random, dtype), corners)
    same(OF_INTEGER_PAIRS[op](x, x[:, None]), x, x[:, None])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_trunc_div(dtype, same, random):
    a, b = integers(random, dtype), integers(random, dtype)[:, None]
    same((a - np.fmod(a, b)) // b, a, b)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_pow__wraps(dtype, same, random):
    base, exponent = integers(random, dtype), np.arange(9, dtype=dtype)[:, None]
    same(base**exponent, base, exponent)


def test_where(same, random):
    a, b = reals(random), reals(random)[:, None]
    same(np.where(a > 1, a, b), a > 1, a, b)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_sign__of_integers(dtype, same, random):
    x = integers(random, dtype)
    same(np.sign(x), x)


def test_elu__alpha(same, random):
    x = reals(random)
    same(np.where(x < 0, -1.5 * np.expm1(x), x), x, -1.5)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.float16, np.float32])
def test_cast(dtype, same, random):
    for x in (random.uniform(0, 100, 50).astype(np.float32), random.integers(-999, 999, 50)):
        same(x.astype(dtype), x, dtype)


def test_bitcast(same, reference, random):
    x = reals(random).astype(np.float32)
    same(x.view(np.int32), x, np.int32)
    odd = reference.call("slice", x.view(np.uint32), 0, 1, 99, 2)[0]
    same(x[1::2], odd, np.float32)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [(np.float32, np.int64, "differ in size"), (np.uint8, bool, "not every byte is a bool")],
)
def test_bitcast__refusals(source, target, message, reference):
    with pytest.raises(RefusalError, match=message):
        reference.call("bitcast", np.zeros(2, source), target)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_quantize(dtype, same, random):
    x = np.float32([*random.normal(0, 40, 40), 0.25, 0.75, -1.25, 1e9, -np.inf, np.nan])
    scale, zero = np.float32([[0.5], [0.3], [0.001]]), np.array([[1], [0], [100]], dtype)
    held = np.clip(np.rint(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
    same(np.nan_to_num(held).astype(dtype), x, scale, zero)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32])
def test_dequantize(dtype, same, random):
    x = integers(random, dtype)
    same((x.astype(np.int64) - x[:, None]).astype(np.float32) * 0.375, x, 0.375, x[:, None])
