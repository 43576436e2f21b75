"""Reading and writing by indices and masks."""

import math
from typing import Any

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require

_REDUCTIONS = {"sum": "add", "mean": "add", "prod": "mul", "amax": "max", "amin": "min"}


def _without_negatives(indices: Tensor, size: int) -> Tensor:
    """Where PyTorch refuses a negative index, opdock would count it from the end."""
    require(indices.dtype in (torch.int32, torch.int64), "the indices are no integers")
    indices = indices.long()
    return torch.where(indices < 0, indices - size, indices)


def _cut_to(x: Tensor, shape: torch.Size, but_for: int | None = None) -> Tensor:
    for axis, size in enumerate(shape):
        if axis != but_for and x.size(axis) != size:
            x = x.narrow(axis, 0, size)
    return x


def _along_axis(vector: Tensor, axis: int, like: Tensor) -> Tensor:
    """The vector's elements along one axis of `like`, and repeated along the others."""
    shape = [1] * like.dim()
    shape[axis] = vector.numel()
    return vector.reshape(shape).expand(like.shape)


@lowers(aten.index_select.default)
def index_select(x: Tensor, axis: int, indices: Tensor) -> Tensor:
    require(indices.dim() <= 1 and (x.dim() > 0 or indices.numel() == 1), "the indices do not fit")
    source = torch.atleast_1d(x)
    result = od.take(source, _without_negatives(indices.reshape(-1), source.size(axis)), axis)
    return result if x.dim() else result.view(())


@lowers(aten.gather.default)
def gather(x: Tensor, axis: int, indices: Tensor, *, sparse_grad: bool = False) -> Tensor:
    if indices.numel() == 0:
        return x.new_empty(indices.shape)
    x, places = torch.atleast_1d(x, indices)
    x = _cut_to(x, places.shape, but_for=axis % x.dim())
    return od.gather(x, _without_negatives(places, x.size(axis)), axis).view(indices.shape)


@lowers(aten.take.default)
def take(x: Tensor, indices: Tensor) -> Tensor:
    require(indices.dtype == torch.int64, "the indices are not of int64")
    return od.take(x.reshape(-1), indices)


@lowers(aten.flip.default)
def flip(x: Tensor, axes: list[int]) -> Tensor:
    rank = max(x.dim(), 1)
    require(all(-rank <= axis < rank for axis in axes), "an axis is out of range")
    require(len({axis % rank for axis in axes}) == len(axes), "an axis is repeated")
    for axis in axes if x.dim() else []:
        x = od.take(x, torch.arange(x.size(axis) - 1, -1, -1, device=x.device), axis)
    return x


@lowers(aten.roll.default)
def roll(x: Tensor, shifts: list[int], axes: list[int]) -> Tensor:
    if not axes:
        return roll(x.reshape(-1), shifts, [0]).view(x.shape)
    for shift, axis in zip(shifts, axes, strict=True):
        kept = -shift % max(x.size(axis), 1)
        x = torch.cat(x.split([kept, x.size(axis) - kept], axis)[::-1], axis)
    return x


@lowers(aten.tril.default)
def lower_triangle(x: Tensor, diagonal: int) -> Tensor:
    return od.triangle(x, False, diagonal)


@lowers(aten.triu.default)
def upper_triangle(x: Tensor, diagonal: int) -> Tensor:
    return od.triangle(x, True, diagonal)


@lowers(aten.nonzero.default)
def nonzero(x: Tensor) -> Tensor:
    return od.nonzero(torch.atleast_1d(x)).T[:, : x.dim()].contiguous()


@lowers(aten.masked_select.default)
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    require(mask.dtype == torch.bool, "the mask is not of bools")
    x, mask = torch.broadcast_tensors(x, mask)
    return od.take(x.reshape(-1), od.nonzero(mask.reshape(-1))[0])


@lowers(aten.masked_scatter_.default)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    require(mask.dtype == torch.bool and source.dtype == x.dtype, "the dtypes do not fit")
    places = od.nonzero(mask.expand(x.shape).reshape(-1))[0]
    require(len(places) <= source.numel(), "the source is too short")
    return put(x, places, source.reshape(-1)[: len(places)], False)


