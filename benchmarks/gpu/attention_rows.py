"""Attention over a prompt and over a KV cache, against PyTorch's scaled_dot_product_attention."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from bench import Bench, agree
from numpy.typing import NDArray
from operator_rows import random_input
from rows import Job, Row, Target, judge

TARGET = Target("at least", 0.9, "PyTorch")


@dataclass(frozen=True)
class Sizes:
    batch: int
    heads: int
    # Of keys and values.
    groups: int
    queries: int
    keys: int
    size: int

    @property
    def is_causal(self) -> bool:
        """A single query is the newest token, which sees every key."""
        return self.queries > 1

    def operations(self) -> float:
        """Of the two products, for the keys that are seen."""
        seen = (self.keys + 1) / 2 if self.is_causal else self.keys
        return 4 * self.batch * self.heads * self.queries * seen * self.size


# The name, the dtype, the sizes, and those of a rehearsal.
CASES = (
    ("a prompt", "bf16", Sizes(1, 16, 16, 4096, 4096, 128), Sizes(1, 2, 2, 19, 19, 16)),
    ("a prompt", "f16", Sizes(4, 16, 4, 1024, 1024, 64), Sizes(2, 2, 1, 9, 9, 8)),
    ("a token", "bf16", Sizes(8, 32, 8, 1, 4096, 128), Sizes(2, 4, 2, 1, 70, 16)),
)


def attend(
    query: NDArray[Any], key: NDArray[Any], value: NDArray[Any], is_causal: bool = True
) -> NDArray[Any]:
    """Attention of [heads, positions, size], whose queries are the last positions."""
    heads, queries, size = query.shape
    groups, keys, _ = key.shape
    hidden = np.triu(
        np.full((queries, keys), -np.inf if is_causal else 0, np.float32), 1 + keys - queries
    )
    result = np.empty_like(query)
    for head in range(heads):
        group = head * groups // heads
        scores = query[head] @ key[group].T * size**-0.5 + hidden
        powers = np.exp(scores - scores.max(1, keepdims=True))
        result[head] = powers @ value[group] / powers.sum(1, keepdims=True)
    return result


def measure(bench: Bench, sizes: Sizes, dtype: str, name: str) -> list[Row]:
    cache_shape = (sizes.batch, sizes.groups, sizes.keys, sizes.size)
    shapes = [(sizes.batch, sizes.heads, sizes.queries, sizes.size), cache_shape, cache_shape]
    inputs = [random_input(seed, shape, dtype) for seed, shape in enumerate(shapes)]
    wanted = np.stack([attend(*sample) for sample in zip(*inputs, strict=True)])
    ours = [bench.library.upload(array, dtype) for array in inputs]
    # The mask, the bias, the scale and the softcap keep their defaults.
    call = bench.library.operator("attention", [*ours, None, None, None, None, sizes.is_causal])
    sides = {"opdock": bench.our_side(call, wanted.shape)}
    if not isinstance(bench.torch, str):
        sides["PyTorch"] = bench.torch_side(
            partial(
                bench.torch.nn.functional.scaled_dot_product_attention,
                *(bench.to_torch(array, dtype) for array in inputs),
                is_causal=sizes.is_causal,
                enable_gqa=sizes.groups != sizes.heads,
            )
        )
    errors = agree(sides, wanted, dtype)
    seconds = bench.seconds(sides, 1 if bench.small else 20)
    rates = {side: sizes.operations() / own / 1e12 for side, own in seconds.items()}
    row = judge(name, TARGET, "TFLOP/s", rates["opdock"], rates.get("PyTorch", bench.torch))
    return [replace(row, errors=errors)]


def attention_jobs(bench: Bench) -> Iterator[Job]:
    for kind, dtype, full, small in CASES:
        sizes = small if bench.small else full
        name = (
            f"attention for {kind}, {dtype} {sizes.batch}x{sizes.heads}x{sizes.keys}x{sizes.size}"
        )
        yield name, partial(measure, bench, sizes, dtype)
