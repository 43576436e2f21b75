"""Agreement, time and peak memory, on one thread of `cpu`."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import opdock.ort
from compressed.timings import LEAST_COSINE, seconds_of
from cpu.bench import Bench, Disagreement, check_results, keep_freed_memory
from cpu.fresh_process import resident_bytes
from cpu.report import digits
from cpu.results import Figure, Group, Row
from peer import peer_session
from pretrained import Workload

from ort_provider.workloads import WORKLOADS

Run = Callable[[], list[Any]]

# Before 1.27, ONNX Runtime keeps the If of a merged file, and the provider has its branches.
KEEPS_THE_IF = tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 27)


def through_provider(workload: Workload) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not (KEEPS_THE_IF and "use_cache_branch" in workload.inputs):
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options = opdock.ort.session_options("cpu", options, fallback="error")
    session = onnxruntime.InferenceSession(workload.model, options, enable_fallback=0)
    return partial(session.run, None, workload.inputs)


def by_opdock(workload: Workload) -> Run:
    model = opdock.load(workload.model, "cpu", threads=1, fallback="error")
    return lambda: [output.numpy() for output in model.run(workload.inputs).values()]


def by_peer(workload: Workload) -> Run:
    return partial(peer_session(workload.model).run, None, workload.inputs)


def chosen(bench: Bench, title: str) -> Iterator[tuple[str, Workload]]:
    for name, make in WORKLOADS.items():
        if bench.wants(title, name):
            yield name, make(bench.models)


def agreements(bench: Bench) -> Iterator[str]:
    for name, workload in chosen(bench, "agreement"):
        ours, theirs = through_provider(workload)(), by_peer(workload)()
        if ", int" not in name:
            pairs = [pair for pair in zip(ours, theirs, strict=True) if pair[1].size != 0]
            yield f"{name}: {check_results(name, *zip(*pairs, strict=True))} of the tolerance"
            continue
        a, b = ours[0].ravel().astype("f8"), theirs[0].ravel().astype("f8")
        cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
        if not cosine >= LEAST_COSINE:
            raise Disagreement(f"{name}: the cosine with ONNX Runtime's result is {cosine:.4f}")
        yield f"{name}: a cosine of {cosine:.5f}"


def time_row(bench: Bench, name: str, workload: Workload) -> Row:
    sides = [partial(seconds_of, make(workload)) for make in (through_provider, by_opdock, by_peer)]
    ours, own, peer = (Figure.of(each, 1e3) for each in bench.in_turns(sides, runs=2))
    notes = {
        "CPU provider": f"{digits(peer.median)} ms",
        "share": f"{ours.median / peer.median:.2f}",
    }
    return Row(name, "ms", ours, own, 1.05, notes=notes)


def footprint(make: Callable[[Workload], Run], workload: Workload) -> tuple[int, int, float]:
    """The bytes at the peak and after three runs, and the seconds until the first result."""
    # Forgets the peak so far.
    Path("/proc/self/clear_refs").write_text("5")
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    run = make(workload)
    run()
    seconds = time.perf_counter() - start
    run()
    run()
    return resident_bytes("VmHWM") - before, resident_bytes("VmRSS") - before, seconds


def memory_row(name: str, workload: Workload) -> Row:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        ours, theirs = pool.map(footprint, [through_provider, by_peer], [workload] * 2)
    notes = {
        "held afterwards": f"{digits(ours[1] / 1e6)} and {digits(theirs[1] / 1e6)} MB",
        "first result": f"{digits(ours[2] * 1e3)} and {digits(theirs[2] * 1e3)} ms",
    }
    return Row(
        name, "MB", Figure.of([ours[0]], 1e-6), Figure.of([theirs[0]], 1e-6), 1.1, notes=notes
    )


def groups(bench: Bench) -> Iterator[Group]:
    title = "peak memory"
    rows = [memory_row(*each) for each in chosen(bench, title)]
    yield Group(title, ("provider", "CPU provider"), rows)
    keep_freed_memory()
    title = "time"
    yield Group(
        title, ("provider", "opdock"), [time_row(bench, *each) for each in chosen(bench, title)]
    )
