"""Sums over polygons, in which a pixel counts by the part of it that lies inside."""

import math

import numpy as np

from cloudmask_core.arrays import Array, Plane
from cloudmask_core.compiling import inline, kernel

UNSEEN, CLEAR, HIDDEN = 0, 1, 2  # a pixel on one date: no data, usable, or under cloud
SEEN_AREA, CLEAR_AREA, VALUE = 0, 1, 2  # the columns of sums
ROUNDING = 1e-11  # of a pixel


@kernel
def add_sums(
    edges: Array,
    starts: Array,
    zones: Array,
    to_pixels: Array,
    state: Array,
    values: Plane,
    sums: Array,
) -> None:
    """Add to each zone's row of `sums` its area with data, its clear area, and its clear values.

    A zone's `edges` (x0, y0, x1, y1) begin at its place in `starts`. Holes run the other way round
    than outlines. `to_pixels` is an affine map, as a matrix of two rows.
    """
    height, width = state.shape
    for zone in zones:
        ends = edges[starts[zone] : starts[zone + 1]]
        xs = to_pixels[0, 0] * ends[:, ::2] + to_pixels[0, 1] * ends[:, 1::2] + to_pixels[0, 2]
        ys = to_pixels[1, 0] * ends[:, ::2] + to_pixels[1, 1] * ends[:, 1::2] + to_pixels[1, 2]
        left, right = max(math.floor(xs.min()), 0), min(math.ceil(xs.max()), width)
        top, bottom = max(math.floor(ys.min()), 0), min(math.ceil(ys.max()), height)
        if left >= right or top >= bottom:
            continue
        steps = np.zeros((bottom - top, right - left))
        for n in range(len(xs)):
            _add_edge(xs[n, 0] - left, ys[n, 0] - top, xs[n, 1] - left, ys[n, 1] - top, steps)
        _add_pixels(steps, state[top:, left:], values[top:, left:], sums[zone])


@inline
def _add_pixels(steps: Array, state: Array, values: Plane, total: Array) -> None:
    for y in range(len(steps)):
        signed = 0.0
        for x in range(steps.shape[1]):
            signed += steps[y, x]
            share = abs(signed)
            if share > ROUNDING and state[y, x] != UNSEEN:
                total[SEEN_AREA] += share
                if state[y, x] == CLEAR:
                    total[CLEAR_AREA] += share
                    total[VALUE] += share * values[y, x]


@inline
def _add_edge(x0: float, y0: float, x1: float, y1: float, steps: Array) -> None:
    """Record the area to an edge's right, as each pixel's step from its left neighbour."""
    height, width = steps.shape
    if y0 == y1:
        return
    slope = (x1 - x0) / (y1 - y0)
    for row in range(max(math.floor(min(y0, y1)), 0), min(math.ceil(max(y0, y1)), height)):
        enters, leaves = min(max(y0, row), row + 1), min(max(y1, row), row + 1)
        first, second = x0 + slope * (enters - y0), x0 + slope * (leaves - y0)
        low, high, before = min(first, second), max(first, second), 0.0
        for column in range(max(math.floor(low), 0), min(max(math.floor(high), -1) + 2, width)):
            share = _past(column + 1, low, high) - _past(column, low, high)
            steps[row, column] += (leaves - enters) * (share - before)
            before = share


@inline
def _past(x: float, low: float, high: float) -> float:
    """Return how far `x` lies to the right of a stretch from `low` to `high`, on average."""
    if x >= high:
        return x - (low + high) / 2
    return (x - low) ** 2 / (2 * (high - low)) if x > low else 0.0
