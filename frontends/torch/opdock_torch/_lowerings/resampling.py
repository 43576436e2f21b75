"""Separable linear maps: interpolation, means over windows, and padding by reflection or repeats.

Each acts on one spatial axis at a time, by a sparse matrix that depends only on sizes. PyTorch's
CPU kernel gives that matrix when it is applied to the identity, so every corner case is PyTorch's.
The gradient is the same map with the matrix transposed.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, per_axis, require, widened

# An operator on [lanes, 1, 1, extent], with its other arguments. It is a key of the cache.
AxisMap = tuple[Callable[..., Tensor], tuple[Any, ...]]

# The identity matrix of a longer axis would take over 64 MiB.
_LONGEST_AXIS = 4096


@functools.lru_cache(maxsize=64)
def _taps(
    axis_map: AxisMap, extent: int, dtype: torch.dtype, is_transposed: bool
) -> tuple[Tensor, Tensor]:
    """The places that each result along an axis reads, and their weights: [taps, results]."""
    require(0 < extent <= _LONGEST_AXIS, f"an axis is empty, or longer than {_LONGEST_AXIS}")
    apply, args = axis_map
    identity = torch.eye(extent, dtype=dtype, device="cpu").view(extent, 1, 1, extent)
    matrix = apply(identity, *args).view(extent, -1)
    matrix = matrix.T if is_transposed else matrix
    is_read = matrix != 0
    places = is_read.sort(dim=0, descending=True, stable=True).indices[: is_read.sum(0).max()]
    weights = matrix.gather(0, places)
    # A spare tap reads a zero after the last element, since 0 times an infinite one is NaN.
    return places.masked_fill(weights == 0, len(matrix)), weights


def _mapped(x: Tensor, maps: list[AxisMap], source_shape: Any = None) -> Tensor:
    """Maps the last axes. With the shape that the map was applied to, it gives the gradient."""
    require(x.is_floating_point(), "it has no floats")
    result = widened(x)
    for axis, axis_map in enumerate(maps, x.dim() - len(maps)):
        extent = (x.shape if source_shape is None else source_shape)[axis]
        places, weights = _taps(axis_map, extent, result.dtype, source_shape is not None)
        padded = od.pad(result, [0] * x.dim() + [int(each == axis) for each in range(x.dim())])
        terms = od.take(padded, places.to(x.device), axis)
        weights = weights.view(*weights.shape, *[1] * (x.dim() - 1 - axis))
        result = (terms * weights.to(x.device)).sum(axis)
    return result.to(x.dtype)


def _lower_interpolation(name: str, rank: int, planar: Any) -> None:
    """`planar` is the operator of that kind for two axes."""

    def maps(sizes: list[int], options: tuple[Any, ...]) -> list[AxisMap]:
        # Any `align_corners` comes before a scale for each axis.
        flags, scales = options[:-rank], options[-rank:]
        axes = zip(sizes, scales, strict=True)
        return [(planar, ((1, size), *flags, None, scale)) for size, scale in axes]

    # The nearest element of an integer image is left to PyTorch's decomposition.
    if "nearest" not in name:

        @lowers(getattr(aten, name).default)
        def forward(x: Tensor, sizes: list[int], *options: Any) -> Tensor:
            return _mapped(x, maps(sizes, options))

    @lowers(getattr(aten, f"{name}_backward").default)
    def backward(grad: Tensor, sizes: list[int], shape: list[int], *options: Any) -> Tensor:
        return _mapped(grad, maps(sizes, options), shape)


def _lower_padding(name: str, rank: int) -> None:
    planar = getattr(aten, f"{name}2d")

    @lowers(getattr(aten, f"{name}{rank}d_backward").default)
    def backward(grad: Tensor, x: Tensor, pads: list[int]) -> Tensor:
        pairs = [pads[2 * axis : 2 * axis + 2] for axis in reversed(range(rank))]
        return _mapped(grad, [(planar, ((*pair, 0, 0),)) for pair in pairs], x.shape)


def _lower_means(rank: int) -> None:
    def adaptive_maps(sizes: Any) -> list[AxisMap]:
        return [(aten._adaptive_avg_pool2d, ((1, size),)) for size in sizes]

    @lowers(getattr(aten, f"_adaptive_avg_pool{rank}d").default)
    def adaptive(x: Tensor, sizes: list[int]) -> Tensor:
        require(x.dim() - rank in (1, 2) and len(sizes) == rank, "the ranks do not fit")
        return _mapped(x, adaptive_maps(sizes))

    @lowers(getattr(aten, f"_adaptive_avg_pool{rank}d_backward").default)
    def adaptive_backward(grad: Tensor, x: Tensor) -> Tensor:
        return _mapped(grad, adaptive_maps(grad.shape[-rank:]), x.shape)

    @lowers(getattr(aten, f"avg_pool{rank}d_backward").default)
    def backward(
        grad: Tensor,
        x: Tensor,
        window: list[int],
        strides: list[int],
        pads: list[int],
        ceil_mode: bool,
        counts_pads: bool,
        divisor: int | None,
    ) -> Tensor:
        axes = zip(
            *(per_axis(each, rank) for each in (window, strides or window, pads)), strict=True
        )
        options = (ceil_mode, counts_pads, divisor and 1)
        maps = [(aten.avg_pool2d, ((1, n), (1, step), (0, pad), *options)) for n, step, pad in axes]
        return _mapped(grad / divisor if divisor else grad, maps, x.shape)


for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    _lower_interpolation(f"upsample_{_linear}{_rank}d", _rank, aten.upsample_bilinear2d)
    for _kind in ("upsample_nearest", "_upsample_nearest_exact"):
        _lower_interpolation(f"{_kind}{_rank}d", _rank, getattr(aten, f"{_kind}2d"))
    _lower_padding("reflection_pad", _rank)
    _lower_padding("replication_pad", _rank)
for _kind in ("upsample_bicubic2d", "_upsample_bicubic2d_aa", "_upsample_bilinear2d_aa"):
    _lower_interpolation(_kind, 2, getattr(aten, _kind))
_lower_means(2)
_lower_means(3)
