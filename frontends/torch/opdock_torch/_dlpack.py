"""DLPack for tensors on opdock's devices.

PyTorch would show other libraries `data_ptr`, which on most devices only stands for the memory, and
it has no hook to change that. So its functions are replaced by ones that serve opdock's devices,
and pass every other call on. The Python package speaks the protocol.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import opdock
import torch
from torch import Tensor
from torch.utils import dlpack

from opdock_torch._library import native

_HOST = (1, 0)
# DLPack's type for a device that it has no name for. PyTorch would take its id for an index.
_EXTENSION_DEVICE = 12

# A capsule borrows its name, so these must stay.
_UNUSED, _USED = b"dltensor_versioned", b"used_dltensor_versioned"
# By the name of a capsule, how far into its struct the DLDevice lies.
_DEVICE_OFFSETS = {b"dltensor": 8, _UNUSED: 40}


def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_capsule = _python_function(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)
_address_in = _python_function(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)
_has_name = _python_function("PyCapsule_IsValid", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_rename = _python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


def _is_ours(x: Any) -> bool:
    return isinstance(x, Tensor) and x.device.type == "opdock"


def _holder_of(device: torch.device) -> opdock.Device:
    """The device whose memory holds the tensors, which for a group is its first member."""
    index = torch.accelerator.current_device_index() if device.index is None else device.index
    return opdock.Device(native.device_name(index)).members[0]


def _stream_of(holder: opdock.Device) -> int | None:
    return None if holder.dlpack == _HOST else opdock.Stream.current(holder).native


def _place_of(x: Tensor) -> tuple[int, int]:
    holder = _holder_of(x.device)
    if holder.dlpack is None:
        raise BufferError(
            f"{holder}: its plugin lacks the interop extension, so its memory cannot be shared; "
            "use tensor.cpu()"
        )
    return holder.dlpack


def _check_plain(x: Tensor) -> None:
    if x.requires_grad:
        raise BufferError("a tensor that requires a gradient cannot be shared; use tensor.detach()")
    if x.is_neg():
        raise BufferError("DLPack cannot say that a tensor is negated; use tensor.resolve_neg()")


def _export(x: Tensor, *, read_only: bool = False, **request: Any) -> Any:
    """As `Tensor.__dlpack__`."""
    _check_plain(x)
    if read_only:
        raise BufferError("a tensor on an opdock device cannot be shared as read-only; copy it")
    holder = _holder_of(x.device)
    moves_to_host = request.get("dl_device") == _HOST and holder.dlpack != _HOST
    if moves_to_host and request.get("copy") is not False:
        return x.cpu().__dlpack__(max_version=request.get("max_version"))
    _place_of(x)
    try:
        address = native.export_tensor(x, _stream_of(holder) or 0)
    except RuntimeError as error:
        raise BufferError(f"{error}; use tensor.cpu()") from None
    shared = opdock._core.from_capsule(_new_capsule(address, _UNUSED, None), holder, False)
    # As in PyTorch, a consumer that names no stream is taken to use the current one.
    request.setdefault("stream", _stream_of(holder))
    return shared.__dlpack__(**request)


def _import(x: Any, device: torch.device, copy: bool | None) -> Tensor:
    holder = _holder_of(device)
    shared = opdock.from_dlpack(x, device=holder, copy=copy)
    capsule = shared.__dlpack__(stream=_stream_of(holder), max_version=(1, 0))
    address = _address_in(capsule, _UNUSED)
    _rename(capsule, _USED)
    return native.import_tensor(address, device)


def _place_of_producer(x: Any) -> Any:
    """DLPack's type and id, or None if `x` is not of DLPack."""
    for name, offset in _DEVICE_OFFSETS.items():
        if _has_name(x, name):
            return tuple((ctypes.c_int32 * 2).from_address(_address_in(x, name) + offset))
    return x.__dlpack_device__() if hasattr(x, "__dlpack_device__") else None


def _home_of(x: Any, target: torch.device | None) -> torch.device | None:
    """The opdock device that is to share the memory of `x`, if any."""
    if _is_ours(x):
        return x.device
    if (place := _place_of_producer(x)) is None:
        return None
    if target is not None and target.type == "opdock" and _holder_of(target).dlpack == place:
        return target
    if place[0] != _EXTENSION_DEVICE:
        return None
    return torch.device("opdock", native.open_device(opdock.Device.from_dlpack(*place).name))


def _with_imports(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(original)
    def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
        target = None if device is None else torch.device(device)
        home = _home_of(ext_tensor, target)
        if home is None:
            return original(ext_tensor, device=device, copy=copy)
        if _is_ours(ext_tensor):
            _check_plain(ext_tensor)
            at_home = ext_tensor.clone() if copy else ext_tensor.detach()
        else:
            at_home = _import(ext_tensor, home, copy)
        result = at_home if target is None else at_home.to(target)
        if copy is False and result is not at_home:
            raise BufferError(f"moving from {home} to {target} takes a copy; allow one")
        return result

    return from_dlpack


def _with_exports(original: Callable[..., Any]) -> Callable[..., Any]:
    def to_dlpack(tensor: Tensor, **request: Any) -> Any:
        """Gives a capsule of DLPack's that shares the tensor's memory."""
        return (
            _export(tensor.detach(), **request) if _is_ours(tensor) else original(tensor, **request)
        )

    return to_dlpack


def _method_for(ours: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(self: Tensor, **options: Any) -> Any:
        # The original asks a subclass or a mode, which then calls this again.
        is_plain = _is_ours(self) and not torch.overrides.has_torch_function_unary(self)
        return (ours if is_plain else original)(self, **options)

    return method


def register() -> None:
    Tensor.__dlpack__ = _method_for(_export, Tensor.__dlpack__)
    Tensor.__dlpack_device__ = _method_for(_place_of, Tensor.__dlpack_device__)
    torch.from_dlpack = dlpack.from_dlpack = _with_imports(dlpack.from_dlpack)
    torch.to_dlpack = dlpack.to_dlpack = _with_exports(dlpack.to_dlpack)
