"""`grid_sample` of images, with the CPU's results where pixels or coordinates are not finite."""

import torch
from torch import Tensor

from opdock_torch._library import od
from opdock_torch._lowerings.table import aten, lowers, require, widened

_BILINEAR, _NEAREST, _BICUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


def _padded(place: Tensor, size: int, padding: int, aligns_corners: bool) -> Tensor:
    """Moves a coordinate into the image, unless that is padded with zeros."""
    if padding == _ZEROS:
        return place
    if padding == _REFLECTION and size > 1:
        edge, period = (0.0, 2 * size - 2) if aligns_corners else (-0.5, 2 * size)
        phase = (place - edge).abs().fmod(period)
        place = torch.minimum(phase, period - phase) + edge
    # NaN becomes 0.
    return torch.where(place > 0, place, 0).clamp_max(size - 1)


def _cubic_weight(distance: Tensor, is_near: bool) -> Tensor:
    """Keys' kernel with a = -0.75, for a distance of up to 1 or else of 1 to 2."""
    if is_near:
        return (1.25 * distance - 2.25) * distance * distance + 1
    return ((3.75 - 0.75 * distance) * distance - 6) * distance + 3


def _taps(
    coordinate: Tensor, size: int, mode: int, padding: int, aligns_corners: bool
) -> list[tuple[Tensor, Tensor | float]]:
    """The places that are read along one axis, and their weights."""
    place = (coordinate + 1) * ((size - 1) / 2 if aligns_corners else size / 2)
    place = place if aligns_corners else place - 0.5
    if mode == _BICUBIC:
        first = place.floor()
        return [
            (
                _padded(first + step, size, padding, aligns_corners),
                _cubic_weight((place - first - step).abs(), step in (0, 1)),
            )
            for step in (-1, 0, 1, 2)
        ]
    place = _padded(place, size, padding, aligns_corners)
    if mode == _NEAREST:
        return [(place.round(), 1.0)]
    first = place.floor()
    return [(first, 1 - (place - first)), (first + 1, place - first)]


@lowers(aten.grid_sampler_2d.default)
def grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, aligns_corners: bool) -> Tensor:
    require(x.is_floating_point() and grid.dtype == x.dtype, "the dtypes do not fit")
    require(x.dim() == grid.dim() == 4 and len(x) == len(grid), "the shapes do not fit")
    require(grid.size(3) == 2 and 0 not in x.shape[2:], "the shapes do not fit")
    require(mode in range(3) and padding in range(3), "a mode is unknown")
    batch, channels, height, width = x.shape
    pixels, points = widened(x).flatten(2), widened(grid).flatten(1, 2)[:, None]
    columns = _taps(points[..., 0], width, mode, padding, aligns_corners)
    rows = _taps(points[..., 1], height, mode, padding, aligns_corners)

    def pixel(row: Tensor, column: Tensor) -> Tensor:
        is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        places = torch.where(is_inside, row.long() * width + column.long(), 0)
        # The pixel is masked, and not its weight, since 0 times an infinite one is NaN.
        return torch.where(is_inside, od.gather(pixels, places.expand(-1, channels, -1), 2), 0)

    first, *others = (
        pixel(row, column) * (down * across) for row, down in rows for column, across in columns
    )
    return sum(others, first).view(batch, channels, *grid.shape[1:3]).to(x.dtype)
