"""Shallow trees evaluated for 512 pixels at once, one bit a pixel.

Each plane is binned to bytes by the model's own thresholds. Each distinct split then becomes a
512-bit answer, computed once however many trees ask it. A tree picks among its nodes' answers
with bit operations, level by level, which spells out every pixel's leaf number with no branch.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.simd import at_least, inline, kernel, load, store

DEPTH = 6
LEAVES = 1 << DEPTH
MAX_THRESHOLDS = 254
MISSING = 255
PIXELS = 512
WORDS = PIXELS // 64
BATCH = 8  # trees whose leaves are added in one pass
RUN = 8 * PIXELS  # pixels binned in one pass, while a plane's tables are in cache
BUCKETS = 1 << 16


@dataclass(frozen=True)
class BitwiseTrees:
    """Trees padded to full depth, with their splits pooled."""

    thresholds: Array  # (planes, 256), ascending, then NaN
    first_bin: Array  # (planes, BUCKETS): the lowest bin of a float with these 16 leading bits
    split_start: Array  # (planes + 1): each plane's range of splits
    split_bin: Array  # go right from this bin on
    split_missing_right: Array
    nodes: Array  # (trees, LEAVES) in heap order from 1: the position of each node's answer
    leaves: Array  # (trees / BATCH, BATCH * LEAVES)
    batch_output: Array  # (trees / BATCH)

    def add_scores(self, planes: Array, scores: Array) -> None:
        """Add to `scores` (outputs, pixels) the leaves reached by `planes` (planes, pixels)."""
        _add_scores(planes, planes.view(np.uint32), scores, *vars(self).values())


def compile_trees(
    feature: Array,
    threshold: Array,
    children: Array,
    missing_right: Array,
    value: Array,
    roots: Array,
    outputs: Array,
) -> BitwiseTrees | None:
    """Lay out general node arrays for the kernel, or return None if they are too deep or varied."""
    inner, planes = feature >= 0, feature.max() + 1
    cuts = [np.unique(threshold[feature == plane]) for plane in range(planes)]
    levels = [roots[:, None]]
    for _ in range(DEPTH):
        at = levels[-1][..., None]
        levels.append(np.where(inner[at], children[levels[-1]], at).reshape(len(roots), -1))
    if inner[levels[-1]].any() or max(map(len, cuts)) > MAX_THRESHOLDS:
        return None

    thresholds = np.full((planes, 256), np.nan, np.float32)
    key = np.zeros(len(feature), np.int64)  # plane, bin and the side for missing values
    for plane, cut in enumerate(cuts):
        thresholds[plane, : len(cut)] = cut
        here = feature == plane
        bins = np.searchsorted(cut, threshold[here], "right")
        key[here] = plane << 9 | bins << 1 | missing_right[here]
    splits, split_of = np.unique(key, return_inverse=True)
    nodes = split_of[np.hstack([levels[0], *levels[:-1]])] * WORDS

    # Trees are grouped by output, and each group is filled up with a tree of zeros.
    groups = [np.flatnonzero(outputs == output) for output in np.unique(outputs)]
    order = np.concatenate([np.pad(g, (0, -len(g) % BATCH), constant_values=-1) for g in groups])
    return BitwiseTrees(
        thresholds,
        _first_bins(cuts),
        np.searchsorted(splits >> 9, np.arange(planes + 1)),
        (splits >> 1 & 255).astype(np.uint8),
        (splits & 1).astype(np.bool_),
        nodes[order].astype(np.uint32),
        np.where(order[:, None] >= 0, value[levels[-1]][order], 0)
        .astype(np.float32)
        .reshape(-1, BATCH * LEAVES),
        outputs[order[::BATCH]].astype(np.int64),
    )


def _first_bins(cuts: list[Array]) -> Array:
    leading = np.arange(BUCKETS, dtype=np.uint32) << 16
    lowest = np.where(leading >> 31, leading | 0xFFFF, leading).view(np.float32)
    table = np.stack([np.searchsorted(cut, lowest, "right").astype(np.uint8) for cut in cuts])
    table[:, np.isnan(lowest)] = MISSING
    table[:, 0xFF80] = 0  # minus infinity, whose leading bits only signalling NaNs share
    return table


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
    ones = 0x0101010101010101
    for j in range(8):
        high = (a >> j & ones) << 5 | (b >> j & ones) << 4 | (c >> j & ones) << 3
        low = (d >> j & ones) << 2 | (e >> j & ones) << 1 | (f >> j & ones)
        store(reached, 64 * j, high | low)


@inline
def _bin(values: Array, bits: Array, thresholds: Array, first_bin: Array, bins: Array) -> None:
    for i in range(len(values)):
        at = np.uint64(first_bin[bits[i] >> np.uint32(16)])
        at += np.uint64(values[i] >= thresholds[at])  # the usual step, taken without a branch
        while values[i] >= thresholds[at]:
            at += np.uint64(1)
        bins[i] = at


@inline
def _answer(bins: Array, bounds: Array, missing_right: Array, answers: Array) -> None:
    """Write, for each split of one plane, a bit a pixel: does it go right?"""
    for word in range(WORDS):
        binned = load(bins, 64 * word, 64)
        missing = at_least(binned, MISSING)
        for split in range(len(bounds)):
            right = at_least(binned, bounds[split])
            answers[split * WORDS + word] = right if missing_right[split] else right ^ missing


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
    planes: Array,
    bits: Array,
    scores: Array,
    thresholds: Array,
    first_bin: Array,
    split_start: Array,
    split_bin: Array,
    split_missing_right: Array,
    nodes: Array,
    leaves: Array,
    batch_output: Array,
) -> None:
    count, pixels = planes.shape
    bins = np.zeros((count, RUN), np.uint8)
    answers = np.empty(len(split_bin) * WORDS, np.uint64)
    reached = np.empty(BATCH * PIXELS, np.uint8)
    sums = np.empty((len(scores), PIXELS), np.float32)
    for start in range(0, pixels, PIXELS):
        if start % RUN == 0:
            run = slice(start, start + RUN)
            for p in range(count):
                _bin(planes[p, run], bits[p, run], thresholds[p], first_bin[p], bins[p])
        for p in range(count):
            splits = slice(split_start[p], split_start[p + 1])
            _answer(
                bins[p, start % RUN :],
                split_bin[splits],
                split_missing_right[splits],
                answers[splits.start * WORDS :],
            )
        sums[:] = 0
        for batch in range(len(batch_output)):
            for t in range(BATCH):
                _find_leaves(answers, nodes[batch * BATCH + t], reached[t * PIXELS :])
            _add_leaves(leaves[batch], reached, sums[batch_output[batch]])
        for output in range(len(scores)):
            for i in range(min(PIXELS, pixels - start)):
                scores[output, start + i] += sums[output, (i & 7) * 64 + (i >> 3)]
