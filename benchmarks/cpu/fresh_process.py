"""Opens and runs a model in a process of its own, for its start-up time and its peak memory."""

import importlib
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from pretrained import Workload

from cpu.sessions import OpdockSession, PeerSession, Session, Stepper

WARMED_BYTES = 2 << 30


@dataclass(frozen=True)
class Trial:
    workload: Workload
    threads: int
    # opdock's build folder; None for ONNX Runtime.
    build: Path | None
    flags: int = 0
    runs: int = 3


@dataclass(frozen=True)
class Outcome:
    first_result_seconds: float
    run_seconds: float
    # Above what the process held before it opened the model.
    peak_bytes: float


def resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) << 10


def perform(trial: Trial) -> Outcome:
    """Loading opdock's libraries counts, and importing ONNX Runtime does not."""
    importlib.import_module("numpy.random")
    if trial.build is None:
        importlib.import_module("onnxruntime")
    # A hypervisor takes idle memory back, and is slow to return it. That would swamp either side.
    np.ones(WARMED_BYTES, np.uint8)
    # Forgets the peak so far.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    start = time.perf_counter()
    session: Session = (
        PeerSession(trial.workload.model, trial.threads)
        if trial.build is None
        else OpdockSession(trial.build, trial.workload.model, trial.threads, trial.flags)
    )
    stepper = Stepper(session, trial.workload.inputs)
    first_result = time.perf_counter() - start
    run = statistics.median(stepper.step() for _ in range(40 if stepper.decodes else trial.runs))
    return Outcome(first_result, run, resident_bytes("VmHWM") - before)


def in_fresh_process(trial: Trial) -> Outcome:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(perform, trial).result()
