"""An application that loads opdock through ctypes: application.py LIBRARY STEP[=ARGUMENT]..."""

import ctypes
import functools
import os
import sys
from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "tools" / "demo"
F32 = 2 << 16 | 32
# Enough images that the cpu backend shares them among its threads.
REPEATS = 50


@functools.cache
def library(name="libopdock.so"):
    return ctypes.CDLL(str(Path(sys.argv[1]).with_name(name)))


def call(function, *args, within="libopdock.so"):
    entry = getattr(library(within), function)
    entry.restype = ctypes.c_void_p
    if status := entry(*args):
        library().od_status_message.restype = ctypes.c_char_p
        sys.exit(library().od_status_message(ctypes.c_void_p(status)).decode())


def handle_from(function, *args, **options):
    handle = ctypes.c_void_p()
    call(function, *args, ctypes.byref(handle), **options)
    return handle


class DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("numbers", ctypes.c_uint32 * 4),
        ("handle", ctypes.c_void_p),
        ("description", ctypes.c_char_p),
        ("driver_version", ctypes.c_char_p),
    )


def add_folder(folder):
    call("od_plugin_add_folder", os.fsencode(folder))


def print_driver(device):
    describe = library().od_device_describe
    describe.restype = ctypes.POINTER(DeviceInfo)
    print(describe(handle_from("od_device_open", device.encode())).contents.driver_version.decode())


def print_mapped_plugins():
    lines = Path("/proc/self/maps").read_text("utf-8").splitlines()
    print(*sorted({line[line.index("/") :] for line in lines if "/opdock-" in line[-40:]}))


def load_and_leave():
    """Loads the library by a relative path, which then stops being true."""
    os.chdir(Path(sys.argv[1]).parents[1])
    ctypes.CDLL("lib/libopdock.so")
    os.chdir("/")


def digits():
    import numpy as np

    return np.tile(np.load(DEMO / "images.npy"), (REPEATS, 1, 1, 1))


def print_accuracy(odds):
    import numpy as np

    print((odds.argmax(1) == np.tile(np.load(DEMO / "labels.npy"), REPEATS)).mean())


def run_opdock():
    import numpy as np

    images, onnx = digits(), {"within": "libopdock-onnx.so"}
    library().od_set_threads(2)
    model = handle_from("od_model_open", bytes(DEMO / "digits.onnx"), None, **onnx)
    shape, size = (ctypes.c_int64 * 4)(*images.shape), ctypes.c_uint64(images.nbytes)
    tensor = handle_from("od_tensor_from_bytes", None, F32, 4, shape, images.ctypes, size)
    names, result = (ctypes.c_char_p * 1)(b"images"), ctypes.c_void_p()
    call("od_model_run", model, names, ctypes.byref(tensor), 1, ctypes.byref(result), 1, **onnx)
    odds = np.empty((len(images), 10), np.float32)
    call("od_tensor_read", result, odds.ctypes, ctypes.c_uint64(odds.nbytes))
    print_accuracy(odds)


def run_onnxruntime():
    import onnx
    import onnxruntime

    session = onnxruntime.InferenceSession(onnx.load(DEMO / "digits.onnx").SerializeToString())
    print_accuracy(session.run(None, {"images": digits()})[0])


def run_torch():
    import torch

    torch.set_num_threads(2)
    ones = torch.ones(256, 256)
    print((ones @ ones == 256).float().mean().item())


@functools.cache
def openmp(path):
    runtime = ctypes.CDLL(path)
    runtime.omp_set_num_threads(3)
    return runtime


def run_openmp(path):
    """Prints the threads of a parallel region."""
    runtime, seen = openmp(path), []
    body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        lambda _: seen.append(runtime.omp_get_thread_num())
    )
    runtime.GOMP_parallel(body, None, 0, 0)
    print(*sorted(seen))


STEPS = {
    "add": add_folder,
    "driver": print_driver,
    "leave": load_and_leave,
    "mapped": print_mapped_plugins,
    "onnxruntime": run_onnxruntime,
    "opdock": run_opdock,
    "open": lambda device: handle_from("od_device_open", device.encode()),
    "openmp": run_openmp,
    "torch": run_torch,
}

if __name__ == "__main__":
    for step in sys.argv[2:]:
        name, *argument = step.split("=", 1)
        STEPS[name](*argument)
