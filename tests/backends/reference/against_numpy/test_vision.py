"""Resampling and boxes."""

import itertools

import numpy as np
import pytest


def filtered(kind, distances, a=-0.75):
    d = np.abs(distances)
    if kind == "linear":
        return np.interp(d, [0, 1], [1, 0])
    pieces = [np.polyval([a + 2, -a - 3, 0, 1], d), a * np.polyval([1, -5, 8, -4], d)]
    return np.select([d < 1, d < 2], pieces)


def test_resize__is_interpolation(same, random):
    x = random.normal(size=7)
    same(np.interp((np.arange(17) + 0.5) * 7 / 17 - 0.5, np.arange(7), x), x, 17)
    same(np.interp((90 - 7 * np.arange(20)) / 8, np.arange(7), x), x, 20, positions=[90, -7, 8])


def test_resize__rounds_a_tie_up_at_any_size(same):
    x = np.arange(5.0)
    same(x[[0, 0, 1, 1, 2, 2]], x, 6, 0, "nearest", [-1, 1, 2])
    same(x[[0, 1]], x, 2, 0, "nearest", [2**59 - 1, 1, 2**60])


@pytest.mark.parametrize("kind", ["linear", "cubic"])
@pytest.mark.parametrize(("size", "stretch"), [(20, 1.0), (4, 2.25)])
@pytest.mark.parametrize("exclude_outside", [False, True])
def test_resize(kind, size, stretch, exclude_outside, same, random):
    x = random.normal(size=(2, 9, 3))
    places = np.arange(9) if exclude_outside else np.arange(-9, 18)
    positions = (np.arange(size)[:, None] + 0.5) * 9 / size - 0.5
    weights = filtered(kind, (places - positions) / stretch, -0.5)
    expected = weights / weights.sum(1, keepdims=True) @ x[:, places.clip(0, 8)]
    same(expected, x, size, 1, kind, [], stretch, -0.5, exclude_outside)


@pytest.mark.parametrize("kind", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("image", [(5,), (4, 1), (2, 3, 4)])
def test_grid_sample(kind, padding, align_corners, image, same, random):
    x = random.normal(size=(2, 3, *image))
    grid = random.integers(-32, 32, (2, 30, len(image))) / 8
    mirror = "reflect" if align_corners else "symmetric"
    mode = {"zeros": "constant", "border": "edge", "reflection": mirror}[padding]
    samples = np.pad(x, [(0, 0)] * 2 + [(10, 10)] * len(image), mode)[:, :, None]
    for axis, extent in enumerate(reversed(image)):
        share = (grid[..., axis, None] + 1) / 2
        positions = share * (extent - 1) if align_corners else share * extent - 0.5
        places = np.arange(-10, extent + 10)
        nearest = places == np.rint(positions)
        weights = nearest if kind == "nearest" else filtered(kind, places - positions)
        samples = np.einsum("ncp...i,npi->ncp...", samples, weights)
    shape = (*[1] * (len(image) - 1), 30)
    grid = grid.reshape(2, *shape, -1)
    same(samples.reshape(2, 3, *shape), x, grid, kind, padding, align_corners)


def sample_weights(start, stop, bins, samples, half_pixel, extent):
    """[bins, samples, extent]"""
    length = stop - start if half_pixel else max(stop - start, 1)
    count = samples or max(int(np.ceil(length / bins)), 0)
    shares = (np.arange(bins * count).reshape(bins, count, 1) + 0.5) / max(bins * count, 1)
    positions = start - half_pixel / 2 + shares * length
    is_near = (positions >= -1) & (positions <= extent)
    return filtered("linear", np.arange(extent) - positions.clip(0, extent - 1)) * is_near


@pytest.mark.parametrize("pooling", ["mean", "max"])
@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("half_pixel", [False, True])
def test_roi_align(pooling, samples, half_pixel, same, random):
    x = random.uniform(size=(2, 3, 6, 7))
    boxes, images = random.uniform(-6, 20, (24, 4)), random.integers(-2, 2, 24)
    expected = np.zeros((24, 3, 2, 3))
    for i, (left, top, right, bottom) in enumerate(boxes / 2):
        rows = sample_weights(top, bottom, 2, samples, half_pixel, 6)
        columns = sample_weights(left, right, 3, samples, half_pixel, 7)
        terms = np.einsum("chw,ysh,xtw->cyxsthw", x[images[i]], rows, columns)
        if terms.size:
            means = terms.sum((5, 6)).mean((3, 4))
            expected[i] = means if pooling == "mean" else terms.max((3, 4, 5, 6))
    same(expected, x, boxes, images, [2, 3], 0.5, samples, pooling, half_pixel)


@pytest.mark.parametrize(("limit", "threshold"), [(99, None), (99, 2.0), (3, 0.0), (0, None)])
def test_non_max_suppression(limit, threshold, same, random):
    boxes = random.integers(0, 5, (2, 40, 4)).astype(np.float32)
    scores = random.choice([0, 1, 2, 3, 4, np.nan], (2, 3, 40)).astype(np.float32)
    low, high = (pick(boxes[..., :2], boxes[..., 2:]) for pick in (np.minimum, np.maximum))
    sides = np.minimum(high[:, None], high[:, :, None]) - np.maximum(low[:, None], low[:, :, None])
    common, areas = sides.clip(0).prod(-1), (high - low).prod(-1)
    hides = common > (areas[:, None] + areas[:, :, None] - common) / 4
    rows = []
    for image, kind in itertools.product(range(2), range(3)):
        lane = scores[image, kind]
        is_left = lane > (-1 if threshold is None else threshold)
        kept = []
        for box in np.argsort(-lane, kind="stable"):
            if is_left[box]:
                kept.append((image, kind, box))
                is_left &= ~hides[image, box]
        rows += kept[:limit]
    same(np.array(rows, np.int64).reshape(-1, 3), boxes, scores, limit, 0.25, threshold)
