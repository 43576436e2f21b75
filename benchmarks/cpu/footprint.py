"""Start-up time, memory and size beside ONNX Runtime, and how opdock's grow with the work."""

import importlib.util
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from cpu.bench import Bench
from cpu.fresh_process import Outcome, Trial, in_fresh_process
from cpu.models import SIDES, THREADS
from cpu.results import Figure, Group, Row
from cpu.sessions import NO_REWRITES
from cpu.workloads import MODELS, chain, minilm

MOST_LIBRARY_BYTES = 2e6
# Ten, and a tenth of that for the noise.
MOST_GROWTH = 11

# The field of an outcome, its unit and the factor for that.
FIRST_RESULT = ("first_result_seconds", "ms", 1e3)
RUN = ("run_seconds", "ms", 1e3)
PEAK = ("peak_bytes", "MB", 1e-6)


class Pair:
    """Two trials, made by turns."""

    def __init__(self, bench: Bench, first: Trial, second: Trial) -> None:
        self.outcomes: list[list[Outcome]] = [[], []]
        for _ in range(max(1, bench.turns // 5)):
            for trial, own in zip((first, second), self.outcomes, strict=True):
                own.append(in_fresh_process(trial))

    def row(self, name: str, measure: tuple[str, str, float], bound: float) -> Row:
        field, unit, scale = measure
        first, second = (Figure.of([*map(attrgetter(field), own)], scale) for own in self.outcomes)
        return Row(name, unit, first, second, bound)


def size_row(bench: Bench, name: str) -> Row:
    found = importlib.util.find_spec("onnxruntime")
    assert found and found.origin
    peer = next(Path(found.origin).parent.glob("capi/libonnxruntime.so*")).stat().st_size
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder) / "stripped"
        subprocess.run(["strip", "-o", stripped, bench.build / "lib" / "libopdock.so"], check=True)
        own = stripped.stat().st_size
    return Row(
        name, "MB", Figure.of([own], 1e-6), Figure.of([peer], 1e-6), MOST_LIBRARY_BYTES / peer
    )


def growth_rows(bench: Bench, title: str) -> Iterator[Row]:
    build, folder = bench.build, bench.models
    cases: dict[str, Callable[[int], Trial]] = {
        "MiniLM, batch 10 and 1": lambda n: Trial(minilm(folder, n), 1, build),
        "100,000 and 10,000 steps": lambda n: Trial(
            chain(folder, n * 10_000), 1, build, NO_REWRITES, runs=21
        ),
        "100,000 and 10,000 steps, fused": lambda n: Trial(
            chain(folder, n * 10_000), 1, build, runs=21
        ),
        "80 and 8 million elements": lambda n: Trial(chain(folder, 4, n * 8_000_000), 1, build),
    }
    for name, trial in cases.items():
        if bench.wants(title, name):
            pair = Pair(bench, trial(10), trial(1))
            for what, measure in {"first result": FIRST_RESULT, "run": RUN, "memory": PEAK}.items():
                yield pair.row(f"{name}: {what}", measure, MOST_GROWTH)


def groups(bench: Bench) -> Iterator[Group]:
    titles = ("first result", "peak memory")
    pairs = {}
    for threads, words in THREADS.items():
        for model, workload_in in MODELS.items():
            name = f"{model}, {words}"
            if any(bench.wants(title, name) for title in titles):
                workload = workload_in(bench.models)
                trials = Trial(workload, threads, bench.build), Trial(workload, threads, None)
                pairs[name] = Pair(bench, *trials)
    for title, measure, bound in zip(titles, (FIRST_RESULT, PEAK), (0.5, 1.0), strict=True):
        yield Group(title, SIDES, [pair.row(name, measure, bound) for name, pair in pairs.items()])

    title, name = "size", "the library, stripped"
    yield Group(title, SIDES, [size_row(bench, name)] if bench.wants(title, name) else [])
    title = "growth"
    yield Group(title, ("ten times the work", "the work"), list(growth_rows(bench, title)))
