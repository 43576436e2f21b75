"""Operators and models on one of opdock's devices, through the C API."""

import atexit
import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_char_p, c_double, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from opdock_library import FALLBACK_ERROR, Library, PlanOptions
from pretrained import Workload

DTYPES = {"f32": 2 << 16 | 32, "f16": 2 << 16 | 16, "bf16": 4 << 16 | 16}
NONE, BOOL, INT, FLOAT, DTYPE, STRING, INTS, TENSOR = 0, 1, 2, 3, 4, 5, 6, 8

# What the runtime and its plugins have said.
log_lines: list[str] = []


def keep_log_line(_context: int | None, _level: int, line: bytes) -> None:
    log_lines.append(line.decode(errors="replace"))
    print(log_lines[-1], flush=True)


def replay_note() -> str:
    return next((line for line in log_lines if "graph" in line), "no graph was captured")


LOG_HANDLER = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_char_p)(keep_log_line)


class Payload(ctypes.Union):
    _fields_ = (
        ("integer", c_int64),
        ("real", c_double),
        ("string", c_char_p),
        ("ints", POINTER(c_int64)),
        ("tensor", c_void_p),
    )


class Value(ctypes.Structure):
    _fields_ = (("kind", c_uint32), ("count", c_uint32), ("payload", Payload))


class DecoderOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_uint32), ("max_tokens", c_int64))


class Tensor:
    def __init__(self, library: Library, handle: c_void_p) -> None:
        self.release = library.api.od_tensor_release
        self.handle = handle

    def __del__(self) -> None:
        self.release(self.handle)


Argument = Tensor | Value | int | float | str | list[int] | None


def box(argument: Argument) -> Value:
    match argument:
        case Tensor():
            return Value(TENSOR, 0, Payload(tensor=argument.handle))
        case None:
            return Value(NONE)
        case bool():
            return Value(BOOL, 0, Payload(integer=argument))
        case int():
            return Value(INT, 0, Payload(integer=argument))
        case float():
            return Value(FLOAT, 0, Payload(real=argument))
        case str():
            return Value(STRING, 0, Payload(string=argument.encode()))
        case list():
            return Value(INTS, len(argument), Payload(ints=(c_int64 * len(argument))(*argument)))
    return argument


class DeviceLibrary(Library):
    """Nothing falls back to the host: that is an error."""

    def __init__(self, root: Path, device: str) -> None:
        super().__init__(root, device)
        self.root = root
        self.call("od_set_fallback", FALLBACK_ERROR)
        self.api.od_explanation_text.restype = c_char_p
        self.api.od_set_log_handler(LOG_HANDLER, None)
        # The handler must not outlive the interpreter.
        atexit.register(self.api.od_set_log_handler, None, None)

    def synchronize(self) -> None:
        self.call("od_device_synchronize", self.device)

    def routes(self, function: str, *arguments: object) -> str:
        """Which kernels run, and why a library's fast path does not."""
        explanation = self.make(function, *arguments)
        text: str = self.api.od_explanation_text(explanation).decode()
        self.api.od_explanation_destroy(explanation)
        return text

    def explain(self, name: str, arguments: Sequence[Argument]) -> str:
        operator = self.make("od_operator_find", name.encode())
        values = (Value * len(arguments))(*map(box, arguments))
        return self.routes("od_call_explain", operator, None, values, len(arguments), None, 1)

    def operator(self, name: str, arguments: Sequence[Argument]) -> Callable[[], Tensor]:
        """A function that queues the call, and gives its new result."""
        operator = self.make("od_operator_find", name.encode())
        count = len(arguments)
        values = (Value * count)(*map(box, arguments))
        if name != "cast":
            print(self.explain(name, arguments), flush=True)

        def run(_kept_alive: object = arguments) -> Tensor:
            result = (c_void_p * 1)()
            self.call("od_call", operator, None, values, count, result, 1)
            return Tensor(self, c_void_p(result[0]))

        return run

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return self.operator("cast", [tensor, Value(DTYPE, 0, Payload(integer=DTYPES[dtype]))])()

    def upload(self, array: NDArray[Any], dtype: str | None = None) -> Tensor:
        tensor = Tensor(self, self.tensor(array))
        return tensor if dtype is None else self.cast(tensor, dtype)

    def download(self, tensor: Tensor, shape: tuple[int, ...]) -> NDArray[np.float32]:
        array = np.empty(shape, np.float32)
        self.read_into(array, self.cast(tensor, "f32"))
        return array

    def read_into(self, array: NDArray[Any], tensor: Tensor) -> None:
        self.call(
            "od_tensor_read", tensor.handle, c_void_p(array.ctypes.data), c_uint64(array.nbytes)
        )

    def open_model(self, file: Path) -> c_void_p:
        """It is never closed."""
        options = PlanOptions(ctypes.sizeof(PlanOptions), 0, FALLBACK_ERROR, 0, self.device)
        return self.make("od_model_open", bytes(file), ctypes.byref(options))

    def decoder(self, file: Path, steps: Sequence[NDArray[Any]]) -> Callable[[], Tensor]:
        """A function that queues the next step, from ids on the host, and gives its logits."""
        options = DecoderOptions(ctypes.sizeof(DecoderOptions), sum(ids.size for ids in steps))
        model = self.open_model(file)
        decoder = self.make("od_decoder_create", model, ctypes.byref(options), None, None, 0)
        host = Library(self.root, "reference")
        remaining = iter([host.tensor(ids) for ids in steps])
        return lambda: Tensor(self, self.make("od_decoder_step", decoder, next(remaining)))

    def model(self, workload: Workload) -> Callable[[], Tensor]:
        """A function that queues a run of a model with one output."""
        model = self.open_model(workload.model)
        count = len(workload.inputs)
        names = (c_char_p * count)(*(name.encode() for name in workload.inputs))
        inputs = (c_void_p * count)(*map(self.tensor, workload.inputs.values()))
        plan = self.make("od_model_prepare", model, names, inputs, count)
        print(self.routes("od_plan_explain", plan), flush=True)
        self.api.od_plan_release(plan)

        def run() -> Tensor:
            output = (c_void_p * 1)()
            self.call("od_model_run", model, names, inputs, count, output, 1)
            return Tensor(self, c_void_p(output[0]))

        return run
