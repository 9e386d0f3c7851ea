"""Eighteen Haralick features of the grey-level co-occurrence matrix in a sliding 5 x 5 window.

The set and the pairing are Orfeo Toolbox's; the formulas are the textbook's (docs/methods.md).
Each pair of pixels is coded as the cell of the symmetric matrix that it falls in. Counts of each
cell are kept by column, and everything after that runs along a whole row, a histogram bin at a
time, skipping the bins that the row does not touch.
"""

import math
from collections.abc import Sequence

import numpy as np

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.compiling import inline, kernel
from cloudmask_core.features.windows import RADIUS, SIZE

NAMES = (
    "energy",
    "entropy",
    "correlation",
    "inverse_difference_moment",
    "inertia",
    "cluster_shade",
    "cluster_prominence",
    "haralick_correlation",
    "mean",
    "variance",
    "dissimilarity",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "difference_entropy",
    "difference_variance",
    "ic1",
    "ic2",
)
HALO = RADIUS + 1
LEVELS = 8
DIRECTIONS = ((0, 1), (-1, 1), (-1, 0), (-1, -1))  # row and column steps: 0, 45, 90, 135 degrees

CELLS = LEVELS * LEVELS  # also the code of a pair with nodata
# Rows of the table of histograms: of grey levels, of sums and of differences.
GREY, SUM, DIFFERENCE, BINS = 0, LEVELS, 3 * LEVELS, 4 * LEVELS
_COUNTS = np.arange(2 * SIZE * SIZE + 1)
LOG = np.log2(np.maximum(_COUNTS, 1))
N_LOG_N = _COUNTS * LOG
F = np.float32


def grey_levels(band: Plane, low: float, high: float) -> Array:
    """Cut the range into equal levels, clamping to it. Nodata becomes `LEVELS`."""
    scaled = np.clip((band - F(low)) * F(LEVELS / (high - low)), 0, LEVELS - 1)
    return np.where(np.isnan(band), F(LEVELS), scaled).astype(np.uint8)


def haralick(levels: Array, directions: Sequence[tuple[int, int]] = DIRECTIONS) -> Planes:
    """Return the features of `NAMES`, each the mean over the directions that have a valid pair."""
    height, width = levels.shape
    first = levels[1:-1, 1:-1]
    cells = np.empty((len(directions), height - 2, width - 2), np.uint8)
    for cell, (dy, dx) in zip(cells, directions, strict=True):
        second = levels[1 + dy : height - 1 + dy, 1 + dx : width - 1 + dx]
        low, high = np.minimum(first, second), np.maximum(first, second)
        cell[:] = np.where(high == LEVELS, np.uint8(CELLS), low * np.uint8(LEVELS) + high)
    return _haralick(cells)


@inline
def _add(into: Array, values: Array) -> None:
    for x in range(len(into)):
        into[x] += values[x]


@inline
def _add_n_log_n(into: Array, counts: Array) -> None:
    for x in range(len(into)):
        into[x] += N_LOG_N[counts[x]]


@kernel
def _histograms(columns: Array, present: Array, bins: Array, logs: Array, squares: Array) -> Array:
    """Fill one row's histograms, and sum n^2 and n log n over the cells. Return the bins in use."""
    width = bins.shape[1]
    used = np.zeros(BINS, np.bool_)
    count = np.empty(width, np.uint8)
    joint = logs[0]
    for cell in range(CELLS):
        if not present[cell]:
            continue
        i, j = divmod(cell, LEVELS)
        line = columns[cell]
        for x in range(width):
            count[x] = line[x] + line[x + 1] + line[x + 2] + line[x + 3] + line[x + 4]
        for row in (GREY + i, GREY + j, SUM + i + j, DIFFERENCE + j - i):
            used[row] = True
            _add(bins[row], count)
        # A pair counts in both orders: twice in one diagonal cell, or once in each of two others.
        weight = F(4 if i == j else 2)
        for x in range(width):
            squares[x] += weight * F(count[x]) * F(count[x])
        _add_n_log_n(joint, count)
    for row in range(BINS):
        if used[row]:
            _add_n_log_n(logs[1 + (row >= SUM) + (row >= DIFFERENCE)], bins[row])
    return used


