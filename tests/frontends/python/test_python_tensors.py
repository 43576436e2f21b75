"""Making tensors, their arithmetic and their indexing, against NumPy."""

import copy
import operator
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += ["bool", "float16", "float32", "float64"]


def assert_same(tensor, expected):
    assert_array_equal(tensor.numpy(), expected, strict=True)


@pytest.mark.parametrize("device", ["reference", "queued"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_there_and_back_as_a_copy(od, dtype, device):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    x = od.tensor(array, device=device)
    expected = array.copy()
    array[:] = 0
    assert (x.shape, x.ndim, x.size, x.device) == ((2, 3), 2, 6, od.Device(device))
    assert_same(x, expected)
    assert x.tolist() == expected.tolist()


def test_python_data_gets_the_dtypes_of_numbers(od):
    made = [od.tensor(data) for data in ([[1.5]], 2, [True], range(2), np.float64(1))]
    assert [x.dtype for x in made] == [od.f32, od.i64, od.bool, od.i64, od.f64]
    assert od.tensor(0.1, "float64").item() == 0.1
    assert od.tensor([2**64 - 1], od.u64).tolist() == [2**64 - 1]
    assert od.zeros(1, "i8").dtype == od.zeros((), np.int8).dtype == od.i8
    assert_same(od.full((2, 0), 7), np.full((2, 0), 7, np.float32))
    assert_same(od.ones((1, 2), bool), np.ones((1, 2), bool))
    assert_same(od.tensor(np.array([1, 2], ">i4")), np.array([1, 2], np.int32))


def test_bf16_reaches_numpy_through_ml_dtypes(od):
    x = od.tensor([1.5, 257], od.bf16)
    assert x.tolist() == [1.5, 256]
    assert np.asarray(x).dtype.name == "bfloat16"
    assert od.tensor(x.numpy()).tolist() == [1.5, 256]


@pytest.mark.parametrize("data", ["text", None, [1j], {}, [None]])
def test_what_is_no_array_is_a_type_error(od, data):
    with pytest.raises(TypeError):
        od.tensor(data)


def test_a_tensor_shows_its_values_dtype_shape_and_device(od):
    x = od.tensor([[1, 2.5]], device="reference")
    assert repr(x) == "[[1, 2.5]] (f32[1, 2] on reference)"
    assert f"{x[0, 1]:.2f}" == "2.50"
    assert repr(x.device) == "Device('reference')"


def test_one_element_is_a_number(od):
    assert (int(od.tensor([3])), float(od.tensor(0.5)), bool(od.tensor(0))) == (3, 0.5, False)
    assert "abc"[od.tensor(1)] == "b"
    with pytest.raises(ValueError, match=r"shape is \(2,\)"):
        bool(od.tensor([1, 2]))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", ["i32", "bf16"])
def test_a_tensor_is_pickled_with_its_dtype_and_device(od, duplicate, dtype):
    x = od.tensor([[1, 2]], dtype, "queued").T
    y = duplicate(x)
    x += 1
    assert (y.tolist(), y.dtype, y.device) == ([[1], [2]], x.dtype, x.device)


ARITHMETIC = "add sub mul floordiv mod pow lt le eq ne gt ge"
BINARY = [(name, np.int32) for name in f"{ARITHMETIC} and_ or_ xor lshift rshift".split()]
BINARY += [(name, np.float32) for name in f"{ARITHMETIC} truediv".split()]


@pytest.mark.parametrize("device", [None, "queued"])
@pytest.mark.parametrize(("name", "dtype"), BINARY)
def test_arithmetic_with_tensors_arrays_and_numbers_on_either_side(od, name, dtype, device):
    function = getattr(operator, name)
    a, b = np.array([[-7], [2], [5]], dtype), np.array([2, 3], dtype)
    x, y = od.tensor(a, device=device), od.tensor(b, device=device)
    for result, expected in [
        (function(x, y), function(a, b)),
        (function(x, b), function(a, b)),
        (function(a, y), function(a, b)),
        (function(x, 2), function(a, 2)),
        (function(3, y), function(3, b)),
        (function(dtype(3), y), function(3, b)),
    ]:
        assert isinstance(result, od.Tensor) and result.device == x.device
        assert_allclose(result.numpy(), expected, 1e-6, strict=True)
    if in_place := getattr(operator, "i" + name.rstrip("_"), None):
        view = x[:]
        assert in_place(view, 2) is view
        assert_allclose(x.numpy(), function(a, 2), 1e-6, strict=True)


def test_products_signs_and_bits(od):
    a = np.array([[1, -2, 3], [4, 5, -6]], np.int64)
    x = od.tensor(a)
    assert_same(x @ x.T, a @ a.T)
    assert_same(a @ x.mT, a @ a.T)
    assert_same(abs(-x).reshape(3, -1), abs(a).reshape(3, -1))
    for dtype in (np.int64, np.uint64, np.uint8, bool):
        assert_same(~od.tensor(a.astype(dtype)), ~a.astype(dtype))
    assert_same((x > 0) & (x < 5) | (x == -6) ^ True, (a > 0) & (a < 5) | (a == -6) ^ True)
    quotients = od.tensor([1.0, 1.0], od.f64) // od.tensor([0.1, 0.0], od.f64)
    assert quotients.tolist() == [9, np.inf]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floor_division_at_the_ends_of_the_range(od, dtype):
    largest = np.finfo(dtype).max
    b = np.array([largest, -largest, 0.75 * largest, np.inf, -np.inf, np.nan, 0, 1], dtype)
    a = b[:, None]
    with np.errstate(all="ignore"):
        assert_same(od.tensor(a) // b, a // b)


def test_arithmetic_raises_ordinary_exceptions(od):
    x = od.ones((2, 3))
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "a"
    with pytest.raises(OverflowError):
        x + 2**70
    with pytest.raises(ValueError, match=r"\[2, 3\]"):
        x @ x
    with pytest.raises(ValueError, match="two devices"):
        x + x.to("queued")
    with pytest.raises(TypeError, match=r"opdock\.tensor"):
        od.Tensor([1])
    assert operator.eq(x, None) is False


S = np.s_
VIEWS = [1, -1, S[1:], S[:, 1], S[..., ::2], S[None, 0, ..., None], S[5:], S[1, 2, 3], (), ...]
VIEWS += [S[np.int64(1), -9:9], S[:: 2**70]]
COPIES = [S[::-1], S[:, 2:0:-1, ::-3], S[:, 0:2:-1], [1, 0], S[:, [0, -1], [1, 2]], S[0, :, [3, 1]]]
COPIES += [[], True, S[..., np.array([True, False, True, True])]]
COPIES += [np.arange(24).reshape(2, 3, 4) > 20]


@pytest.mark.parametrize("key", VIEWS + COPIES, ids=repr)
def test_indexing_reads_and_writes_as_numpy_does(od, key):
    array = np.arange(24).reshape(4, 3, 2).T
    x = od.tensor(array.T).T
    assert_same(x[key], array[key])
    for value in (-1, 100 + np.array(array[key])):
        x[key] = array[key] = value
        assert_same(x, array)


@pytest.mark.parametrize("key", VIEWS, ids=repr)
def test_plain_indices_give_a_view(od, key):
    x = od.zeros((2, 3, 4))
    view = x[key]
    view += 1
    assert od.sum(x).item() == view.size


def test_tensors_index_tensors_on_any_device(od):
    x = od.tensor([[1, 2], [3, 4]], device="queued")
    assert x[od.tensor([1, -2], od.i32)].tolist() == [[3, 4], [1, 2]]
    assert x[x > 1].tolist() == [2, 3, 4]
    x[1:] += x[:-1]
    assert [row.tolist() for row in x] == [[1, 2], [4, 6]]
    assert len(x) == 2 and 6 in x and 3 not in x and None not in x


@pytest.mark.parametrize("key", [2, -3, (0, 0, 0), (..., ...), [2], 0.5, "a"], ids=repr)
def test_a_bad_index_is_an_index_error(od, key):
    with pytest.raises(IndexError):
        od.zeros((2, 2))[key]
