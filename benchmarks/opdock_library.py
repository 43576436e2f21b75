"""Enough of opdock's C API, through ctypes, to run a model in this process."""

import ctypes
from ctypes import byref, c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FALLBACK_ERROR = 3
DTYPE_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


class PlanOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("threads", c_uint32),
        ("fallback", c_uint32),
        ("flags", c_uint32),
        ("device", c_void_p),
    )


class Library:
    def __init__(self, build: Path, device: str = "cpu") -> None:
        # Symbols are also looked up in what it links, which is the core.
        self.api = ctypes.CDLL(str(min((build.resolve() / "lib").glob("libopdock-onnx.so*"))))
        self.api.od_status_message.restype = c_char_p
        self.api.od_version.restype = c_char_p
        self.version: str = self.api.od_version().decode()
        self.api.od_set_threads(1)
        self.device = self.make("od_device_open", device.encode())

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self.api, name)
        function.restype = c_void_p
        if status := c_void_p(function(*arguments)):
            message = self.api.od_status_message(status).decode()
            self.api.od_status_free(status)
            raise RuntimeError(message)

    def make(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def tensor(self, array: NDArray[Any]) -> c_void_p:
        array = np.require(array, requirements="C")
        dtype = DTYPE_CODES[array.dtype.kind] << 16 | 8 * array.itemsize
        shape = (c_int64 * array.ndim)(*array.shape)
        content = (array.ctypes.data_as(c_void_p), c_uint64(array.nbytes))
        return self.make("od_tensor_from_bytes", self.device, dtype, array.ndim, shape, *content)
