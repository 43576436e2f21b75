import numpy as np
import pytest
from runtime import RefusalError


def attended(query, key, value, addend=0, scale=None, softcap=None):
    key, value = (np.repeat(x, query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = query @ key.swapaxes(2, 3) * (scale or query.shape[3] ** -0.5)
    powers = np.exp((softcap * np.tanh(scores / softcap) if softcap else scores) + addend)
    total = powers.sum(3, keepdims=True)
    return powers @ value / np.where(total == 0, 1, total)


def hiding(is_seen):
    return np.where(is_seen, 0, -np.inf)


@pytest.fixture
def operands(random):
    return [random.normal(size=shape) for shape in [(2, 6, 3, 4), (2, 2, 5, 4), (2, 2, 5, 7)]]


def test_attention(same, operands, random):
    same(attended(*operands), *operands)
    mask, bias = random.random((2, 1, 3, 5)) < 0.7, random.normal(size=(6, 1, 5))
    same(attended(*operands, bias + hiding(mask), 0.3, 1.5), *operands, mask, bias, 0.3, 1.5)


@pytest.mark.parametrize("offset", [-9, -1, 0, 2, 9])
def test_attention__causal(offset, same, operands):
    same(attended(*operands, hiding(np.tri(3, 5, offset))), *operands, causal=True, offset=offset)


@pytest.mark.parametrize("offset", [-9, -1, 0, 1, 9])
@pytest.mark.parametrize("causal", [False, True])
def test_attention__key_counts(causal, offset, same, operands):
    query, key, value = operands
    counts = np.array([2, 77])
    in_use = np.minimum(counts, 5).reshape(2, 1, 1, 1)
    is_seen = np.arange(5) < in_use
    if causal:
        is_seen = is_seen & (np.arange(5) <= in_use - 3 + np.arange(3)[:, None] + offset)
    expected = attended(query, key, value, hiding(is_seen))
    key[0, :, 2:] = value[0, :, 2:] = np.nan
    same(expected, query, key, value, causal=causal, offset=offset, key_counts=counts)


def test_attention__without_a_key_to_see(same, operands):
    zeros = np.zeros((2, 6, 3, 7))
    same(zeros, *operands, mask=np.array(False))
    same(zeros, *operands, bias=np.array(-np.inf), softcap=2.0)
    same(zeros, operands[0], operands[1][:, :, :0], operands[2][:, :, :0])


@pytest.mark.parametrize("hide", [{"mask": [True, False]}, {"bias": [0, -np.inf]}])
def test_attention__hides_a_score_that_overflows(hide, same):
    query, key, value = (np.reshape(x, (1, 1, -1, 1)) for x in ([1e200], [1e-200, 1e200], [3.0, 4]))
    same(np.full((1, 1, 1, 1), 3.0), query, key, value, **{k: np.array(v) for k, v in hide.items()})


@pytest.mark.parametrize("nan_to_zero", [False, True])
def test_fused_attention(nan_to_zero, same, operands, random):
    mask, bias = random.random((2, 1, 3, 5)) < 0.7, random.normal(size=(6, 1, 5))
    mask[..., 0] = True
    mask[0, 0, 1] = False
    expected = attended(*operands, bias + hiding(mask), 0.3 / 7)
    operands[0][1, 2, 0, 3] = np.nan
    expected[0, :, 1] = expected[1, 2, 0] = 0 if nan_to_zero else np.nan
    same(expected, *operands, mask, bias, 0.3, 7.0, nan_to_zero)


@pytest.mark.parametrize("offset", [-300, 500])
def test_scores_in_several_blocks(offset, cpu, random):
    """The conformance kit draws no calls this large for a decomposition."""
    shapes = [(1, 4, 600, 4), (1, 2, 1100, 4), (1, 2, 1100, 3), (600, 1100)]
    query, key, value, bias = (random.normal(size=shape) for shape in shapes)
    mask = random.random((4, 1, 1100)) < 0.8
    expected = attended(query, key, value, bias + hiding(mask & np.tri(600, 1100, offset, bool)))
    [result] = cpu.call("attention", query, key, value, mask, bias, causal=True, offset=offset)
    np.testing.assert_allclose(result.numpy(), expected, 0, 1e-13)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 3, 4), (2, 3, 4), (2, 3, 4)], r"each must be \[batch, heads, positions, size\]"),
        ([(1, 3, 1, 4), (1, 2, 5, 4), (1, 2, 5, 4)], "must be a multiple of those of key"),
        ([(1, 2, 1, 4), (1, 0, 5, 4), (1, 0, 5, 4)], "must be a multiple of those of key"),
        ([(1, 2, 1, 4), (1, 2, 5, 3), (1, 2, 5, 4)], "must agree in batch and size"),
        ([(1, 2, 1, 4), (1, 2, 5, 4), (1, 2, 6, 4)], "may differ in size only"),
    ],
)
def test_shapes_must_fit(shapes, message, reference):
    with pytest.raises(RefusalError, match=message):
        reference.call("attention", *map(np.ones, shapes))


@pytest.mark.parametrize(
    ("interleaved", "first", "second"),
    [(False, [0, 1, 2], [3, 4, 5]), (True, [0, 2, 4], [1, 3, 5])],
)
def test_rotary(interleaved, first, second, same, random):
    x, angles = random.normal(size=(2, 4, 7)), random.normal(size=(4, 3))
    turned = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles)
    expected = x.copy()
    expected[..., first], expected[..., second] = turned.real, turned.imag
    same(expected, x, np.cos(angles), np.sin(angles), interleaved)