@lowers(aten.put_.default)
def put(x: Tensor, indices: Tensor, source: Tensor, accumulates: bool) -> Tensor:
    require(indices.dtype == torch.int64 and source.dtype == x.dtype, "the dtypes do not fit")
    require(indices.numel() == source.numel(), "the counts differ")
    flat = (each.reshape(-1) for each in (x, indices, source))
    return x.copy_(od.scatter(*flat, 0, "add" if accumulates else "replace").view(x.shape))


def _scatter(x: Tensor, axis: int, indices: Tensor, source: Any, reduction: str) -> Tensor:
    if indices.numel() == 0:
        return x
    target, places = torch.atleast_1d(x, indices)
    if isinstance(source, Tensor):
        updates = _cut_to(torch.atleast_1d(source), places.shape)
    else:
        updates = x.new_full((), source)
    places = _without_negatives(places, target.size(axis))
    return od.scatter(target, places, updates, axis, reduction).view(x.shape)


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(
    x: Tensor, axis: int, indices: Tensor, source: Any, *, reduce: str = "replace"
) -> Tensor:
    return _scatter(x, axis, indices, source, "mul" if reduce == "multiply" else reduce)


@lowers(aten.scatter_add.default)
def scatter_add(x: Tensor, axis: int, indices: Tensor, source: Tensor) -> Tensor:
    return _scatter(x, axis, indices, source, "add")


