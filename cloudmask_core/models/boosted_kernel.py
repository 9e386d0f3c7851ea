"""Shallow boosted trees, evaluated on the answers of `splits`.

A tree picks among its nodes' answers with bit operations, level by level, which spells out every
pixel's leaf number with no branch.
"""

from typing import Any, NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import inline, kernel
from cloudmask_core.models.splits import ONES, PIXELS, WORDS, Splits, answer, scratch, shuffled
from cloudmask_core.simd import load, store

DEPTH = 6
LEAVES = 1 << DEPTH
BATCH = 8  # trees whose leaves are added in one pass


class Shallow(NamedTuple):
    """Trees padded to full depth."""

    splits: Splits
    nodes: Array  # (trees, LEAVES) in heap order from 1: the position of each node's answer
    leaves: Array  # (trees / BATCH, BATCH * LEAVES)
    batch_output: Array  # (trees / BATCH)

    def add_scores(self, planes: Array, scores: Array) -> None:
        """Add to `scores` (outputs, pixels) the leaves reached by `planes` (planes, pixels)."""
        _add_scores(planes, scores, *self)


def lay_out(
    splits: Splits, asks: Array, levels: list[Array], value: Array, outputs: Array
) -> Shallow:
    """`levels` has the node at each place of each depth; `asks` has each node's answer."""
    nodes = asks[np.hstack([levels[0], *levels[:-1]])]
    # Trees are grouped by output, and each group is filled up with a tree of zeros.
    groups = [np.flatnonzero(outputs == output) for output in np.unique(outputs)]
    order = np.concatenate([np.pad(g, (0, -len(g) % BATCH), constant_values=-1) for g in groups])
    leaves = np.where(order[:, None] >= 0, value[levels[-1]][order], 0).astype(np.float32)
    return Shallow(
        splits,
        nodes[order].astype(np.uint32),
        leaves.reshape(-1, BATCH * LEAVES),
        outputs[order[::BATCH]],
    )


@inline
def _pick(right: Any, if_left: Any, if_right: Any) -> Any:
    return if_left ^ ((if_left ^ if_right) & right)


@inline
def _of2(answers: Array, nodes: Array, at: int, a: Any) -> Any:
    return _pick(a, load(answers, nodes[at], WORDS), load(answers, nodes[at + 1], WORDS))


@inline
def _of4(answers: Array, nodes: Array, at: int, a: Any, b: Any) -> Any:
    return _pick(a, _of2(answers, nodes, at, b), _of2(answers, nodes, at + 2, b))


@inline
def _of8(answers: Array, nodes: Array, at: int, a: Any, b: Any, c: Any) -> Any:
    return _pick(a, _of4(answers, nodes, at, b, c), _of4(answers, nodes, at + 4, b, c))


@inline
def _of16(answers: Array, nodes: Array, at: int, a: Any, b: Any, c: Any, d: Any) -> Any:
    return _pick(a, _of8(answers, nodes, at, b, c, d), _of8(answers, nodes, at + 8, b, c, d))


@inline
def _find_leaves(answers: Array, nodes: Array, reached: Array) -> None:
    """Write one tree's leaf numbers; that of pixel 8q + j goes to position 64j + q."""
    a = load(answers, nodes[1], WORDS)
    b = _of2(answers, nodes, 2, a)
    c = _of4(answers, nodes, 4, a, b)
    d = _of8(answers, nodes, 8, a, b, c)
    e = _of16(answers, nodes, 16, a, b, c, d)
    f = _pick(a, _of16(answers, nodes, 32, b, c, d, e), _of16(answers, nodes, 48, b, c, d, e))
    for j in range(8):
        high = (a >> j & ONES) << 5 | (b >> j & ONES) << 4 | (c >> j & ONES) << 3
        low = (d >> j & ONES) << 2 | (e >> j & ONES) << 1 | (f >> j & ONES)
        store(reached, 64 * j, high | low)


@inline
def _add_leaves(leaves: Array, reached: Array, total: Array) -> None:
    """Add a batch of trees. The constant offsets leave two loads a pixel and tree."""
    for i in range(PIXELS):
        even, odd = total[i], np.float32(0)
        for tree in range(0, BATCH, 2):
            even += leaves[tree * LEAVES + reached[tree * PIXELS + i]]
            odd += leaves[(tree + 1) * LEAVES + reached[(tree + 1) * PIXELS + i]]
        total[i] = even + odd


@kernel
def _add_scores(
    planes: Array, scores: Array, splits: Splits, nodes: Array, leaves: Array, batch_output: Array
) -> None:
    (bins, answers), pixels = scratch(splits), planes.shape[1]
    reached = np.empty(BATCH * PIXELS, np.uint8)
    sums = np.empty((len(scores), PIXELS), np.float32)
    for start in range(0, pixels, PIXELS):
        answer(splits, planes, start, bins, answers)
        sums[:] = 0
        for batch in range(len(batch_output)):
            for t in range(BATCH):
                _find_leaves(answers, nodes[batch * BATCH + t], reached[t * PIXELS :])
            _add_leaves(leaves[batch], reached, sums[batch_output[batch]])
        for output in range(len(scores)):
            for i in range(min(PIXELS, pixels - start)):
                scores[output, start + i] += sums[output, shuffled(i)]
