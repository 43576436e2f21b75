import numpy as np
import pytest
from activations import ACTIVATIONS


def blocks(random, bits):
    """A weight of 5 rows of 3 blocks of 8, as (packed, scales, zero points), and its values."""
    numbers = random.integers(0, 2**bits, (5, 3, 8))
    shifted = numbers.reshape(5, 3, bits, -1) << np.arange(0, 8, bits)
    scales = random.normal(size=(5, 3)).astype(np.float32)
    zero_points = random.integers(0, 2**bits, (5, 3), np.uint8)
    values = (numbers - zero_points[..., None]) * scales[..., None].astype(np.float64)
    return (shifted.sum(-1).astype(np.uint8), scales, zero_points), values.reshape(5, 24)


def floats(random, *shapes):
    return (random.normal(size=shape).astype(np.float32) for shape in shapes)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_dequantize_blocks(bits, same, random):
    weight, values = blocks(random, bits)
    same(np.float32(values), *weight, bits)


def test_dequantize_blocks__without_zero_points(same):
    same(np.float32([-16, 14, -4, -6]), np.uint8([[0xF0, 0x56]]), np.float32([2]))


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_block_matmul(bits, same, random):
    weight, values = blocks(random, bits)
    x, bias, addend = floats(random, (2, 4, 24), 5, (4, 1))
    expected = ACTIVATIONS["silu"](x @ values.T + bias + addend)
    same(np.float32(expected), x, *weight, bits, bias, addend, "silu")


def test_quantize_blocks(same, random):
    (x,) = floats(random, (4, 3, 8))
    scales = np.abs(x).max(-1) / np.float32(127)
    same((np.rint(x / scales[..., None]).astype(np.int8), scales), x)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_block_matmul_int8(bits, same, random):
    weight, values = blocks(random, bits)
    x = random.integers(-128, 128, (4, 3, 8), np.int8)
    scales, bias, addend = floats(random, (4, 3), 5, (4, 1))
    rows = (x * np.float64(scales[..., None])).reshape(4, 24)
    expected = np.maximum(rows @ values.T + bias + addend, 0)
    same(np.float32(expected), x, scales, *weight, bits, bias, addend, "relu")


@pytest.mark.parametrize("quantize_x", [False, True])
def test_fused_block_matmul(quantize_x, same, random):
    weight, values = blocks(random, 4)
    x, norm_weight, gate, bias = floats(random, (2, 24), 24, (2, 24), 5)
    rows = x / np.sqrt(np.mean(np.float64(x) ** 2, -1, keepdims=True) + 0.5) * norm_weight
    rows = (rows * ACTIVATIONS["silu"](np.float64(gate))).reshape(2, 3, 8)
    if quantize_x:
        steps = np.abs(rows).max(-1, keepdims=True) / 127
        rows = np.rint(rows / steps) * steps
    expected = np.maximum(rows.reshape(2, 24) @ values.T + bias, 0)
    prologue = (norm_weight, 0.5, gate, "silu", quantize_x)
    same(np.float32(expected), x, *weight, 4, bias, None, "relu", *prologue)


def test_widening_matmul(same, random):
    x, weight, bias, addend = floats(random, (2, 4, 3), (3, 5), 5, (4, 1))
    halves = np.float16(weight)
    expected = ACTIVATIONS["gelu"](x @ np.float64(halves) + bias + addend)
    same(np.float32(expected), x, halves, bias, addend, "gelu")
