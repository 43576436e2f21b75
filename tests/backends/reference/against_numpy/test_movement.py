"""Views, and operators that move elements or arrange them."""

import numpy as np
import pytest
from runtime import RefusalError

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


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_extend(mode, same, random):
    x = random.normal(size=(1, 4, 3))
    same(np.pad(x, [(2, 1), (0, 3), (7, 7)], mode), x, [2, 0, 7, 1, 3, 7], mode)


def test_tile(same, random):
    x = random.normal(size=(2, 1, 3))
    for repeats in ([2, 3, 2], [1, 0, 1]):
        same(np.tile(x, repeats), x, repeats)


def test_one_hot(same):
    indices = np.array([[0, 2], [-1, -3]])
    same(np.eye(3, dtype=bool)[indices], indices, 3)
    same(np.zeros((2, 3), bool), np.array([3, -4]), 3)


@pytest.mark.parametrize("diagonal", [-9, -1, 0, 2])
def test_triangle(diagonal, same, random):
    x = random.normal(size=(2, 3, 4))
    same(np.triu(x, diagonal), x, True, diagonal)
    same(np.tril(x, diagonal), x, False, diagonal)


M = np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("extend", np.ones(0), [1, 0]), "no element to repeat"),
        (("tile", M, [2]), "needs 2 values"),
        (("tile", M, [1, 2**62]), "within 2"),
        (("one_hot", np.array([1]), -1), "must be 0 or more"),
        (("triangle", np.ones(3)), "two axes or more"),
    ],
)
def test_refusal(call, message, reference):
    with pytest.raises(RefusalError, match=message):
        reference.call(*call)
