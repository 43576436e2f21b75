"""Products and determinants."""

import numpy as np
import pytest
from activations import ACTIVATIONS
from runtime import RefusalError


@pytest.mark.parametrize("shapes", [[(3,), (3,)], [(2, 1, 4, 3), (5, 3, 2)], [(4, 0), (0, 2)]])
def test_matmul(shapes, same, random):
    a, b = (random.normal(size=shape) for shape in shapes)
    same(a @ b, a, b)


def test_gemm(same, random):
    a, b, c = (random.normal(size=shape) for shape in [(2, 4, 3), (3, 5), (4, 1)])
    same(0.5 * a @ b - 2 * c, a, b, c, 0.5, -2.0)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fused_matmul(activation, same, random):
    a, b, bias, addend = (random.normal(0, 2, size) for size in [(2, 4, 3), (3, 5), 5, (4, 1)])
    same(ACTIVATIONS[activation](a @ b + bias + addend), a, b, bias, addend, activation)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("b A a", [(2, 3, 4)]),
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        (",i->", [(), (3,)]),
        ("ij,jk->ki", [(2, 0), (0, 3)]),
        ("ij,ij->j", [(1, 3), (4, 1)]),
        ("...ij,j...k", [(5, 1, 2, 3), (3, 4, 2)]),
        ("a...B,B...->B...a", [(2, 3, 4), (4,)]),
        ("ab,cd,bc,a->da", [(2, 3), (4, 5), (3, 4), (2,)]),
    ],
)
def test_einsum(equation, shapes, same, random):
    operands = [random.integers(-9, 9, shape) for shape in shapes]
    for given in (operands, [np.asarray(each / 8) for each in operands]):
        same(np.einsum(equation, *given), [np.asarray(each) for each in given], equation)


def test_det(same, random):
    for size in (0, 1, 6):
        x = random.normal(size=(2, 3, size, size))
        same(np.linalg.det(x), x)
    same(
        np.array([-6, 0, np.nan]),
        np.array([[[0, 2], [3, 1]], [[0, 1], [0, 2]], [[1, np.nan], [0, 1]]]),
    )


M = np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("det", M), "must be equal"),
        (("einsum", [M], "ij,jk"), "2 terms, but there are 1 operands"),
        (("einsum", [M], "i"), "names 1 axes"),
        (("einsum", [M], "i.j"), "only letters"),
        (("einsum", [M], "ij->i->j"), "only letters"),
        (("einsum", [M], "ij->k"), "only if an operand does"),
        (("einsum", [M], "ij->ii"), "only once"),
        (("einsum", [np.ones((1, 3))], "ii"), "differs from another"),
        (("einsum", [M, M], "ij,jk"), "differs from another"),
    ],
)
def test_refusal(call, message, reference):
    with pytest.raises(RefusalError, match=message):
        reference.call(*call)
