import numpy as np
import pytest
from runtime import RefusalError


def test_softmax(same, random):
    x = random.normal(size=(2, 4, 5))
    same(np.exp(x) / np.exp(x).sum(1, keepdims=True), x, 1)


def test_log_softmax(same, random):
    x = random.normal(size=(2, 4, 5))
    same(np.log(np.exp(x) / np.exp(x).sum(1, keepdims=True)), x, 1)
    same(np.array([0, -2000, -np.inf]), np.array([1000, -1000, -np.inf]))
    same(np.full(2, np.nan), np.array([1, np.inf]))


def test_layer_norm(same, random):
    x, weight, bias = (random.normal(size=shape) for shape in [(2, 4, 5), (4, 5), (5,)])
    centred = x - x.mean((1, 2), keepdims=True)
    expected = centred / np.sqrt(x.var((1, 2), keepdims=True) + 0.1) * weight + bias
    same(expected, x, weight, bias, 1, 0.1)


def test_rms_norm(same, random):
    x, weight = random.normal(size=(2, 4, 5)), random.normal(size=(4, 1))
    same(x / np.sqrt((x * x).mean((1, 2), keepdims=True) + 0.1) * weight, x, weight, 1, 0.1)


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_group_norm(groups, same, random):
    x, weight, bias = (random.normal(size=shape) for shape in [(2, 6, 5), (6,), (6,)])
    lanes = x.reshape(2, groups, -1)
    normal = (lanes - lanes.mean(2, keepdims=True)) / np.sqrt(lanes.var(2, keepdims=True) + 0.1)
    same(normal.reshape(x.shape) * weight[:, None] + bias[:, None], x, groups, weight, bias, 0.1)


def test_batch_norm(same, random):
    x = random.normal(size=(2, 3, 5))
    mean, variance, weight, bias = random.uniform(0.5, 2, size=(4, 3))
    normal = (x.T - mean[:, None]).T / np.sqrt(variance[:, None] + 0.1)
    same(normal, x, mean, variance, epsilon=0.1)
    same(normal * weight[:, None] + bias[:, None], x, mean, variance, weight, bias, 0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(6), 1), r"x must be \[batch, channels, ...\], but is \[6\]"),
        ((np.ones((1, 6)), 4), "'groups' is 4, but must be a divisor of the 6 channels"),
        ((np.ones((1, 6)), 0), "'groups' is 0"),
        ((np.ones((1, 6)), 2, np.ones(2)), r"'weight' must be \[6\], but is \[2\]"),
    ],
)
def test_groups_must_fit_the_channels(arguments, message, reference):
    with pytest.raises(RefusalError, match=message):
        reference.call("group_norm", *arguments)
