"""Checks and times one export through both runtimes' InferenceSession."""

import importlib
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cpu.bench import Bench, Disagreement, check_results
from cpu.results import Figure, Row
from numpy.typing import NDArray
from peer import peer_session

SAMPLE_SECONDS = 0.005


def as_array(result: Any) -> NDArray[Any]:
    """ZipMap gives a dictionary for each row."""
    is_maps = isinstance(result, list)
    return np.array([[row[key] for key in sorted(row)] for row in result]) if is_maps else result


def check(name: str, ours: list[Any], theirs: list[Any]) -> str:
    """Labels must be equal. Gives the largest error of the rest, as a share of the tolerance."""
    own_floats, peer_floats = [], []
    for own, peer in zip(map(as_array, ours), map(as_array, theirs), strict=True):
        if peer.dtype.kind == "f":
            own_floats.append(own)
            peer_floats.append(peer)
        elif not np.array_equal(own, peer):
            raise Disagreement(f"{name}: {np.count_nonzero(own != peer)} labels differ")
    return check_results(name, own_floats, peer_floats)


def rows_of(bench: Bench, model: Path, row_counts: list[int], threads: int) -> list[Row]:
    opdock = importlib.import_module("opdock")
    options = opdock.SessionOptions()
    options.intra_op_num_threads = threads
    own = opdock.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    sessions = (own, peer_session(model, threads))
    inputs = dict(np.load(model.with_suffix(".npz")))
    inputs |= {name: x.astype(object) for name, x in inputs.items() if x.dtype.kind == "U"}

    def row(count: int) -> Row:
        # Single rows differ from call to call, or else the processor would learn their branches.
        starts = range(0, min(256 * count, len(next(iter(inputs.values())))), count)
        feeds = [{name: x[start : start + count] for name, x in inputs.items()} for start in starts]
        error = check(model.stem, *(session.run(None, feeds[0]) for session in sessions))

        def run_all(session: Any) -> None:
            for feed in feeds:
                session.run(None, feed)

        timers = [timeit.Timer(partial(run_all, session)) for session in sessions]
        repeats = max(1, int(SAMPLE_SECONDS / timers[0].timeit(1)))
        samples = bench.in_turns([partial(timer.timeit, repeats) for timer in timers])
        unit, scale = ("µs", 1e6) if count == 1 else ("ms", 1e3)
        ours, theirs = (Figure.of(each, scale / repeats / len(feeds)) for each in samples)
        return Row(model.stem, unit, ours, theirs, 1.0, notes={"largest error": error})

    return [row(count) for count in row_counts]