@kernel
def _moments(bins: Array, used: Array, sums: Array) -> None:
    """Sum over pairs: 1, |d|, d^2, 1 / (1 + d^2), s, and powers 2 to 4 of s less its mean."""
    width = bins.shape[1]
    for k in range(LEVELS):
        if used[DIFFERENCE + k]:
            count = bins[DIFFERENCE + k]
            for row, factor in enumerate((F(1), F(k), F(k * k), F(1 / (1 + k * k)))):
                into = sums[row]
                for x in range(width):
                    into[x] += factor * F(count[x])
    pairs, mean, second, third, fourth = sums[0], sums[4], sums[5], sums[6], sums[7]
    for k in range(2 * LEVELS - 1):
        if used[SUM + k]:
            count = bins[SUM + k]
            for x in range(width):
                mean[x] += F(k) * F(count[x])
    for x in range(width):
        mean[x] /= max(pairs[x], F(1))
    for k in range(2 * LEVELS - 1):
        if used[SUM + k]:
            count = bins[SUM + k]
            for x in range(width):
                away = F(k) - mean[x]
                term = F(count[x]) * away * away
                second[x] += term
                third[x] += term * away
                fourth[x] += term * away * away


@kernel
def _add_features(diagonal: Array, sums: Array, logs: Array, total: Array) -> None:
    """Add one direction's features to `total` (columns, features), and count it in the last."""
    for x in range(len(total)):
        pairs = int(sums[0, x])
        if pairs == 0:
            continue
        share = 1.0 / pairs
        dissimilarity, inertia = sums[1, x] * share, sums[2, x] * share
        sum_variance = sums[5, x] * share
        variance = (sum_variance + inertia) / 4
        entropy = LOG[2 * pairs] - (logs[0, x] + diagonal[x]) * share
        marginal = LOG[2 * pairs] - logs[1, x] * share / 2
        information = max(2 * marginal - entropy, 0.0)  # HXY1 and HXY2 both equal 2 HX
        flat = variance == 0
        correlation = 1.0 if flat else (sum_variance - inertia) / (4 * variance)
        features = (
            sums[8, x] * share * share / 4,
            entropy,
            correlation,
            sums[3, x] * share,
            inertia,
            sums[6, x] * share,
            sums[7, x] * share,
            correlation,
            sums[4, x] / 2.0,
            variance,
            dissimilarity,
            sums[4, x] * 1.0,
            sum_variance,
            LOG[pairs] - logs[2, x] * share,
            LOG[pairs] - logs[3, x] * share,
            inertia - dissimilarity * dissimilarity,
            0.0 if flat else -information / marginal,
            0.0 if flat else math.sqrt(1 - np.exp2(-2 * information)),
            1.0,
        )
        for k in range(len(features)):
            total[x, k] += features[k]


@kernel
def _haralick(cells: Array) -> Planes:
    directions, rows, span = cells.shape
    width, count = span - 2 * RADIUS, len(NAMES)
    out = np.empty((count, rows - 2 * RADIUS, width), np.float32)
    columns = np.zeros((directions, CELLS + 1, span), np.uint8)
    present = np.zeros((directions, CELLS + 1), np.int64)
    bins = np.empty((BINS, width), np.uint8)
    sums, logs = np.empty((9, width), np.float32), np.empty((4, width))
    total = np.empty((width, count + 1))
    for y in range(rows):
        total[:] = 0
        for d in range(directions):
            for x in range(span):
                columns[d, cells[d, y, x], x] += 1
                present[d, cells[d, y, x]] += 1
            if y < SIZE - 1:
                continue
            bins[:], sums[:], logs[:] = 0, 0, 0
            used = _histograms(columns[d], present[d], bins, logs, sums[8])
            _moments(bins, used, sums)
            _add_features(bins[DIFFERENCE], sums, logs, total)
            for x in range(span):
                columns[d, cells[d, y - SIZE + 1, x], x] -= 1
                present[d, cells[d, y - SIZE + 1, x]] -= 1
        if y >= SIZE - 1:
            for k in range(count):
                for x in range(width):
                    out[k, y - SIZE + 1, x] = F(total[x, k]) / F(total[x, count])
    return out
