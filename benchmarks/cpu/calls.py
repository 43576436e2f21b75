"""Eager calls from C++, beside libtorch."""

import ctypes
import importlib.metadata
import importlib.util
import os
import subprocess
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from ctypes import c_char_p, c_double, c_int64, c_void_p
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from agreement import Results

from cpu.bench import Bench, check_results
from cpu.results import Figure, Group, Row

HERE = Path(__file__).parent
SAMPLE_SECONDS = 0.01
LARGE = (512, 1024)

# For each row, the call's name in the two C++ files and the shape of its operands.
Call = tuple[str, tuple[int, ...]]
SMALL_CALLS: dict[str, Call] = {
    "add of 8, into a given output": ("add into", (8,)),
    "add of 8, into a new one": ("add", (8,)),
    "transposed view": ("transpose", (4, 4)),
    "sum of 8": ("sum", (8,)),
    "softmax of 8": ("softmax 0", (8,)),
    "4x4 matmul": ("matmul", (4, 4)),
}
LARGE_CALLS: dict[str, Call] = {
    "add": ("add", LARGE),
    "exp": ("exp", LARGE),
    "gelu": ("gelu", LARGE),
    "softmax on axis 0": ("softmax 0", LARGE),
    "softmax on axis 1": ("softmax 1", LARGE),
    "sum on axis 0": ("sum 0", LARGE),
    "sum on axis 1": ("sum 1", LARGE),
    "layer norm": ("layer norm", LARGE),
    "RMS norm": ("rms norm", LARGE),
    "argmax": ("argmax", LARGE),
    "2048x2048 transposing copy": ("transposing copy", (2048, 2048)),
}


class Request(ctypes.Structure):
    """See timed_calls.hpp."""

    _fields_ = (
        ("name", c_char_p),
        ("shape", c_void_p),
        ("rank", c_int64),
        ("a", c_void_p),
        ("b", c_void_p),
        ("repeats", c_int64),
        ("callers", c_int64),
        ("result", c_void_p),
        ("result_count", c_int64),
        ("seconds", c_double),
    )


@cache
def opdock_side(bench: Bench) -> ctypes.CDLL:
    return bench.built("opdock-timed-calls")


@cache
def libtorch_side(bench: Bench) -> ctypes.CDLL:
    """Compiled once for each version of PyTorch and of the sources."""
    found = importlib.util.find_spec("torch")
    assert found and found.origin
    package = Path(found.origin).parent
    sources = [HERE / "libtorch_calls.cc", *sorted(HERE.glob("*.hpp"))]
    digest = zlib.crc32(b"".join(source.read_bytes() for source in sources))
    library = bench.models / f"libtorch-{importlib.metadata.version('torch')}-{digest:x}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-DNDEBUG", "-fPIC"]
        command += ["-shared", str(sources[0]), "-o", str(library), f"-I{package}/include"]
        command += [f"-L{package}/lib", f"-Wl,-rpath,{package}/lib", "-ltorch_cpu", "-lc10"]
        subprocess.run(command, check=True)
    return ctypes.CDLL(str(library.resolve()))


class TimedCall:
    def __init__(self, side: ctypes.CDLL, name: str, shape: tuple[int, ...]) -> None:
        self.function = side.time_calls
        self.function.restype = c_char_p
        self.shape = np.array(shape, np.int64)
        self.operands = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
        a, b = (operand.ctypes.data for operand in self.operands)
        self.request = Request(name.encode(), self.shape.ctypes.data, len(shape), a, b, 1, 1)
        result = np.empty(self.operands[0].size)
        self.request.result = result.ctypes.data
        self.sample()
        self.request.result = None
        self.results: Results = [result[: self.request.result_count]]
        for _ in range(2):
            self.request.repeats = 1 + int(SAMPLE_SECONDS / self.sample())

    def sample(self, callers: int = 1) -> float:
        """The seconds of one call, while each of `callers` threads makes such calls."""
        self.request.callers = callers
        if message := self.function(ctypes.byref(self.request)):
            raise RuntimeError(message.decode())
        return float(self.request.seconds / self.request.repeats)


def beside_libtorch(bench: Bench, name: str, call: Call, unit: str, bound: float) -> Row:
    ours, theirs = (TimedCall(side(bench), *call) for side in (opdock_side, libtorch_side))
    check_results(name, ours.results, theirs.results)
    scale = {"ns": 1e9, "µs": 1e6}[unit]
    samples = bench.in_turns([ours.sample, theirs.sample])
    return Row(name, unit, Figure.of(samples[0], scale), Figure.of(samples[1], scale), bound)


@cache
def small_call(bench: Bench, name: str) -> TimedCall:
    return TimedCall(opdock_side(bench), *SMALL_CALLS[name])


def sample_small_call(bench: Bench, name: str, repeats: int, callers: int = 1) -> float:
    call = small_call(bench, name)
    call.request.repeats = repeats
    return call.sample(callers)


def on_two_threads(bench: Bench, name: str) -> Row:
    """Two processes share nothing, so they show how much of a shortfall is the machine's."""
    sample = partial(sample_small_call, bench, name, 3 * small_call(bench, name).request.repeats)
    with ProcessPoolExecutor(1, get_context("spawn")) as other_process:

        def in_two_processes() -> float:
            other = other_process.submit(sample)
            return max(sample(), other.result())

        in_two_processes()
        samples = bench.in_turns([partial(sample, 2), sample, in_two_processes])
    threads, one, processes = (
        Figure.of([callers / each for each in own], 1e-6)
        for callers, own in zip((2, 1, 2), samples, strict=True)
    )
    notes = {"ratio of two processes": f"{processes.median / one.median:#.3g}"}
    return Row(name, "M calls/s", threads, one, 1.8, is_least=True, notes=notes)


def groups(bench: Bench) -> Iterator[Group]:
    sides = ("opdock", "libtorch")
    for title, calls, unit, bound, mean_bound in [
        ("small calls", SMALL_CALLS, "ns", 0.30, None),
        ("512x1024 calls", LARGE_CALLS, "µs", 1.05, 0.75),
    ]:
        names = [name for name in calls if bench.wants(title, name)]
        rows = [beside_libtorch(bench, name, calls[name], unit, bound) for name in names]
        yield Group(title, sides, rows, mean_bound)
    title = "two callers"
    rows = [on_two_threads(bench, name) for name in SMALL_CALLS if bench.wants(title, name)]
    yield Group(title, ("two threads", "one thread"), rows)
