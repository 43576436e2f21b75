"""Pooling. The gradients of means are with the other separable maps, in resampling.py."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, per_axis, require


def _batched(x: Tensor, rank: int) -> Tensor:
    return x if x.dim() == rank + 2 else x[None]


def _window(rank: int, window: list[int], strides: list[int], pads: list[int]) -> list[list[int]]:
    require(all(2 * pad <= max(window) for pad in pads), "the padding is over half the window")
    return [per_axis(window, rank), per_axis(strides or window, rank), per_axis(pads, rank) * 2]


def max_pool(
    rank: int,
    x: Tensor,
    window: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    attributes = (*_window(rank, window, strides, pads), per_axis(dilations, rank), ceil_mode)
    values, indices = (
        pool(_batched(x, rank), *attributes) for pool in (od.max_pool, od.argmax_pool)
    )
    return (values, indices) if x.dim() == rank + 2 else (values[0], indices[0])


def max_pool_backward(rank: int, grad: Tensor, x: Tensor, *rest: Any) -> Tensor:
    indices = rest[-1].flatten(-rank)
    zeros = x.new_zeros(()).expand((*indices.shape[:-1], x.shape[-rank:].numel()))
    return od.scatter(zeros, indices, grad.flatten(-rank), -1, "add").view(x.shape)


def avg_pool(
    rank: int,
    x: Tensor,
    window: list[int],
    strides: list[int],
    pads: list[int],
    ceil_mode: bool,
    counts_pads: bool,
    divisor: int | None,
) -> Tensor:
    require(divisor is None, "opdock's avg_pool takes no divisor")
    attributes = (*_window(rank, window, strides, pads), None, ceil_mode, counts_pads)
    means = od.avg_pool(_batched(x, rank), *attributes)
    return means if x.dim() == rank + 2 else means[0]


def adaptive_max_pool(rank: int, x: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor]:
    require(0 not in sizes, "the result is empty")
    # The places that each window holds, with the last one repeated to fill the longest window.
    places = torch.zeros((1, 1), dtype=torch.int64, device="cpu")
    for extent, size in zip(x.shape[-rank:], sizes, strict=True):
        bins = torch.arange(size, device="cpu")[:, None]
        firsts, lasts = bins * extent // size, ((bins + 1) * extent - 1) // size
        steps = torch.arange(int((lasts - firsts).max()) + 1, device="cpu")
        along = torch.minimum(firsts + steps, lasts)
        places = (places[:, None, :, None] * extent + along[:, None]).flatten(2).flatten(0, 1)
    places = places.to(x.device)
    values, choices = od.take(x.flatten(-rank), places, -1).max(-1, keepdim=True)
    indices = places.expand((*choices.shape[:-1], -1)).gather(-1, choices)
    shape = (*x.shape[:-rank], *sizes)
    return values.view(shape), indices.view(shape)


_BY_NAME: dict[str, Callable[..., Any]] = {
    "max_pool{}d_with_indices": max_pool,
    "max_pool{}d_with_indices_backward": max_pool_backward,
    "adaptive_max_pool{}d": adaptive_max_pool,
    "adaptive_max_pool{}d_backward": max_pool_backward,
    "avg_pool{}d": avg_pool,
}
for _name, _lowering in _BY_NAME.items():
    for _rank in (2, 3):
        lowers(getattr(aten, _name.format(_rank)).default)(functools.partial(_lowering, _rank))
