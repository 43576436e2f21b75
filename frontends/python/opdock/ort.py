"""opdock's devices as an execution provider of the stock `onnxruntime` package.

session = onnxruntime.InferenceSession("model.onnx", opdock.ort.session_options("npu,cpu"))
"""

import threading
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from opdock._core import Device
from opdock._typing import DeviceLike

PROVIDER = "OpdockExecutionProvider"

_FALLBACKS = ("allow", "warn", "error")
_registering = threading.Lock()


def library_path() -> str:
    """The provider's library, for `register_execution_provider_library` in any language."""
    path = Path(__file__).absolute().with_name("lib") / "libopdock-ort.so"
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing, since opdock was built without ONNX Runtime's headers; build it "
            "again with ONNXRUNTIME_ROOT set to an unpacked release, 1.24 or later"
        )
    return str(path)


def ep_device(device: DeviceLike = None) -> onnxruntime.OrtEpDevice:
    """The device's entry in `onnxruntime.get_ep_devices()`. It is added if it is not there."""
    name = Device(device).name

    def listed() -> list[onnxruntime.OrtEpDevice]:
        ours = (each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER)
        return [each for each in ours if each.ep_metadata["device"] == name]

    with _registering:
        if not listed():
            onnxruntime.register_execution_provider_library(f"opdock:{name}", library_path())
        return listed()[0]


def session_options(
    device: DeviceLike = None,
    options: onnxruntime.SessionOptions | None = None,
    *,
    fallback: Literal["allow", "warn", "error"] | None = None,
) -> onnxruntime.SessionOptions:
    """Adds the device to `options`, or to new ones, and gives them.

    opdock takes as many threads as their `intra_op_num_threads` is now. `fallback` is the policy
    for an operator that the device leaves to opdock's host.
    """
    # The provider would refuse it too, but a session then goes on without the provider.
    if fallback is not None and fallback not in _FALLBACKS:
        raise ValueError(f"fallback is one of {_FALLBACKS}, not {fallback!r}")
    if options is None:
        options = onnxruntime.SessionOptions()
    settings = {"threads": str(max(options.intra_op_num_threads, 0))}
    if fallback is not None:
        settings["fallback"] = fallback
    options.add_provider_for_devices([ep_device(device)], settings)
    return options


def ort_value(array: NDArray[Any], device: DeviceLike = None) -> onnxruntime.OrtValue:
    """A copy of the array in the device's memory, for I/O binding."""
    entry = ep_device(device)
    allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
    source = np.asarray(array, order="C")
    memory = entry.memory_info(onnxruntime.OrtDeviceMemoryType.DEFAULT)
    if memory is None:
        # NumPy's own memory lacks the alignment that an update in place needs.
        value = allocate(array.shape, array.dtype)
        value.update_inplace(source)
        return value
    kind = "gpu" if entry.ep_metadata["class"] == "gpu" else "npu"
    value = allocate(array.shape, array.dtype, kind, memory.device_id, memory.device_vendor_id)
    onnxruntime.copy_tensors([onnxruntime.OrtValue.ortvalue_from_numpy(source)], [value])
    return value
