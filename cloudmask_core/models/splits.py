"""Every split of an ensemble, answered for 512 pixels at once, one bit a pixel.

Each plane is binned to bytes by the model's own thresholds. Each distinct split then becomes a
512-bit answer, computed once however many trees ask it.
"""

from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import inline, kernel
from cloudmask_core.simd import at_least, load

MAX_THRESHOLDS = 254
MISSING = 255
PIXELS = 512
WORDS = PIXELS // 64
RUN = 8 * PIXELS  # pixels binned in one pass, while a plane's tables are in cache
BUCKETS = 1 << 16
ONES = 0x0101010101010101  # the lowest bit of each byte


class Splits(NamedTuple):
    """The distinct splits, plane by plane."""

    thresholds: Array  # (planes, 256), ascending, then NaN
    first_bin: Array  # (planes, BUCKETS): the lowest bin of a float with these 16 leading bits
    start: Array  # (planes + 1): each plane's range of splits
    bound: Array  # go right from this bin on
    missing_right: Array


def pool(feature: Array, threshold: Array, missing_right: Array) -> tuple[Splits, Array] | None:
    """Return the splits and the position of each node's answer; None if a plane has too many."""
    planes = feature.max() + 1
    cuts = [np.unique(threshold[feature == plane]) for plane in range(planes)]
    if not cuts or max(map(len, cuts)) > MAX_THRESHOLDS:
        return None
    thresholds = np.full((planes, 256), np.nan, np.float32)
    key = np.zeros(len(feature), np.int64)  # plane, bin and the side for missing values
    for plane, cut in enumerate(cuts):
        thresholds[plane, : len(cut)] = cut
        here = feature == plane
        bins = np.searchsorted(cut, threshold[here], "right")
        key[here] = plane << 9 | bins << 1 | missing_right[here]
    splits, split_of = np.unique(key, return_inverse=True)
    starts = np.searchsorted(splits >> 9, np.arange(planes + 1))
    sides = (splits >> 1 & 255).astype(np.uint8), (splits & 1).astype(np.bool_)
    return Splits(thresholds, _first_bins(cuts), starts, *sides), split_of * WORDS


def _first_bins(cuts: list[Array]) -> Array:
    leading = np.arange(BUCKETS, dtype=np.uint32) << 16
    lowest = np.where(leading >> 31, leading | 0xFFFF, leading).view(np.float32)
    table = np.stack([np.searchsorted(cut, lowest, "right").astype(np.uint8) for cut in cuts])
    table[:, np.isnan(lowest)] = MISSING
    table[:, 0xFF80] = 0  # minus infinity, whose leading bits only signalling NaNs share
    return table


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
def scratch(splits: Splits) -> tuple[Array, Array]:
    """Return the `bins` and `answers` that `answer` works in."""
    bins = np.zeros((len(splits.thresholds), RUN), np.uint8)
    return bins, np.empty(len(splits.bound) * WORDS, np.uint64)


@kernel
def answer(splits: Splits, planes: Array, start: int, bins: Array, answers: Array) -> None:
    """Answer every split for the pixels from `start` on. Call it for each 512 in turn."""
    for p in range(len(bins)):
        if start % RUN == 0:
            values = planes[p, start : start + RUN]
            _bin(values, values.view(np.uint32), splits.thresholds[p], splits.first_bin[p], bins[p])
        first, last = splits.start[p], splits.start[p + 1]
        sides = splits.missing_right[first:last]
        _answer(bins[p, start % RUN :], splits.bound[first:last], sides, answers[first * WORDS :])


@inline
def shuffled(pixel: int) -> int:
    """Return where a pixel lies once its bits have been spread to bytes with `ONES`."""
    return (pixel & 7) * 64 + (pixel >> 3)
