"""Reductions and scans."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require, widened

Axes = int | list[int] | None


def _accumulated(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    return x.to(dtype or (x.dtype if x.is_floating_point() else torch.int64))


def _along(compute: Callable[..., Tensor], x: Tensor, axis: int, *args: Any) -> Tensor:
    """PyTorch treats a tensor without axes as a vector of one element."""
    return compute(x, axis, *args) if x.dim() else compute(x.view(1), axis, *args).view(())


def _position(find: Callable[..., Tensor], x: Tensor, axis: int | None, keeps: bool) -> Tensor:
    if axis is not None:
        return _along(find, x, axis, keeps)
    return find(x.reshape(-1), 0).view([1] * x.dim() if keeps else [])


@lowers(aten.argmax.default)
def argmax(x: Tensor, axis: int | None, keeps: bool) -> Tensor:
    return _position(od.argmax, x, axis, keeps)


@lowers(aten.argmin.default)
def argmin(x: Tensor, axis: int | None, keeps: bool) -> Tensor:
    return _position(od.argmin, x, axis, keeps)


@lowers(aten.max.default)
def largest(x: Tensor) -> Tensor:
    return od.max(x)


@lowers(aten.min.default)
def smallest(x: Tensor) -> Tensor:
    return od.min(x)


@lowers(aten.max.dim)
def largest_along(x: Tensor, axis: int, keeps: bool) -> tuple[Tensor, Tensor]:
    return x.amax(axis, keeps), argmax(x, axis, keeps)


@lowers(aten.min.dim)
def smallest_along(x: Tensor, axis: int, keeps: bool) -> tuple[Tensor, Tensor]:
    return x.amin(axis, keeps), argmin(x, axis, keeps)


@lowers(aten.any.default, aten.any.dim, aten.any.dims)
def any_true(x: Tensor, axes: Axes = None, keeps: bool = False) -> Tensor:
    found = x.bool()
    if axes != []:
        axes = [] if axes is None else axes
        found = found.amax(axes, keeps) if x.numel() else found.sum(axes, keeps) > 0
    return found.to(torch.uint8) if x.dtype == torch.uint8 else found


@lowers(aten.all.default, aten.all.dim, aten.all.dims)
def all_true(x: Tensor, axes: Axes = None, keeps: bool = False) -> Tensor:
    holds = any_true(x.logical_not(), axes, keeps).logical_not()
    return holds.to(torch.uint8) if x.dtype == torch.uint8 else holds


@lowers(aten.prod.default, aten.prod.dim_int)
def product(
    x: Tensor, axis: int | None = None, keeps: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    x = _accumulated(x, dtype)
    return od.prod(x, [] if axis is None or x.dim() == 0 else [axis], keeps).to(x.dtype)


@lowers(aten.cumsum.default)
def cumsum(x: Tensor, axis: int, *, dtype: torch.dtype | None = None) -> Tensor:
    x = _accumulated(x, dtype)
    return _along(od.cumsum, x, axis).to(x.dtype)


@lowers(aten.cumprod.default)
def cumprod(x: Tensor, axis: int, *, dtype: torch.dtype | None = None) -> Tensor:
    x = _accumulated(x, dtype)
    return _along(od.cumprod, x, axis).to(x.dtype)


@lowers(aten.var_mean.correction)
def variance_and_mean(
    x: Tensor, axes: list[int] | None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    require(x.is_floating_point(), "it has no floats")
    wide = widened(x)
    mean = wide.mean(axes, keepdim=True)
    squares = (wide - mean).square_().sum(axes, keepdim=keepdim)
    count = math.prod(x.size(axis) for axis in axes) if axes and x.dim() else x.numel()
    variance = squares / max(0, count - (1 if correction is None else correction))
    return variance.to(x.dtype), mean.view(variance.shape).to(x.dtype)


@lowers(aten.var.correction)
def variance(x: Tensor, axes: list[int] | None, **options: Any) -> Tensor:
    return variance_and_mean(x, axes, **options)[0]


def _scan(x: Tensor, axis: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """An inclusive scan in a logarithmic number of steps, each of which doubles the reach."""
    size, reach = x.size(axis), 1
    while reach < size:
        earlier, later = x.narrow(axis, 0, size - reach), x.narrow(axis, reach, size - reach)
        x = torch.cat([x.narrow(axis, 0, reach), combine(earlier, later)], axis)
        reach *= 2
    return x


def _running_extreme(
    x: Tensor, values: Tensor, indices: Tensor, axis: int, pick: Callable[..., Tensor]
) -> None:
    lanes = x.movedim(axis, -1)
    best = _scan(lanes, -1, pick)
    # PyTorch gives the last place of the extreme, or of a NaN.
    places = torch.arange(x.size(axis), device=x.device) * ((lanes == best) | lanes.isnan())
    values.movedim(axis, -1).copy_(best)
    indices.movedim(axis, -1).copy_(_scan(places, -1, torch.maximum))


@lowers(aten._cummax_helper.default)
def cummax(x: Tensor, values: Tensor, indices: Tensor, axis: int) -> None:
    _running_extreme(x, values, indices, axis, torch.maximum)


@lowers(aten._cummin_helper.default)
def cummin(x: Tensor, values: Tensor, indices: Tensor, axis: int) -> None:
    _running_extreme(x, values, indices, axis, torch.minimum)


@lowers(aten._logcumsumexp.default)
def logcumsumexp(x: Tensor, axis: int) -> Tensor:
    require(x.is_floating_point(), "it has no floats")
    # In f64, as on the CPU: the gradient subtracts these sums from each other.
    return _along(_scan, x.double(), axis, torch.logaddexp).to(x.dtype)
