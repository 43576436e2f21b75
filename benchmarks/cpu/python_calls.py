"""A small addition from Python, beside NumPy."""

import importlib
import sys
import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np

from cpu.bench import Bench, check_results
from cpu.results import Figure, Group, Row

TITLE, NAME = "from Python", "a + b on 8 floats"
REPEATS = 30_000


def groups(bench: Bench) -> Iterator[Group]:
    if not bench.wants(TITLE, NAME):
        return
    if not any(bench.build.glob("python/opdock/_core.*")):
        print(f"skipped '{TITLE}': ./dev test builds the Python package", file=sys.stderr)
        return
    sys.path.insert(0, str(bench.build / "python"))
    opdock = importlib.import_module("opdock")
    a, b = np.random.default_rng(0).standard_normal((2, 8), np.float32)
    x, y = (opdock.tensor(array, device="cpu") for array in (a, b))
    check_results(NAME, [np.from_dlpack(x + y)], [a + b])
    timers = [timeit.Timer("a + b", globals=each) for each in ({"a": x, "b": y}, {"a": a, "b": b})]
    samples = bench.in_turns([partial(timer.timeit, REPEATS) for timer in timers])
    ours, theirs = (Figure.of(each, 1e9 / REPEATS) for each in samples)
    yield Group(TITLE, ("opdock", "NumPy"), [Row(NAME, "ns", ours, theirs, 1.0)])
