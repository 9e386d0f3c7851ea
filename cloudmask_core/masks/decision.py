"""From class probabilities to mask codes, on the model's grid or another."""

import math
from collections.abc import Sequence

import numpy as np

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.compiling import kernel
from cloudmask_core.io.resample import resample
from cloudmask_core.io.taps import Taps
from cloudmask_core.masks.codes import Code

CERTAIN = 65_535  # probabilities travel as uint16; they are all 0 where there is no data
LOGS = np.log(np.arange(CERTAIN + 1, dtype=np.float32).clip(0.5))
CLOUD, SHADOW, CLEAR = range(3)  # the kinds of class
CHUNK = 32_768  # pixels, so that the steps between stay in cache
MIXED = 255  # no code: all its bits are set


def kinds_of(codes: Sequence[int] | Array) -> Array:
    """Return whether each code is `CLOUD`, `SHADOW` or `CLEAR`."""
    return np.digitize(codes, [Code.HIGH_CLOUD, Code.SHADOW], right=True)


def quantise(probabilities: Planes, valid: Array) -> Array:
    """Return probabilities in the form that the rest of this module takes."""
    probabilities *= valid * np.float32(CERTAIN)
    return np.rint(probabilities, out=probabilities).astype(np.uint16)


def regrid_probabilities(
    probabilities: Array, rows: Taps, columns: Taps, codes: Sequence[int], logs: bool
) -> Planes:
    """Return float probabilities on another grid, NaN where there is no data.

    With `logs`, the logarithms of cloud, shadow and clear are interpolated. That draws an edge
    where the network's scores cross, and not halfway between two pixels that are nearly certain.
    Those of single classes would not do: between water and ground, both would lose to shadow.
    """
    out = np.empty((len(probabilities), len(rows.index), len(columns.index)), np.float32)
    for source, target in zip(probabilities, out, strict=True):
        resample(source, rows, columns, -1, target)
    kinds, mean = kinds_of(codes), np.empty_like(out[0])
    for own in (kinds == kind for kind in np.unique(kinds) if logs):
        known = LOGS[probabilities[own].sum(axis=0).clip(max=CERTAIN)]
        resample(
            np.where(probabilities.any(axis=0), known, np.float32(-1)), rows, columns, -1, mean
        )
        out[own] *= np.exp(mean) / out[own].sum(axis=0).clip(1e-6)
    total = out.sum(axis=0)
    total[total == 0] = np.nan
    # Whole steps of 2^-16 are as fine as they were, and compress faster.
    out /= total / (CERTAIN + 1)
    np.floor(out, out=out)
    out[-1] = np.maximum(CERTAIN + 1 - out[:-1].sum(axis=0), 0)
    out /= CERTAIN + 1
    return out


def uncertainty(probabilities: Planes, codes: Sequence[int]) -> Array:
    """Return 1 minus the gap between the two most probable classes, with both clouds as one."""
    clouds = sum(code <= Code.HIGH_CLOUD for code in codes) if max(codes) > Code.HIGH_CLOUD else 1
    first, second = probabilities[:clouds].sum(axis=0), np.float32(0)
    for plane in probabilities[clouds:]:
        first, second = np.maximum(first, plane), np.maximum(second, np.minimum(first, plane))
    return np.asarray(np.clip(1 - first + second, 0, 1))


def decide(probabilities: Array, codes: Sequence[int], sensitivity: float) -> Array:
    """Choose cloud, shadow or clear by summed probability, then the likeliest class of that kind.

    Against all the rest of a two-class model, cloud wins from 100 - `sensitivity` per cent on.
    """
    shape = 3, *probabilities.shape[1:]
    sums, best = np.zeros(shape, np.float32), np.zeros(shape, np.uint16)
    winner = np.full(shape, Code.NODATA, np.uint8)
    for plane, code, kind in zip(probabilities, codes, kinds_of(codes), strict=True):
        sums[kind] += plane
        _take(winner[kind], np.uint8(code), plane > best[kind])
        np.maximum(best[kind], plane, out=best[kind])
    cloud, shadow, clear = sums
    cloud *= np.float32(sensitivity / (100 - sensitivity))
    mask: Array = winner[CLEAR]
    _take(mask, winner[SHADOW], shadow > clear)
    _take(mask, winner[CLOUD], cloud > np.maximum(shadow, clear))
    return mask


def _take(mask: Array, codes: Array | np.uint8, where: Array) -> None:
    """As `np.copyto`, which is many times slower where neighbours differ."""
    mask ^= (mask ^ codes) * where


def decide_on_grid(
    probabilities: Array,
    mask: Array,
    rows: Taps,
    columns: Taps,
    codes: Sequence[int],
    sensitivity: float,
    logs: bool,
) -> Array:
    """As `decide`, after resampling the probabilities; `mask` is the decision before it.

    A mix of pixels of one class is of that class, so only the borders of classes are worked out.
    """
    out = _agreed(_agreed(mask, columns, 1), rows, 0)
    mixed, kinds, table = np.flatnonzero(out == MIXED), kinds_of(codes), LOGS[: len(LOGS) * logs]
    probabilities, sums = np.ascontiguousarray(probabilities), np.zeros(9 + len(codes), np.float32)
    for start in range(0, len(mixed), CHUNK):
        some = mixed[start : start + CHUNK]
        blend, places = np.empty((len(codes), len(some)), np.uint16), divmod(some, out.shape[1])
        _blend(probabilities, *rows, *columns, *places, kinds, table, sums, blend)
        out.put(some, decide(blend, codes, sensitivity))
    return out


def _agreed(mask: Array, taps: Taps, axis: int) -> Array:
    """Return the code that all of a pixel's taps have, or else `MIXED`."""
    out = mask.take(taps.index[:, 0], axis)
    for index in taps.index.T[1:]:
        out |= np.uint8(MIXED) * (mask.take(index, axis) != out)
    return out


@kernel
def _blend(
    probabilities: Array,
    rows: Array,
    row_weights: Array,
    columns: Array,
    column_weights: Array,
    ys: Array,
    xs: Array,
    kinds: Array,
    logs: Array,
    sums: Array,
    out: Array,
) -> None:
    """As `regrid_probabilities`, for some pixels. `sums` is zeroed room to work in."""
    here, plain, logged, totals = sums[:3], sums[3:6], sums[6:9], sums[9:]
    for i in range(len(ys)):
        y, x, known = ys[i], xs[i], np.float32(0)
        for j in range(rows.shape[1]):
            for k in range(columns.shape[1]):
                weight = row_weights[y, j] * column_weights[x, k]
                for c in range(len(kinds)):
                    value = np.float32(probabilities[c, rows[y, j], columns[x, k]])
                    totals[c] += weight * value
                    here[kinds[c]] += value
                valid = here[0] + here[1] + here[2] > 0
                known += weight if valid else np.float32(0)
                for kind in range(3):
                    if valid and len(logs):
                        level = np.int64(here[kind]) if here[kind] < CERTAIN else CERTAIN
                        plain[kind] += weight * here[kind]
                        logged[kind] += weight * logs[level]
                    here[kind] = 0
        for kind in range(3):  # `logged` becomes the gain
            logged[kind] = math.exp(logged[kind] / known) / plain[kind] if plain[kind] else 1
        for c in range(len(kinds)):
            value = totals[c] * logged[kinds[c]]
            out[c, i], totals[c] = math.ceil(value) if value < CERTAIN else CERTAIN, 0
        for kind in range(3):
            plain[kind] = logged[kind] = 0
