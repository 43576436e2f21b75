"""Notices changes to the tensors that a plan holds as constants.

PyTorch counts most writes in a tensor's version. It leaves out those of fused optimizers, those of
batch norms to their statistics, and those through `.data`. Only the storages of opdock's devices
count them all.
"""

import functools
import weakref
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.optim.optimizer import register_optimizer_step_post_hook

from opdock_torch._library import native

# For each frozen storage, how often an optimizer has updated it. Raising the version instead would
# make autograd refuse programs that it otherwise runs.
_steps: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()


def _count_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None and torch._C._has_storage(parameter):
                storage = parameter.untyped_storage()
                if storage in _steps:
                    _steps[storage] += 1


@functools.cache
def _watch_optimizers() -> None:
    register_optimizer_step_post_hook(torch.compiler.disable(_count_step))


def _stamp_of(x: Tensor) -> tuple[int, int | None, int | None]:
    return x.data_ptr(), None if x.is_inference() else x._version, _steps.get(x.untyped_storage())


def _bytes_of(vectors: list[Tensor]) -> Tensor:
    """All in one tensor, so that comparing them waits for the device only once."""
    return torch.cat([each.contiguous().view(torch.uint8) for each in vectors])


def _write_counts(tensors: list[Tensor]) -> list[int]:
    return list(native.write_counts(tensors)) if tensors else []


def can_freeze(x: Tensor) -> bool:
    """An inference tensor has no version, and nothing counts the writes of another library."""
    return not x.is_inference() and not native.is_shared(x)


class FrozenTensors:
    """The state of a plan's constants at the time when it was prepared."""

    def __init__(self, tensors: dict[Node, Tensor]) -> None:
        # While they live, no other tensor can get an address that a stamp holds.
        self._storages = [x.untyped_storage() for x in tensors.values()]
        for storage in self._storages:
            _watch_optimizers()
            _steps.setdefault(storage, 0)
        self._stamps = {node: _stamp_of(x) for node, x in tensors.items()}
        self._writes = _write_counts(list(tensors.values()))
        # Any buffer with one axis may hold statistics, so its elements are compared.
        self._buffers = [
            node
            for node, x in tensors.items()
            if x.dim() == 1 and x.numel() > 0 and not isinstance(x, torch.nn.Parameter)
        ]
        self._bytes = _bytes_of([tensors[n] for n in self._buffers]) if self._buffers else None

    def are_unchanged(self, values: dict[Node, Any]) -> bool:
        if any(_stamp_of(values[node]) != stamp for node, stamp in self._stamps.items()):
            return False
        if _write_counts([values[node] for node in self._stamps]) != self._writes:
            return False
        return self._bytes is None or self._bytes.equal(
            _bytes_of([values[node] for node in self._buffers])
        )
