"""Sorting, and what follows from it. Of equal elements, the first comes first."""

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require

Pair = tuple[Tensor, Tensor]


def _without_axes(x: Tensor) -> Pair:
    return x, x.new_zeros((), dtype=torch.int64)


@lowers(aten.sort.stable)
def sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Pair:
    result: Pair = od.sort(x, dim, descending) if x.dim() else _without_axes(x)
    return result


@lowers(aten.topk.default)
def top_k(x: Tensor, k: int, axis: int, largest: bool, is_sorted: bool) -> Pair:
    result: Pair = od.top_k(x, k, axis, largest) if x.dim() else _without_axes(x)
    return result


def _at_ranks(x: Tensor, ranks: Tensor, axis: int, keeps: bool) -> Pair:
    values, indices = (each.gather(axis, ranks) for each in od.sort(x, axis))
    return (values, indices) if keeps else (values.squeeze(axis), indices.squeeze(axis))


@lowers(aten.kthvalue.default)
def kth_value(x: Tensor, k: int, axis: int, keeps: bool) -> Pair:
    require(1 <= k <= (x.size(axis) if x.dim() else 1), "k is out of range")
    if x.dim() == 0:
        return _without_axes(x)
    ranks = torch.full_like(x.narrow(axis, 0, 1), k - 1, dtype=torch.int64)
    return _at_ranks(x, ranks, axis, keeps)


def _median(x: Tensor, axis: int, keeps: bool, skips_nan: bool) -> Pair:
    if x.dim() == 0:
        return _without_axes(x)
    require(x.size(axis) > 0 and x.dtype != torch.bool, "it has no numbers")
    numbers = (x == x).sum(axis, keepdim=True)
    ranks = (numbers - 1).clamp_min(0) // 2
    if not skips_nan:
        # NaNs are sorted to the end, so the first of them comes after the numbers.
        ranks = torch.where(numbers < x.size(axis), numbers, ranks)
    return _at_ranks(x, ranks, axis, keeps)


@lowers(aten.median.dim)
def median_along(x: Tensor, axis: int, keeps: bool) -> Pair:
    return _median(x, axis, keeps, skips_nan=False)


@lowers(aten.nanmedian.dim)
def nanmedian_along(x: Tensor, axis: int, keeps: bool) -> Pair:
    return _median(x, axis, keeps, skips_nan=True)


@lowers(aten.median.default)
def median(x: Tensor) -> Tensor:
    return median_along(x.reshape(-1), 0, False)[0]


@lowers(aten.nanmedian.default)
def nanmedian(x: Tensor) -> Tensor:
    return nanmedian_along(x.reshape(-1), 0, False)[0]


@lowers(aten.searchsorted.Tensor)
def search_sorted(
    sequence: Tensor,
    values: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    require(side in (None, "right") or (side == "left" and not right), "its sides disagree")
    is_shared = sequence.dim() == 1
    require(is_shared or sequence.shape[:-1] == values.shape[:-1], "the shapes do not fit")
    sequence = sequence if sorter is None else sequence.gather(-1, sorter)
    wanted = values.reshape(-1) if is_shared else values
    size = sequence.size(-1)
    # A binary search, which settles the bits of each place from the highest down.
    places = torch.zeros_like(wanted, dtype=torch.int64)
    for bit in reversed(range(size.bit_length())):
        further = places + 2**bit
        last = sequence.gather(-1, further.clamp_max(size) - 1)
        is_too_far = last > wanted if right or side == "right" else last >= wanted
        places = torch.where(is_too_far | (further > size), places, further)
    return places.reshape(values.shape).to(torch.int32 if out_int32 else torch.int64)


@lowers(aten._unique2.default)
def unique(
    x: Tensor, is_sorted: bool, with_inverse: bool, with_counts: bool
) -> tuple[Tensor, Tensor, Tensor]:
    require(not x.isnan().any(), "PyTorch keeps each NaN, and opdock one")
    values, _, inverse, counts = od.unique(x.reshape(-1))
    return (
        values,
        inverse.view(x.shape) if with_inverse or with_counts else inverse.new_empty(0),
        counts if with_counts else counts.new_empty(0),
    )


@lowers(aten._unique.default)
def unique_without_counts(x: Tensor, is_sorted: bool, with_inverse: bool) -> Pair:
    return unique(x, is_sorted, with_inverse, False)[:2]
