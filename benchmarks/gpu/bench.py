"""What every benchmark needs: the libraries that are present, a check of results, and a clock."""

import importlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from device_library import DeviceLibrary
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent
# Of the error's norm, as a share of the reference's. Rounding alone gives a half type about an
# eighth of its figure, and TF32 would give f32 three times its own.
# A language model rounds its activations to 8 bits, or to bf16, in each of its many layers, which
# gives it up to a third of its figure.
TOLERANCES = {"f32": 1e-4, "f16": 2e-3, "bf16": 1.5e-2, "a language model": 4e-2}
# By this run plans replay, and libraries have tuned.
CHECKED_RUN = 3


class Disagreement(Exception):
    pass


@dataclass(frozen=True)
class Side:
    """One library's way to do the work. `run` may only queue it; `wait` then waits."""

    run: Callable[[], Any]
    wait: Callable[[], object]
    read: Callable[[Any], NDArray[Any]]


def optional_module(name: str) -> Any:
    """The module, or why it cannot be had."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        return f"{name} cannot be imported: {error}"


@dataclass
class Bench:
    device: str
    # Tiny sizes and the shortest timings.
    small: bool
    # The other libraries' device: "cuda" or "cpu". None leaves them out.
    peer_device: str | None

    @cached_property
    def library(self) -> DeviceLibrary:
        return DeviceLibrary(ROOT, self.device)

    @cached_property
    def torch(self) -> Any:
        """The module, or why it cannot be used."""
        torch = optional_module("torch") if self.peer_device else "PyTorch is left out"
        if isinstance(torch, str):
            return torch
        if self.peer_device == "cuda" and not torch.cuda.is_available():
            return f"PyTorch {torch.__version__} sees no GPU"
        torch.set_grad_enabled(False)
        # opdock keeps f32 exact, so the others must too.
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        return torch

    def to_torch(self, array: NDArray[Any], dtype: str | None = None) -> Any:
        torch = self.torch
        dtypes = {None: None, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
        return torch.from_numpy(array).to(self.peer_device, dtypes[dtype])

    def torch_side(self, run: Callable[[], Any]) -> Side:
        wait = self.torch.cuda.synchronize if self.peer_device == "cuda" else lambda: None
        return Side(run, wait, lambda result: result.float().cpu().numpy())

    def our_side(self, run: Callable[[], Any], shape: tuple[int, ...]) -> Side:
        library = self.library
        return Side(run, library.synchronize, lambda result: library.download(result, shape))

    def seconds(self, sides: dict[str, Side], batch: int, wait: bool = True) -> dict[str, float]:
        """The median for one run. The sides take turns, so that a change of clock speed hits all.

        A turn is `batch` runs; it includes the wait for them unless `wait` is false."""
        times: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(1 if self.small else max(15, 200 // batch)):
            for name, side in sides.items():
                run = side.run
                side.wait()
                start = time.perf_counter()
                for _ in range(batch):
                    run()
                if wait:
                    side.wait()
                times[name].append((time.perf_counter() - start) / batch)
                side.wait()
        return {name: statistics.median(own) for name, own in times.items()}


def agree(sides: dict[str, Side], wanted: NDArray[Any], dtype: str) -> dict[str, float]:
    """Each side's error on the run that is checked. `dtype` is a key of TOLERANCES."""
    errors = {}
    for name, side in sides.items():
        for _ in range(CHECKED_RUN):
            result = side.run()
        found = side.read(result)
        if found.shape != wanted.shape:
            raise Disagreement(f"{name} gave the shape {found.shape}, not {wanted.shape}")
        error = float(np.linalg.norm((found - wanted).ravel()) / np.linalg.norm(wanted.ravel()))
        if not error <= TOLERANCES[dtype]:
            raise Disagreement(f"{name} is off by {error:.2g}; the limit is {TOLERANCES[dtype]:g}")
        errors[name] = error
    return errors
