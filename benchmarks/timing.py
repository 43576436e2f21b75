"""Times opdock and ONNX Runtime in turns, so that a change in the machine's speed hits both."""

import platform
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
from opdock_library import Library
from peer import peer_session
from pretrained import Workload

LARGEST_RATIO = 1.3
FEWEST_TURNS = 5
RUNS_PER_TURN = 3


def time_in_turns(sides: list[Callable[[], object]], seconds: float) -> list[list[float]]:
    """Milliseconds for each side. A turn opens with an untimed run, to win the caches back."""
    for run in sides:
        run()
    times: list[list[float]] = [[] for _ in sides]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[0]) < FEWEST_TURNS * RUNS_PER_TURN:
        for run, own in zip(sides, times, strict=True):
            run()
            for _ in range(RUNS_PER_TURN):
                start = time.perf_counter()
                run()
                own.append(1e3 * (time.perf_counter() - start))
    return times


def summary(times: list[float]) -> str:
    low, median, high = statistics.quantiles(times, n=4)
    return f"{median:.2f} ({low:.2f} to {high:.2f})"


def processor() -> str:
    description = Path("/proc/cpuinfo")
    text = description.read_text() if description.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    features = [flag for flag in ("avx2", "avx512f", "asimd", "sve") if flag in text.split()]
    return ", ".join([name[1] if name else platform.machine(), *features])


def check_speed(build: Path, work: list[Workload], seconds: float) -> bool:
    library = Library(build)
    print(f"\n{processor()}; one thread")
    print(f"opdock {library.version}, ONNX Runtime {onnxruntime.__version__}")
    print("Medians in ms, with the quartiles.\n")
    print("| model | opdock | ONNX Runtime | ratio |\n|---|---|---|---|")
    is_fast = True
    for workload in work:
        session = peer_session(workload.model)
        run_peer = partial(session.run, None, workload.inputs)
        with library.runner(workload, len(session.get_outputs())) as run:
            ours, peers = time_in_turns([run, run_peer], seconds)
        ratio = statistics.median(ours) / statistics.median(peers)
        verdict = "" if ratio <= LARGEST_RATIO else f" FAILED: above {LARGEST_RATIO}"
        cells = [workload.name, summary(ours), summary(peers), f"{ratio:.2f}{verdict}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        is_fast &= ratio <= LARGEST_RATIO
    return is_fast
