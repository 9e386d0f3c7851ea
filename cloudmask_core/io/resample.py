"""Weighted means of source pixels, with nodata left out."""

import numpy as np

from cloudmask_core.arrays import Array, Plane
from cloudmask_core.compiling import kernel
from cloudmask_core.io.taps import Taps


def resample(source: Array, rows: Taps, columns: Taps, nodata: float, out: Plane) -> None:
    """Fill `out` with means of the pixels that differ from `nodata`; NaN where there is none."""
    if rows.index.shape[1] == columns.index.shape[1] == 1:
        _pick(source, np.float32(nodata), *rows, *columns, out)
    else:
        sums = np.empty((2, source.shape[1]), np.float32)
        _resample(source, np.float32(nodata), *rows, *columns, *sums, out)


@kernel
def _pick(
    source: Array,
    nodata: float,
    rows: Array,
    row_weights: Array,
    columns: Array,
    column_weights: Array,
    out: Plane,
) -> None:
    """The mean of one pixel is that pixel, which takes a third of the time."""
    for y in range(len(rows)):
        line, inside = source[rows[y, 0]], row_weights[y, 0] > 0
        for x in range(len(columns)):
            value = np.float32(line[columns[x, 0]])
            known = inside & (column_weights[x, 0] > 0) & (value != nodata)
            out[y, x] = value if known else np.float32(np.nan)


@kernel
def _resample(
    source: Array,
    nodata: float,
    rows: Array,
    row_weights: Array,
    columns: Array,
    column_weights: Array,
    total: Array,
    mass: Array,
    out: Plane,
) -> None:
    """`total` and `mass` are a source row each, to work in."""
    width = source.shape[1]
    for y in range(len(rows)):
        for x in range(width):
            total[x] = mass[x] = 0
        for tap in range(rows.shape[1]):
            line, weight = source[rows[y, tap]], row_weights[y, tap]
            for x in range(width):  # a select, not a branch, keeps this vectorised
                value = np.float32(line[x])
                share = weight if value != nodata else np.float32(0)
                total[x] += share * value
                mass[x] += share
        for x in range(len(columns)):
            above, below = np.float32(0), np.float32(0)
            for tap in range(columns.shape[1]):
                above += column_weights[x, tap] * total[columns[x, tap]]
                below += column_weights[x, tap] * mass[columns[x, tap]]
            out[y, x] = above / below
