"""The table that lowerings enter, and what all of them use."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from opdock_torch._forms import Op

_Lowering = TypeVar("_Lowering", bound=Callable[..., Any])

aten = torch.ops.aten

LOWERINGS: dict[Op, Callable[..., Any]] = {}
# Operators for which PyTorch has a kernel for all devices, which would else come first.
OVERRIDDEN: list[Op] = []


class Declined(Exception):
    """Leaves a call to the CPU. The message is the reason that `explain` shows."""


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def lowers(*ops: Op, overrides: bool = False) -> Callable[[_Lowering], _Lowering]:
    def enter(lowering: _Lowering) -> _Lowering:
        LOWERINGS.update(dict.fromkeys(ops, lowering))
        OVERRIDDEN.extend(ops if overrides else ())
        return lowering

    return enter


def widened(x: Tensor) -> Tensor:
    """Halves as f32, for several steps that PyTorch rounds only once."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def per_axis(values: Sequence[int], count: int) -> list[int]:
    """PyTorch lets one value stand for all spatial axes."""
    require(len(values) in (1, count), "a list has the wrong length")
    return list(values) * (count // len(values))
