"""Calls that must reach a library's attention and its product of bytes. None is timed.

The conformance kit passes just as well when a library declines, so these also read the route."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from attention_rows import Sizes, attend
from bench import Bench, Disagreement, agree
from device_library import Argument
from operator_rows import random_input
from rows import Job, Row

# The dtype and the sizes, none of which fills whole tiles. The second prompt follows earlier keys.
PROMPTS = (
    ("f16", Sizes(2, 4, 2, 150, 150, 64), True),
    ("bf16", Sizes(1, 4, 1, 70, 201, 128), True),
    ("bf16", Sizes(2, 2, 2, 77, 130, 40), False),
)
# The dtype of a, the shape of a and that of b.
PRODUCTS = (
    ("int8", (2, 17, 100), (2, 100, 30)),
    ("uint8", (130, 4099), (4099, 70)),
)


def judge_route(bench: Bench, name: str, operator: str, arguments: list[Argument]) -> Row:
    """For a call whose result was right. If the library was not, its trial kept it out."""
    lines = bench.library.explain(operator, arguments).splitlines()
    reasons = "; ".join(line.strip("- ") for line in lines if line.lstrip().startswith("-"))
    if "failed" in reasons and "trial" in reasons:
        return Row(name, "FAILED", reasons)
    return Row(name, "skipped" if reasons else "passed", reasons)


def check_prompt(bench: Bench, dtype: str, sizes: Sizes, is_causal: bool, name: str) -> list[Row]:
    cache_shape = (sizes.batch, sizes.groups, sizes.keys, sizes.size)
    shapes = [(sizes.batch, sizes.heads, sizes.queries, sizes.size), cache_shape, cache_shape]
    inputs = [random_input(seed, shape, dtype) for seed, shape in enumerate(shapes)]
    wanted = np.stack([attend(q, k, v, is_causal) for q, k, v in zip(*inputs, strict=True)])
    arguments: list[Argument] = [bench.library.upload(array, dtype) for array in inputs]
    arguments += [None, None, None, None, is_causal, sizes.keys - sizes.queries]
    side = bench.our_side(bench.library.operator("attention", arguments), wanted.shape)
    errors = agree({"opdock": side}, wanted, dtype)
    return [replace(judge_route(bench, name, "attention", arguments), errors=errors)]


def check_product(
    bench: Bench, dtype: str, a_shape: tuple[int, ...], b_shape: tuple[int, ...], name: str
) -> list[Row]:
    random = np.random.default_rng(0)
    # The library gets large factors of one sign, so its long sums are not exact in f32.
    largest = np.iinfo(dtype).max
    a = random.integers(largest - 60, largest, a_shape, endpoint=True).astype(dtype)
    b = random.integers(-128, -64, b_shape).astype(np.int8)
    a_zero = np.array(3, dtype)
    b_zero = random.integers(-9, 9, b_shape[-1]).astype(np.int8)
    wanted = (a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - b_zero)
    arguments: list[Argument] = [bench.library.upload(array) for array in (a, b, a_zero, b_zero)]
    found = np.empty(wanted.shape, np.int32)
    bench.library.read_into(found, bench.library.operator("int_matmul", arguments)())
    if wrong := np.count_nonzero(found != wanted):
        raise Disagreement(f"{wrong} of {wanted.size} sums are not exact")
    return [judge_route(bench, name, "int_matmul", arguments)]


def library_jobs(bench: Bench) -> Iterator[Job]:
    for dtype, sizes, is_causal in PROMPTS:
        kind = "causal attention" if is_causal else "attention"
        name = f"fast path of {kind}, {dtype} {sizes.queries}x{sizes.keys}x{sizes.size}"
        own = replace(sizes, queries=17, keys=20, size=8) if bench.small else sizes
        yield name, partial(check_prompt, bench, dtype, own, is_causal)
    for dtype, a_shape, b_shape in PRODUCTS:
        name = f"fast path of int_matmul, {dtype} {a_shape[-2]}x{a_shape[-1]}x{b_shape[-1]}"
        rows = (*a_shape[:-2], 3, a_shape[-1]) if bench.small else a_shape
        yield name, partial(check_product, bench, dtype, rows, b_shape)
