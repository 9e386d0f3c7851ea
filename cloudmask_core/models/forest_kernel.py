"""A forest's deeper trees, evaluated on the answers of `splits`.

The set of 512 pixels flows down a tree, and each node parts the set that reaches it. Those that go
right at each depth give one bit of their path, and a table turns a path into a leaf.
"""

from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import inline, kernel
from cloudmask_core.models.splits import ONES, PIXELS, WORDS, Splits, answer, scratch, shuffled
from cloudmask_core.simd import load, multiply_add, store

DEPTH = 12
HALF = DEPTH // 2  # a path is spelled in two bytes
SLOTS = 8  # a leaf's scores are one vector


class Deep(NamedTuple):
    """Trees whose splits are listed level by level."""

    splits: Splits
    nodes: Array  # (all splits, 2): the position of the answer, and of the set that reaches it
    ends: Array  # (trees, DEPTH): where each level's splits end
    paths: Array  # (trees, 2 ** DEPTH): the position of each path's leaf
    leaves: Array  # (leaves, SLOTS)

    def add_scores(self, planes: Array, scores: Array) -> None:
        """Add to `scores` (classes, pixels) the leaves reached by `planes` (planes, pixels)."""
        _add_scores(planes, scores, *self)


def lay_out(splits: Splits, asks: Array, levels: list[Array], inner: Array, value: Array) -> Deep:
    """`levels` has the node at each place of each depth; `asks` has each node's answer."""
    heap = np.hstack([levels[0], *levels[:-1]])  # place 0 is unused
    real = inner[heap]
    real[:, 0] = False
    tree, place = np.nonzero(real)
    # The sets of a tree's nth split's children lie at 2n and 2n + 1; its root's lies at 1.
    counts = real.cumsum(axis=1)
    arrives = 2 * counts[tree, place // 2] + place % 2
    ends = counts[:, 2 ** np.arange(1, DEPTH + 1) - 1] + np.cumsum([0, *counts[:-1, -1]])[:, None]
    return Deep(
        splits,
        np.column_stack([asks[heap[real]], arrives * WORDS]).astype(np.uint32),
        ends,
        ((np.cumsum(~inner) - 1) * SLOTS).astype(np.uint32)[levels[-1]],
        np.pad(value[~inner], [(0, 0), (0, SLOTS - value.shape[1])]),
    )


@inline
def _spell(turns: Array, first: int, bytes_: Array) -> None:
    """Write a byte a pixel, with its turns at `HALF` levels from `first` on."""
    for j in range(8):
        spelled = load(turns, first * WORDS, WORDS) >> j & ONES
        for level in range(first + 1, first + HALF):
            spelled = spelled << 1 | load(turns, level * WORDS, WORDS) >> j & ONES
        store(bytes_, 64 * j, spelled)


@kernel
def _add_scores(
    planes: Array,
    scores: Array,
    splits: Splits,
    nodes: Array,
    ends: Array,
    paths: Array,
    leaves: Array,
) -> None:
    (bins, answers), pixels = scratch(splits), planes.shape[1]
    sets, turns = np.zeros((2 << DEPTH) * WORDS, np.uint64), np.empty(DEPTH * WORDS, np.uint64)
    sets[WORDS : 2 * WORDS] = ~np.uint64(0)
    high, low = np.empty(PIXELS, np.uint8), np.empty(PIXELS, np.uint8)
    sums = np.empty((PIXELS, SLOTS), np.float32)
    for start in range(0, pixels, PIXELS):
        answer(splits, planes, start, bins, answers)
        sums[:], first = 0, np.uint64(0)
        for tree in range(len(ends)):
            out = 2 * WORDS
            for level in range(DEPTH):
                turned, last = load(sets, 0, WORDS), np.uint64(ends[tree, level])
                for node in range(first, last):
                    here = load(sets, nodes[node, 1], WORDS)
                    right = here & load(answers, nodes[node, 0], WORDS)
                    store(sets, out, here ^ right)
                    store(sets, out + WORDS, right)
                    turned, out = turned | right, out + 2 * WORDS
                store(turns, level * WORDS, turned)
                first = last
            _spell(turns, 0, high)
            _spell(turns, HALF, low)
            table = paths[tree]
            for i in range(PIXELS):
                leaf = load(leaves, table[np.uint64(high[i]) << np.uint64(HALF) | low[i]], SLOTS)
                store(sums, i * SLOTS, multiply_add(leaf, 1, load(sums, i * SLOTS, SLOTS)))
        for k in range(len(scores)):
            for i in range(min(PIXELS, pixels - start)):
                scores[k, start + i] += sums[shuffled(i), k]
