"""Runs one case on both sides: their agreement, their times and their memory."""

import ctypes
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnxruntime
import opdock
from agreement import RELATIVE
from cpu.fresh_process import resident_bytes
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as peer_errors
from peer import peer_session

from operator_sweep.case import Case, Drawn, Feed

T = TypeVar("T")
LEAST_TURNS = 3
PEER_REFUSALS = (peer_errors.NotImplemented, peer_errors.Fail, peer_errors.InvalidGraph)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Measurement:
    ours: Cost
    # None where ONNX Runtime has no kernel for the case.
    theirs: Cost | None
    agrees: bool


def our_session(model: bytes) -> Any:
    options = opdock.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return opdock.InferenceSession(model, options, ["CPUExecutionProvider"])


def load_both_sides() -> None:
    """Loads their libraries, so that no case counts that."""
    onnxruntime.set_default_logger_severity(4)
    model, [feed] = Case("Relu", "", [Drawn((8,))]).build()
    for open_session in (our_session, peer_session):
        open_session(model).run(None, feed)


def in_child(work: Callable[..., T], *arguments: object) -> T:
    """Calls it in a fork, which starts with this process's libraries and leaves nothing behind."""
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work(*arguments)))
    child.start()
    sender.close()
    try:
        result: T = receiver.recv()
    except EOFError:
        raise ChildProcessError(f"{work.__name__} ended without a result") from None
    finally:
        child.join()
    return result


def peak_bytes(open_session: Callable[[bytes], Any], model: bytes, feeds: list[Feed]) -> int | None:
    """What opening and running the model add to the resident set, without the pages of code.

    None if ONNX Runtime refuses the model.
    """
    # Free memory that is still resident would hide what is taken from it.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS") - resident_bytes("RssFile")
    try:
        session = open_session(model)
    except PEER_REFUSALS:
        return None
    for feed in [*feeds, feeds[-1]]:
        session.run(None, feed)
    return resident_bytes("VmHWM") - resident_bytes("RssFile") - before


def agree(case: Case, ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    if case.is_random:
        moments = [(x.mean(), x.std()) for x in (ours, theirs)]
        return np.allclose(moments[0], moments[1], rtol=0, atol=0.1 * theirs.std())
    if np.array_equal(ours, theirs):
        return True
    if ours.dtype.kind != "f":
        return case.is_rounded and np.allclose(ours, theirs, rtol=0, atol=1)
    # Each side may round an f16 to another neighbour.
    relative = max(RELATIVE, 2 * float(np.finfo(ours.dtype).eps))
    return np.allclose(ours, theirs, rtol=relative, atol=case.absolute)


def median_seconds(sessions: list[Any], feeds: list[Feed], seconds: float) -> list[float]:
    """The sides take turns, so that a change in the machine's speed hits both."""
    samples: list[list[float]] = [[] for _ in sessions]
    end = time.perf_counter() + seconds
    while len(samples[0]) < LEAST_TURNS or time.perf_counter() < end:
        for session, own in zip(sessions, samples, strict=True):
            start = time.perf_counter()
            for feed in feeds:
                session.run(None, feed)
            own.append((time.perf_counter() - start) / len(feeds))
    return [statistics.median(own) for own in samples]


def measure(case: Case, seconds: float) -> Measurement:
    model, feeds = case.build()
    sides = (our_session, peer_session)
    peaks = [
        peak for side in sides if (peak := in_child(peak_bytes, side, model, feeds)) is not None
    ]
    sessions = [side(model) for side in sides[: len(peaks)]]
    results = [session.run(None, feeds[-1]) for session in sessions]
    agrees = all(agree(case, *pair) for pair in zip(results[0], results[-1], strict=True))
    del results
    times = median_seconds(sessions, feeds, seconds)
    ours, *theirs = map(Cost, times, peaks)
    return Measurement(ours, theirs[0] if theirs else None, agrees)
