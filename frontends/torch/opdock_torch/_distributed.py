"""`torch.distributed` for opdock's devices: each collective goes through the host to gloo.

The collectives are operators of PyTorch's dispatcher. Their kernels here call the same operator on
CPU tensors, so any process group that serves the CPU serves these devices too.
"""

import threading
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any, ClassVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_map_only

from opdock_torch import _forms
from opdock_torch._forms import Op
from opdock_torch._library import KEY, hidden_from_dynamo, native

_kernels = torch.library.Library("c10d", "IMPL")

# These end only when the peer has made its own call, which it may make after one that waits for us.
_POINT_TO_POINT = ("c10d::send", "c10d::recv_", "c10d::recv_any_source_")


class _Staging:
    """The CPU tensors that stand for those of one call."""

    def __init__(self) -> None:
        self._originals: dict[int, Tensor] = {}
        self._written: list[tuple[Tensor, Tensor]] = []

    def add(self, tensor: Tensor, may_be_written: bool) -> Tensor:
        if tensor.is_cpu:
            return tensor
        if native.is_host(tensor.device.index) and tensor.numel() > 0:
            storage = tensor.untyped_storage()
            shared = torch._C._construct_storage_from_data_pointer(
                storage.data_ptr(), torch.device("cpu"), storage.nbytes()
            )
            staged = torch.empty(0, dtype=tensor.dtype, device="cpu")
            staged.set_(shared, tensor.storage_offset(), tensor.shape, tensor.stride())
            if may_be_written:
                native.note_write(tensor)
        else:
            staged = tensor.cpu()
            if may_be_written:
                self._written.append((tensor, staged))
        self._originals[id(staged)] = tensor
        return staged

    def original_of(self, staged: Tensor) -> Tensor:
        return self._originals.get(id(staged), staged)

    def copy_back(self) -> None:
        with torch._C._AutoDispatchBelowADInplaceOrView():
            for tensor, staged in self._written:
                tensor.copy_(staged)


class _Transfer(dist.Work):  # type: ignore[misc]
    """A send or a receive. Like gloo's own, it is completed by `wait`."""

    # PyTorch keeps only the C++ half of this object alive.
    _pending: ClassVar[set["_Transfer"]] = set()

    def __init__(self, work: dist.Work, staging: _Staging) -> None:
        super().__init__()
        self._work = work
        self._staging: _Staging | None = staging
        self._pending.add(self)

    def wait(self, timeout: timedelta = timedelta()) -> bool:
        self._pending.discard(self)
        # gloo would wait for a second message.
        if self._staging is not None:
            self._work.wait(timeout)
            self._staging.copy_back()
            self._staging = None
        return True

    def is_completed(self) -> bool:
        return self._staging is None

    def _source_rank(self) -> int:
        return int(self._work._source_rank())


# Collectives that have ended, but that a thread of gloo may still hold. That thread must not be
# their last owner: csrc/worker_threads.cpp says why.
_shared_works: list[torch.ScriptObject] = []
_shared_works_lock = threading.Lock()


def _wait_for_collective(work: torch.ScriptObject) -> None:
    try:
        dist.Work.unbox(work).wait()
    finally:
        with _shared_works_lock:
            _shared_works[:] = filter(native.is_work_shared, [*_shared_works, work])


def _completed_work(result: Any) -> Any:
    future: Any = torch.futures.Future()
    future.set_result(result)
    return torch._C._distributed_c10d._create_work_from_future(future)


def _kernel_for(op: Op) -> Callable[..., Any]:
    name = op._schema.name
    may_be_written = [
        name != "c10d::send" and not each.name.startswith("input") for each in op._schema.arguments
    ]

    @hidden_from_dynamo
    def kernel(*args: Any) -> Any:
        staging = _Staging()
        with torch._C._AutoDispatchBelowADInplaceOrView():
            staged = [
                tree_map_only(Tensor, lambda x, flag=flag: staging.add(x, flag), each)
                for each, flag in zip(args, may_be_written, strict=False)
            ]
            results = op(*staged)
        if results is None:
            return None
        *tensors, work = results if isinstance(results, tuple) else (results,)
        tensors = tree_map_only(Tensor, staging.original_of, tensors)
        if name in _POINT_TO_POINT:
            return _Transfer(dist.Work.unbox(work), staging).boxed()
        _wait_for_collective(work)
        staging.copy_back()
        done = _completed_work(args[0]).boxed()
        return (*tensors, done) if tensors else done

    return kernel


def register() -> None:
    if not dist.is_available() or not dist.is_gloo_available():
        return
    dist.Backend.backend_capability["gloo"].append("opdock")
    dist.Backend.default_device_backend_map["opdock"] = "gloo"
    with warnings.catch_warnings():
        # PyTorch's own kernels hand the tensors to gloo, which refuses them.
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in torch._C._dispatch_get_registrations_for_dispatch_key(KEY):
            if name.startswith("c10d::"):
                op = _forms.find(*name.split("."))
                _kernels.impl(op, _kernel_for(op), KEY, allow_override=True)
