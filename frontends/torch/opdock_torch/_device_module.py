"""`torch.opdock`: what PyTorch looks for in the module of a device type, as in `torch.cuda`."""

import contextlib
from typing import Any

import torch

from opdock_torch._library import native

DeviceLike = Any

Stream = torch.Stream
Event = torch.Event
synchronize = torch.accelerator.synchronize
current_device = torch.accelerator.current_device_index
current_stream = torch.accelerator.current_stream
set_device = torch.accelerator.set_device_index
set_stream = torch.accelerator.set_stream
empty_cache = torch.accelerator.empty_cache
memory_stats = torch.accelerator.memory_stats
memory_allocated = torch.accelerator.memory_allocated
memory_reserved = torch.accelerator.memory_reserved
max_memory_allocated = torch.accelerator.max_memory_allocated
reset_peak_memory_stats = torch.accelerator.reset_peak_memory_stats


def _index_of(device: DeviceLike) -> int:
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    return int(current_device() if index is None or index < 0 else index)


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def device_count() -> int:
    """Of the devices that have an index. The default device takes index 0 if no other has."""
    return max(1, int(native.open_count()))


def get_device_name(device: DeviceLike = None) -> str:
    """opdock's name for it, such as "npu:1"."""
    return str(native.device_name(_index_of(device)))


def device(device: DeviceLike) -> Any:
    """A context in which that device is the current one."""
    return torch.accelerator.device_index(_index_of(device))


def stream(stream: torch.Stream | None) -> Any:
    """A context in which that stream is the current one."""
    return contextlib.nullcontext() if stream is None else stream


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def default_generator(device: DeviceLike = None) -> torch.Generator:
    return native.default_generator(torch.device("opdock", _index_of(device)))


def manual_seed(seed: int) -> None:
    default_generator().manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    # Also for the devices that are opened later.
    for index in range(native.max_devices()):
        default_generator(index).manual_seed(seed)


def get_rng_state(device: DeviceLike = None) -> torch.Tensor:
    return default_generator(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = None) -> None:
    default_generator(device).set_state(new_state)


def _is_in_bad_fork() -> bool:
    """`torch.manual_seed` asks this. Seeding touches no device, so it is safe after a fork."""
    return False
