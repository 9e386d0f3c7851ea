"""Trees of any depth, walked by many pixels at once.

Each pass moves every pixel that has not reached a leaf down one level. The steps of a pass do not
depend on each other and hold no branch, so the processor overlaps them.
"""

from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.simd import kernel, load, multiply_add, store

CHUNK = 512  # pixels
SLOTS = 8  # a leaf's scores are one vector


class Walk(NamedTuple):
    """`nodes` has a row for each split: where its values begin, its threshold's bits, its children.

    A negative child or root is the complement of a row of `leaves`. Each of `columns` is a plane,
    with what stands in for its missing values.
    """

    nodes: Array
    leaves: Array
    roots: Array
    columns: Array
    fills: Array

    def add_scores(self, planes: Array, scores: Array) -> None:
        """Add to scores (classes, pixels), given planes (planes, pixels)."""
        _walk(planes, scores, *self)


def compile_walk(
    feature: Array,
    threshold: Array,
    children: Array,
    missing_right: Array,
    value: Array,
    root: Array,
    output: Array,
) -> Walk:
    """Arrange the arrays of `Trees` for the kernel."""
    inner = feature >= 0
    number = np.where(inner, np.cumsum(inner) - 1, -np.cumsum(~inner)).astype(np.int32)
    kinds, column = np.unique(2 * feature[inner] + missing_right[inner], return_inverse=True)
    parts = column * CHUNK, threshold[inner].view(np.int32), number[children[inner]]
    first_class = np.zeros(len(feature), np.int32)
    first_class[root] = output
    _inherit(first_class, inner, children)
    leaves = np.zeros((np.count_nonzero(~inner), SLOTS), np.float32)
    np.put_along_axis(
        leaves, first_class[~inner, None] + np.arange(value.shape[1]), value[~inner], 1
    )
    fills = np.where(kinds % 2, np.inf, -np.inf).astype(np.float32)
    return Walk(np.column_stack(parts).astype(np.int32), leaves, number[root], kinds // 2, fills)


@kernel
def _inherit(values: Array, inner: Array, children: Array) -> None:
    for node in np.flatnonzero(inner):
        values[children[node, 0]] = values[children[node, 1]] = values[node]


@kernel
def _walk(
    planes: Array,
    scores: Array,
    nodes: Array,
    leaves: Array,
    roots: Array,
    columns: Array,
    fills: Array,
) -> None:
    table, index = nodes.reshape(-1), np.uint64
    thresholds, tile = table.view(np.float32), np.empty(len(columns) * CHUNK, np.float32)
    totals = np.empty((CHUNK, SLOTS), np.float32)
    at, waiting = np.empty(CHUNK, np.int32), np.empty(CHUNK, np.uint32)
    for start in range(0, planes.shape[1], CHUNK):
        pixels = min(CHUNK, planes.shape[1] - start)
        for column, fill in enumerate(fills):
            line, into = planes[columns[column], start:], tile[column * CHUNK :]
            for x in range(pixels):
                into[x] = line[x] if line[x] == line[x] else fill
        totals[:] = 0
        for root in roots:
            for x in range(pixels):
                at[x], waiting[x] = root, x
            count = index(pixels if root >= 0 else 0)
            while count:
                left = index(0)
                for turn in range(count):
                    pixel = waiting[turn]
                    row = index(4) * index(at[pixel])
                    right = tile[index(table[row]) + pixel] >= thresholds[row + index(1)]
                    at[pixel] = child = table[row + index(2) + index(right)]
                    waiting[left] = pixel
                    left += index(child >= 0)
                count = left
            for x in range(pixels):
                leaf = load(leaves, ~at[x] * SLOTS, SLOTS)
                store(totals, x * SLOTS, multiply_add(leaf, 1, load(totals, x * SLOTS, SLOTS)))
        for c in range(len(scores)):
            for x in range(pixels):
                scores[c, start + x] += totals[x, c]
