"""A model as either side runs it: one set of inputs after another, or a generated text."""

import ctypes
import time
from ctypes import POINTER, byref, c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from opdock_library import FALLBACK_ERROR, Library, PlanOptions
from pretrained import Arrays

NO_REWRITES = 1
PAST = "past_"


class Session(Protocol):
    def give(self, inputs: Arrays) -> None:
        """Sets some of the inputs of the next runs."""

    def run(self) -> float:
        """Gives the seconds that it took, with the release of the last run's outputs."""

    def results(self) -> list[Any]: ...

    def feed_back(self) -> None:
        """Makes the outputs after the first the past keys and values of the next run."""


class ModelInfo(ctypes.Structure):
    """The start of an od_model_info."""

    _fields_ = (("struct_size", c_uint32), ("input_count", c_uint32), ("output_count", c_uint32))


class Operand(ctypes.Structure):
    """The start of an od_operand."""

    _fields_ = (
        ("struct_size", c_uint32),
        ("dtype", c_uint32),
        ("flags", c_uint32),
        ("rank", c_uint32),
        ("shape", POINTER(c_int64)),
    )


class OpdockSession:
    """Its model's outputs are f32."""

    def __init__(self, build: Path, model: Path, threads: int, flags: int = 0) -> None:
        self.inputs: dict[str, int | None] = {}
        self.library = Library(build)
        self.api = self.library.api
        self.api.od_model_describe.restype = POINTER(ModelInfo)
        self.api.od_tensor_describe.restype = POINTER(Operand)
        self.api.od_tensor_release.argtypes = self.api.od_tensor_retain.argtypes = (c_void_p,)
        size = ctypes.sizeof(PlanOptions)
        options = PlanOptions(size, threads, FALLBACK_ERROR, flags, self.library.device)
        self.model = self.library.make("od_model_open", str(model).encode(), byref(options))
        self.outputs = (c_void_p * self.api.od_model_describe(self.model).contents.output_count)()

    def close(self) -> None:
        for tensor in [*self.inputs.values(), *self.outputs]:
            self.api.od_tensor_release(tensor)
        self.api.od_model_destroy(self.model)

    def replace(self, name: str, tensor: int | None) -> None:
        self.api.od_tensor_release(self.inputs.get(name))
        self.inputs[name] = tensor

    def give(self, inputs: Arrays) -> None:
        for name, array in inputs.items():
            self.replace(name, self.library.tensor(array).value)

    def arguments(self) -> tuple[object, ...]:
        count = len(self.inputs)
        names = (c_char_p * count)(*(name.encode() for name in self.inputs))
        return self.model, names, (c_void_p * count)(*self.inputs.values()), count

    def run(self) -> float:
        arguments, count = self.arguments(), len(self.outputs)
        start = time.perf_counter()
        for tensor in self.outputs:
            self.api.od_tensor_release(tensor)
        self.outputs = (c_void_p * count)()
        self.library.call("od_model_run", *arguments, self.outputs, count)
        return time.perf_counter() - start

    def results(self) -> list[Any]:
        arrays = []
        for tensor in map(c_void_p, self.outputs):
            layout = self.api.od_tensor_describe(tensor).contents
            array = np.empty(layout.shape[: layout.rank], np.float32)
            place = c_void_p(array.ctypes.data)
            self.library.call("od_tensor_read", tensor, place, c_uint64(array.nbytes))
            arrays.append(array)
        return arrays

    def feed_back(self) -> None:
        names = [name for name in self.inputs if name.startswith(PAST)]
        for name, tensor in zip(names, self.outputs[1:], strict=True):
            self.api.od_tensor_retain(tensor)
            self.replace(name, tensor)


class PeerSession:
    def __init__(self, model: Path, threads: int) -> None:
        from peer import peer_session

        self.session = peer_session(model, threads)
        self.inputs: Arrays = {}
        self.outputs: list[Any] = []

    def give(self, inputs: Arrays) -> None:
        self.inputs |= inputs

    def run(self) -> float:
        start = time.perf_counter()
        self.outputs = []
        self.outputs = self.session.run(None, self.inputs)
        return time.perf_counter() - start

    def results(self) -> list[Any]:
        return self.outputs

    def feed_back(self) -> None:
        names = [name for name in self.inputs if name.startswith(PAST)]
        self.inputs |= dict(zip(names, self.outputs[1:], strict=True))


class Stepper:
    """Runs a model again and again. One with past keys gets a new token and length each time."""

    def __init__(self, session: Session, inputs: Arrays) -> None:
        self.session = session
        self.decodes = any(name.startswith(PAST) for name in inputs)
        self.length = inputs["attention_mask"].shape[1] if self.decodes else 0
        session.give(inputs)
        session.run()

    def step(self) -> float:
        if self.decodes:
            self.length += 1
            self.session.feed_back()
            token = np.random.default_rng(self.length).integers(1000, 30000, (1, 1))
            mask = np.ones((1, self.length), np.int64)
            self.session.give({"input_ids": token, "attention_mask": mask})
        return self.session.run()