@lowers(aten.scatter_reduce.two)
def scatter_reduce(
    x: Tensor, axis: int, indices: Tensor, source: Tensor, kind: str, *, include_self: bool = True
) -> Tensor:
    if not include_self:
        # An extreme may start from any of its updates.
        start = {"sum": 0, "mean": 0, "prod": 1}.get(kind, source)
        x = _scatter(x, axis, indices, start, "replace")
    result = _scatter(x, axis, indices, source, _REDUCTIONS[kind])
    if kind != "mean":
        return result
    counts = torch.full_like(x, int(include_self), dtype=torch.int64)
    counts = _scatter(counts, axis, indices, 1, "add").clamp_min(1)
    return (result / counts if x.is_floating_point() else result // counts).to(x.dtype)


def _spread(indices: Tensor, axis: int, source: Tensor) -> Tensor:
    """An index for each element, from one for each slice."""
    return _along_axis(indices, axis, torch.atleast_1d(source))


@lowers(aten.index_add.default)
def index_add(x: Tensor, axis: int, indices: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    updates = source if alpha == 1 else (source * alpha).to(x.dtype)
    return _scatter(x, axis, _spread(indices, axis, source), updates, "add")


@lowers(aten.index_copy.default)
def index_copy(x: Tensor, axis: int, indices: Tensor, source: Tensor) -> Tensor:
    return _scatter(x, axis, _spread(indices, axis, source), source, "replace")


@lowers(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(x: Tensor, axis: int, indices: Tensor, value: Any) -> Tensor:
    require(indices.dim() <= 1 and indices.dtype == torch.int64, "the indices do not fit")
    update = value.to(x.device, x.dtype) if isinstance(value, Tensor) else x.new_full((), value)
    require(update.dim() == 0, "the value has axes")
    target = torch.atleast_1d(x)
    shape = list(target.shape)
    shape[axis] = indices.numel()
    updates = update.expand(shape)
    # Unlike its relatives, it counts a negative index from the end.
    return od.scatter(target, _spread(indices, axis, updates), updates, axis).view(x.shape)


@lowers(aten.max_unpool2d.default, aten.max_unpool3d.default)
def max_unpool(x: Tensor, indices: Tensor, sizes: list[int], *window: list[int]) -> Tensor:
    """Only the operator for three axes has a `window`: its strides and its padding."""
    rank = 3 if window else 2
    require(len(sizes) == rank and x.dim() - rank in (1, 2), "the ranks do not fit")
    require(indices.shape == x.shape and indices.dtype == torch.int64, "the indices do not fit")
    require(0 not in x.shape[1:] and min(sizes) >= 0, "a size is out of range")
    require(all(len(each) == rank for each in window), "a list has the wrong length")
    require(not window or min(window[0]) > 0, "a stride is not positive")
    planes = x.new_zeros((*x.shape[:-rank], math.prod(sizes)))
    result = _scatter(planes, -1, indices.flatten(-rank), x.flatten(-rank), "replace")
    return result.view(*x.shape[:-rank], *sizes)


@lowers(aten.index_reduce.default)
def index_reduce(
    x: Tensor, axis: int, indices: Tensor, source: Tensor, kind: str, **options: bool
) -> Tensor:
    return scatter_reduce(x, axis, _spread(indices, axis, source), source, kind, **options)


@lowers(aten.embedding_dense_backward.default)
def embedding_backward(
    grad: Tensor, indices: Tensor, count: int, padding: int, scales_by_frequency: bool
) -> Tensor:
    indices = indices.reshape(-1)
    rows = grad.reshape(len(indices), grad.size(-1))
    if scales_by_frequency:
        uses = index_add(indices.new_zeros(count), 0, indices, torch.ones_like(indices))
        rows = rows / uses[indices, None]
    if padding >= 0:
        rows = rows.masked_fill((indices == padding)[:, None], 0)
    return index_add(grad.new_zeros((count, grad.size(-1))), 0, indices, rows)


@lowers(aten.repeat_interleave.Tensor)
def repeat_indices(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    require(repeats.dim() == 1 and repeats.dtype in (torch.int32, torch.int64), "wrong repeats")
    total = int(repeats.sum())
    require(output_size in (None, total) and not (repeats < 0).any(), "wrong repeats")
    places = torch.arange(total, device=repeats.device)
    return torch.searchsorted(repeats.cumsum(0), places, right=True).to(repeats.dtype)


class _Selection:
    """What `x[indices]` picks, as rows of x with its indexed axes moved together and joined."""

    def __init__(self, x: Tensor, indices: list[Tensor | None]) -> None:
        by_axis: dict[int, Tensor] = {}
        axis = 0
        for index in indices:
            if index is None:
                axis += 1
            elif index.dtype in (torch.bool, torch.uint8):
                require(index.dim() > 0, "a mask has no axes")
                require(index.shape == x.shape[axis : axis + index.dim()], "a mask does not fit")
                by_axis |= enumerate(od.nonzero(index.to(x.device)), axis)
                axis += index.dim()
            else:
                require(index.dtype in (torch.int32, torch.int64), "the indices are no integers")
                by_axis[axis] = index.to(x.device, torch.int64)
                axis += 1
        require(bool(by_axis) and axis <= x.dim(), "it has too few or too many indices")

        axes = list(by_axis)
        # As in NumPy, the picked elements come first unless their axes are neighbours.
        self.axis = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        self.moved = x.movedim(axes, list(range(self.axis, self.axis + len(axes))))
        self.joined = self.moved.flatten(self.axis, self.axis + len(axes) - 1)
        self.rows = by_axis[axes[0]]
        if len(axes) > 1:
            # Looking each index up counts a negative one from the end, and checks its range.
            self.rows = sum(
                od.take(torch.arange(x.size(each), device=x.device), by_axis[each])
                * math.prod(x.size(later) for later in axes if later > each)
                for each in axes
            )


@lowers(aten.index.Tensor)
def index(x: Tensor, indices: list[Tensor | None]) -> Tensor:
    selection = _Selection(x, indices)
    return od.take(selection.joined, selection.rows, selection.axis)


@lowers(aten._index_put_impl_.default)
def index_put(
    x: Tensor, indices: list[Tensor | None], values: Tensor, accumulates: bool, unsafe: bool
) -> Tensor:
    require(values.dtype == x.dtype, "the dtypes differ")
    selection = _Selection(x, indices)
    joined, rows, axis = selection.joined, selection.rows, selection.axis
    before, after = joined.shape[:axis], joined.shape[axis + 1 :]
    updates = values.to(x.device).expand((*before, *rows.shape, *after))
    updates = updates.reshape((*before, rows.numel(), *after))
    places = _along_axis(rows, axis, updates)
    result = od.scatter(joined, places, updates, axis, "add" if accumulates else "replace")
    selection.moved.copy_(result.view(selection.moved.shape))
    return x
