"""opdock's C API through ctypes, with NumPy arrays as values."""

import ctypes
import json
from ctypes import POINTER, byref, c_char_p, c_double, c_int64, c_uint32, c_uint64, c_void_p

import numpy as np

KIND_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}
BOOL, INT, FLOAT, DTYPE, STRING, INTS, FLOATS, TENSOR, TENSORS = range(1, 10)
FALLBACK_ERROR = 3


class Payload(ctypes.Union):
    _fields_ = (("integer", c_int64), ("real", c_double), ("pointer", c_void_p))


class Value(ctypes.Structure):
    _fields_ = (("kind", c_uint32), ("count", c_uint32), ("payload", Payload))


class Operand(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("struct_size", "dtype", "flags", "rank")),
        ("shape", POINTER(c_int64)),
    )


class PlanOptions(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("struct_size", "threads", "fallback", "flags")),
        ("device", c_void_p),
    )


class RefusalError(Exception):
    pass


def code_of(dtype):
    dtype = np.dtype(dtype)
    return KIND_CODES[dtype.kind] << 16 | 8 * dtype.itemsize


def array_of(element, values):
    return (element * len(values))(*values)


class Tensor:
    def __init__(self, runtime, handle):
        self.runtime = runtime
        self.handle = c_void_p(handle)
        layout = runtime.api.od_tensor_describe(self.handle).contents
        kind = next(kind for kind, code in KIND_CODES.items() if code == layout.dtype >> 16)
        self.dtype = np.dtype(bool if kind == "b" else f"{kind}{(layout.dtype & 0xFFFF) // 8}")
        self.shape = tuple(layout.shape[: layout.rank]) if layout.rank else ()

    def __del__(self):
        self.runtime.api.od_tensor_release(self.handle)

    def numpy(self):
        array = np.empty(self.shape, self.dtype)
        address = c_void_p(array.ctypes.data)
        self.runtime.check("od_tensor_read", self.handle, address, c_uint64(array.nbytes))
        return array


class Runtime:
    """One device. Nothing may fall back to another."""

    def __init__(self, build_dir, device):
        self.api = ctypes.CDLL(str(build_dir / "lib" / "libopdock.so"))
        for name in ("od_status_message", "od_operator_schema"):
            getattr(self.api, name).restype = c_char_p
        self.api.od_tensor_describe.restype = POINTER(Operand)
        self.api.od_set_fallback(FALLBACK_ERROR)
        self.device = c_void_p(self.make("od_device_open", device.encode()))
        found, count = (c_void_p * 1024)(), c_uint32()
        self.check("od_operator_list", found, len(found), byref(count))
        entries = (json.loads(self.api.od_operator_schema(c_void_p(op))) for op in found if op)
        self.schemas = {entry["name"]: entry for entry in entries}

    def check(self, name, *arguments):
        function = getattr(self.api, name)
        function.restype = c_void_p
        if status := c_void_p(function(*arguments)):
            message = self.api.od_status_message(status).decode()
            self.api.od_status_free(status)
            raise RefusalError(message)

    def make(self, name, *arguments):
        handle = c_void_p()
        self.check(name, *arguments, byref(handle))
        return handle.value

    def tensor(self, array):
        if isinstance(array, Tensor):
            return array
        layout = (code_of(array.dtype), array.ndim, array_of(c_int64, array.shape))
        content = (array.tobytes(), c_uint64(array.nbytes))
        return Tensor(self, self.make("od_tensor_from_bytes", self.device, *layout, *content))

    def box(self, value, declared, kept):
        """`kept` takes whatever the result points to."""

        def pointing(kind, target, count=0):
            kept.append(target)
            return Value(kind, count, Payload(pointer=ctypes.addressof(target)))

        if value is None:
            return Value()
        if declared == "dtype":
            return Value(DTYPE, 0, Payload(integer=code_of(value)))
        if declared == "tensor" and isinstance(value, np.ndarray | np.generic | Tensor):
            kept.append(self.tensor(value))
            return Value(TENSOR, 0, Payload(pointer=kept[-1].handle))
        if declared == "tensors":
            kept.append([self.tensor(part) for part in value])
            return pointing(TENSORS, array_of(c_void_p, [t.handle for t in kept[-1]]), len(value))
        if declared in ("ints", "axes"):
            return pointing(INTS, array_of(c_int64, value), len(value))
        if declared == "floats":
            return pointing(FLOATS, array_of(c_double, value), len(value))
        if isinstance(value, str):
            return pointing(STRING, ctypes.create_string_buffer(value.encode()))
        if isinstance(value, float):
            return Value(FLOAT, 0, Payload(real=value))
        return Value(BOOL if isinstance(value, bool) else INT, 0, Payload(integer=value))

    def call(self, name, *given, **named):
        """Gives a list of tensors."""
        op = c_void_p(self.make("od_operator_find", name.encode()))
        declared = self.schemas[name]["args"]
        values = [*given, *(named.pop(arg["name"], None) for arg in declared[len(given) :])]
        assert not named, f"{name} has no arguments {list(named)}"
        kept = []
        boxed = [self.box(v, arg["type"], kept) for v, arg in zip(values, declared, strict=True)]
        results = (c_void_p * self.api.od_operator_output_count(op))()
        arguments = (array_of(Value, boxed), len(boxed), results, len(results))
        self.check("od_call", op, self.device, *arguments)
        return [Tensor(self, handle) for handle in results]

    def run_planned(self, function, arrays):
        """Records `function`, from tensors to tensors, and runs its plan on the arrays."""
        recorder = c_void_p(self.make("od_recorder_create"))
        plan = None
        try:
            layouts = [(code_of(a.dtype), a.ndim, array_of(c_int64, a.shape)) for a in arrays]
            handles = [self.make("od_recorder_input", recorder, b"x", *each) for each in layouts]
            recorded = function([Tensor(self, handle) for handle in handles])
            outputs = array_of(c_void_p, [tensor.handle for tensor in recorded])
            options = PlanOptions(ctypes.sizeof(PlanOptions), device=self.device)
            plan = self.make("od_plan_create", recorder, outputs, len(outputs), byref(options))
            tensors = [self.tensor(array) for array in arrays]
            inputs = array_of(c_void_p, [tensor.handle for tensor in tensors])
            results = (c_void_p * len(outputs))()
            self.check("od_plan_run", c_void_p(plan), inputs, len(inputs), results, len(results))
            return [Tensor(self, handle) for handle in results]
        finally:
            self.api.od_plan_release(c_void_p(plan))
            self.api.od_recorder_destroy(recorder)
