"""Rotation-invariant uniform local binary patterns, and their histograms by region."""

from functools import cache
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import inline, kernel

SCALES = ((8, 1), (16, 2), (24, 3))  # points and radius
GRIDS = (1, 2, 3)
BINS = sum(points + 2 for points, _ in SCALES)
REGIONS = sum(grid**2 for grid in GRIDS)
LENGTH = REGIONS * BINS
MARGIN = 4  # the widest radius, and one more to interpolate
CHUNK = 1024  # pixels


def codes(maps: Array) -> Array:
    """Return codes (scales, maps, rows, columns) for maps (maps, rows, columns).

    A code counts the points on the circle that are at least the centre, or is points + 1 if they
    do not form one arc. Points are interpolated, and zero outside the map, as in scikit-image.
    """
    count, height, width = maps.shape
    padded = np.zeros((count, height + 2 * MARGIN, width + 2 * MARGIN), np.float32)
    padded[:, MARGIN:-MARGIN, MARGIN:-MARGIN] = maps
    out = np.empty((len(SCALES), *padded.shape), np.uint8)
    for into, (points, radius) in zip(out, SCALES, strict=True):
        circle = _circle(points, radius, padded.shape[2])
        _code(padded.reshape(-1), *circle, padded.shape[2], into.reshape(-1))
    return out[..., MARGIN:-MARGIN, MARGIN:-MARGIN]


def histograms(maps: Array) -> Array:
    """Return counts (maps, regions, bins). Regions go row by row in each of `GRIDS`."""
    count, height, width = maps.shape
    rows, columns, members = _cells(height, width)
    counts, first = np.zeros((count, len(rows) - 1, len(columns) - 1, BINS), np.int32), 0
    for coded, (points, _) in zip(codes(maps), SCALES, strict=True):
        _count(coded, rows, columns, first, counts)
        first += points + 2
    regions: Array = members @ counts.reshape(count, -1, BINS).astype(np.float32)
    return regions


def pooled(counts: Array, by_maximum: bool, scaling: str) -> Array:
    """Join the maps' histograms into `LENGTH` values, by each bin's maximum or its sum."""
    values: Array = counts.max(axis=0) if by_maximum else counts.sum(axis=0)
    if scaling != "counts":
        values = values / values.sum(axis=1, keepdims=True)
    return (np.sqrt(values) if scaling == "root" else values).ravel()


@cache
def _circle(points: int, radius: int, pitch: int) -> tuple[Array, Array]:
    """Return each point's upper left pixel as a step from the centre, and its four weights."""
    angles = 2 * np.pi * np.arange(points) / points
    top, down = np.divmod(np.round(-radius * np.sin(angles), 5), 1)
    left, right = np.divmod(np.round(radius * np.cos(angles), 5), 1)
    weights = (1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right
    return (top * pitch + left).astype(np.int64), np.stack(weights, axis=1).astype(np.float32)


@cache
def _cells(height: int, width: int) -> tuple[Array, Array, Array]:
    """Cut along every grid's lines, so that each pixel is counted once; say what makes a region."""
    spans = [[(i / grid, (i + 1) / grid) for i in range(grid)] for grid in GRIDS]
    lines = np.unique([edge for grid in spans for span in grid for edge in span])
    within = [[(lines[:-1] >= low) & (lines[1:] <= high) for low, high in grid] for grid in spans]
    members = [
        np.outer(down, across).ravel() for grid in within for down in grid for across in grid
    ]
    rows, columns = ((lines * side + 1e-6).astype(np.int64) for side in (height, width))
    return rows, columns, np.array(members, np.float32)


@inline
def _ones(word: Any) -> Any:
    """LLVM knows this form, and uses one instruction for it where it can."""
    word = np.uint32(word - ((word >> 1) & 0x55555555))
    word = np.uint32((word & 0x33333333) + ((word >> 2) & 0x33333333))
    return np.uint32(((word + (word >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24


@kernel
def _code(flat: Array, steps: Array, weights: Array, pitch: int, out: Array) -> None:
    """All maps are one long row, margins included, so that the inner loops are plain slices."""
    points, edge, bits = len(steps), MARGIN * (pitch + 1), np.empty(CHUNK, np.uint32)
    for start in range(edge, len(flat) - edge, CHUNK):
        centre = flat[start : min(start + CHUNK, len(flat) - edge)]
        bits[:] = 0
        for point in range(points):
            above, below = flat[start + steps[point] :], flat[start + steps[point] + pitch :]
            (a, b, c, d), bit = weights[point], np.uint32(1 << point)
            for x in range(len(centre)):
                # Weighing differences keeps a flat area an exact tie.
                upper = a * (above[x] - centre[x]) + b * (above[x + 1] - centre[x])
                lower = c * (below[x] - centre[x]) + d * (below[x + 1] - centre[x])
                bits[x] |= bit if upper + lower >= 0 else np.uint32(0)
        into, inner = out[start:], np.uint32((1 << points - 1) - 1)
        for x in range(len(centre)):
            changes = _ones((bits[x] ^ bits[x] >> 1) & inner)
            into[x] = _ones(bits[x]) if changes <= 2 else points + 1


@kernel
def _count(coded: Array, rows: Array, columns: Array, first: int, counts: Array) -> None:
    for number in range(len(coded)):
        for row in range(len(rows) - 1):
            for column in range(len(columns) - 1):
                bins = counts[number, row, column, first:]
                for y in range(rows[row], rows[row + 1]):
                    for code in coded[number, y, columns[column] : columns[column + 1]]:
                        bins[code] += 1
