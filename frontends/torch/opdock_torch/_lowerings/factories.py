"""Operators that fill a tensor, or change what it refers to."""

from typing import Any

import torch
from torch import Tensor

from opdock_torch._forms import Op
from opdock_torch._library import native
from opdock_torch._lowerings.table import aten, lowers, require


@lowers(aten.arange.start_step)
def arange(
    start: float, end: float, step: float, *, dtype: torch.dtype, device: torch.device
) -> Tensor:
    count = len(torch.arange(start, end, step, dtype=dtype, device="meta"))
    are_whole = all(float(each).is_integer() for each in (start, step))
    require(are_whole or dtype.is_floating_point, "it has fractions for integers")
    if are_whole and abs(start) + abs(step) * count < 2**63:
        values = native.iota(count, torch.int64, device)
        return (values if (start, step) == (0, 1) else values * int(step) + int(start)).to(dtype)
    # PyTorch computes the fractions in f64. They depend on no tensor, so they are constants.
    return torch.arange(start, end, step, dtype=dtype, device="cpu").to(device)


def _lower_spacing(op: Op) -> None:
    # PyTorch's decompositions round otherwise than its kernels, and compute integers in f32. The
    # values depend on no tensor, so they are constants.
    @lowers(op)
    def spaced(*args: float, dtype: torch.dtype, device: torch.device) -> Tensor:
        return op(*args, dtype=dtype, device="cpu").to(device)


_lower_spacing(aten.linspace.default)
_lower_spacing(aten.logspace.default)


@lowers(aten.fill_.Scalar, aten.fill_.Tensor, aten.zero_.default)
def fill(x: Tensor, value: Any = 0) -> Tensor:
    if not isinstance(value, Tensor):
        value = torch.full((), value, dtype=x.dtype, device="cpu")
    require(value.dim() == 0, "the value has axes")
    # It is the one write that PyTorch allows to a broadcast tensor.
    sizes = [
        size if stride else min(size, 1) for size, stride in zip(x.shape, x.stride(), strict=True)
    ]
    x.as_strided(sizes, x.stride()).copy_(value)
    return x


@lowers(aten._efficientzerotensor.default)
def zeros(shape: list[int], **options: Any) -> Tensor:
    return torch.zeros(shape, **options)


@lowers(aten.set_.default)
def drop_storage(x: Tensor) -> Tensor:
    return x.set_(x.new_empty(0))


@lowers(aten.record_stream.default)
def record_stream(x: Tensor, stream: torch.Stream) -> None:
    """opdock knows by itself which streams have used a tensor's memory."""
