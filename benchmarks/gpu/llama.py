"""A Llama with the sizes of SmolLM2-135M and random int4 weights, and its logits by NumPy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from attention_rows import attend
from networks import EPSILON, Array, Weights

BLOCK = 32
ROTARY_BASE = 10000


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    layers: int
    heads: int
    # Of keys and values.
    groups: int
    head_size: int
    inner: int
    positions: int

    @property
    def width(self) -> int:
        return self.heads * self.head_size


SMOLLM2 = Sizes(49152, 30, 9, 3, 64, 1536, 512)
SHRUNK = Sizes(50, 2, 4, 2, 16, 96, 32)


@dataclass(frozen=True)
class Int4Matrix:
    """Each byte of `packed`, [rows, blocks, BLOCK / 2], has two weights, the low half first."""

    packed: Array
    scales: Array

    @cached_property
    def values(self) -> Array:
        digits = np.stack([self.packed & 15, self.packed >> 4], -1).reshape(*self.scales.shape, -1)
        weights = (digits.astype(np.float32) - 8) * self.scales[..., None]
        return np.asarray(weights.reshape(len(weights), -1))


@dataclass(frozen=True)
class Layer:
    attention_gains: Array
    # The rows of the queries, then those of the keys and of the values.
    qkv: Int4Matrix
    out: Int4Matrix
    mlp_gains: Array
    gate: Int4Matrix
    up: Int4Matrix
    down: Int4Matrix


class Llama:
    """Its table of embeddings is its last product's weight too."""

    def __init__(self, sizes: Sizes) -> None:
        weights = Weights()
        width, inner = sizes.width, sizes.inner
        # The digit 0 is left out, so that the weights have a mean of 0.
        digits = np.arange(1, 16, dtype=np.uint8)
        pairs = (digits[:, None] << 4 | digits).ravel()

        def matrix(rows: int, terms: int, gain: float = 1) -> Int4Matrix:
            blocks = (rows, terms // BLOCK)
            picks = weights.random.integers(0, len(pairs), (*blocks, BLOCK // 2), np.uint8)
            scale = float(gain / digits.std() / terms**0.5)
            return Int4Matrix(pairs[picks], weights.normal(*blocks, mean=scale, spread=scale / 10))

        def gains() -> Array:
            return weights.norm(width)[0]

        self.sizes = sizes
        self.table = matrix(sizes.vocabulary, width, width**0.5)
        # Each layer adds little to its input, so that rounding errors do not grow with the depth.
        share = sizes.layers**-0.5
        self.layers = [
            Layer(
                gains(),
                matrix(width + 2 * sizes.groups * sizes.head_size, width),
                matrix(width, width, share),
                gains(),
                matrix(inner, width),
                matrix(inner, width),
                matrix(width, inner, share),
            )
            for _ in range(sizes.layers)
        ]
        self.last_gains = gains()
        half = sizes.head_size // 2
        angles = np.arange(sizes.positions)[:, None] * ROTARY_BASE ** (-np.arange(half) / half)
        self.cosines, self.sines = np.cos(angles).astype("f4"), np.sin(angles).astype("f4")

    def split_qkv(self, rows: Array) -> list[Array]:
        width = self.sizes.width
        return np.split(rows, [width, (width + len(rows)) // 2])

    def logits(self, ids: Array) -> Array:
        """After the last of `ids`."""
        count = len(ids)

        def norm(x: Array, gains: Array) -> Array:
            return np.asarray(x / np.sqrt(np.mean(x * x, -1, keepdims=True) + EPSILON) * gains)

        def turn(x: Array) -> Array:
            (a, b), cos, sin = np.split(x, 2, -1), self.cosines[:count], self.sines[:count]
            return np.concatenate([a * cos - b * sin, b * cos + a * sin], -1)

        x = self.table.values[ids]
        for layer in self.layers:
            query, key, value = (
                rows.reshape(-1, self.sizes.head_size, count).transpose(0, 2, 1)
                for rows in self.split_qkv(layer.qkv.values @ norm(x, layer.attention_gains).T)
            )
            mixed = attend(turn(query), turn(key), value).transpose(1, 0, 2).reshape(count, -1)
            x = x + mixed @ layer.out.values.T
            normed = norm(x, layer.mlp_gains)
            gate = normed @ layer.gate.values.T
            x = (
                x
                + (gate / (1 + np.exp(-gate)) * (normed @ layer.up.values.T)) @ layer.down.values.T
            )
        return np.asarray(norm(x[-1:], self.last_gains) @ self.table.values.T)
