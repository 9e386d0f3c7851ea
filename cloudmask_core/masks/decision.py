"""From class probabilities to mask codes, on the model's grid or another."""

from collections.abc import Sequence

import numpy as np

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.compiling import kernel
from cloudmask_core.io.resample import resample
from cloudmask_core.io.taps import Taps
from cloudmask_core.masks.codes import Code

CERTAIN = 65_535  # probabilities travel as uint16; they are all 0 where there is no data
CLOUD, SHADOW, CLEAR = range(3)  # the kinds of class
CHUNK = 16_000  # pixels, so that the steps between stay in cache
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
    kinds = kinds_of(codes)
    planes = _with_logs(probabilities, kinds) if logs else probabilities
    out = np.empty((len(planes), len(rows.index), len(columns.index)), np.float32)
    for source, target in zip(planes, out, strict=True):
        resample(source, rows, columns, np.nan, target)
    out = _sharpened(out, kinds) if logs else out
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
    sums, best = np.zeros(shape, np.float32), np.zeros(shape, probabilities.dtype)
    _add_by_kind(sums, probabilities, kinds := kinds_of(codes))
    winner = np.full(shape, Code.NODATA, np.uint8)
    for plane, code, kind in zip(probabilities, codes, kinds, strict=True):
        _take(winner[kind], np.uint8(code), plane > best[kind])
        np.maximum(best[kind], plane, out=best[kind])
    cloud, shadow, clear = sums
    cloud *= np.float32(sensitivity / (100 - sensitivity))
    mask: Array = winner[CLEAR]
    _take(mask, winner[SHADOW], shadow > clear)
    _take(mask, winner[CLOUD], cloud > np.maximum(shadow, clear))
    return mask


def _add_by_kind(sums: Planes, classes: Array, kinds: Array) -> None:
    for plane, kind in zip(classes, kinds, strict=True):
        sums[kind] += plane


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
    mixed, kinds = np.flatnonzero(out == MIXED), kinds_of(codes)
    planes = _with_logs(probabilities, kinds) if logs else probabilities.astype(np.float32, "C")
    for start in range(0, len(mixed), CHUNK):
        some = mixed[start : start + CHUNK]
        means = np.empty((len(planes), len(some)), np.float32)
        _means_at(planes, *rows, *columns, *divmod(some, out.shape[1]), means)
        out.put(some, decide(_sharpened(means, kinds) if logs else means, codes, sensitivity))
    return out


def _agreed(mask: Array, taps: Taps, axis: int) -> Array:
    """Return the code that all of a pixel's taps have, or else `MIXED`."""
    out = mask.take(taps.index[:, 0], axis)
    for index in taps.index.T[1:]:
        out |= np.uint8(MIXED) * (mask.take(index, axis) != out)
    return out


def _with_logs(probabilities: Array, kinds: Array) -> Planes:
    """Add a plane for the logarithm of each kind, and one that is 1 where there is data."""
    planes = np.zeros((len(kinds) + 4, *probabilities.shape[1:]), np.float32)
    planes[: len(kinds)], sums = probabilities, planes[-4:-1]
    _add_by_kind(sums, planes[: len(kinds)], kinds)
    planes[-1] = sums.any(axis=0)
    np.log(sums.clip(0.5, CERTAIN, out=sums), out=sums)
    sums *= planes[-1]
    return planes


def _sharpened(means: Planes, kinds: Array) -> Planes:
    """In place, scale the means of `_with_logs` so that each kind adds up to its geometric mean."""
    classes, sums = means[: len(kinds)], np.full_like(means[-4:-1], 1e-6)
    _add_by_kind(sums, classes, kinds)
    gains = means[-4:-1]
    gains /= means[-1].clip(1e-6)
    np.exp(gains, out=gains)
    gains /= sums
    for plane, kind in zip(classes, kinds, strict=True):
        plane *= gains[kind]
    return classes


@kernel
def _means_at(
    planes: Planes,
    rows: Array,
    row_weights: Array,
    columns: Array,
    column_weights: Array,
    ys: Array,
    xs: Array,
    out: Planes,
) -> None:
    """Fill (planes, places) with the weighted sums of `planes` at some pixels of another grid."""
    for i in range(len(ys)):
        y, x = ys[i], xs[i]
        for c in range(len(out)):
            out[c, i] = 0
        for j in range(rows.shape[1]):
            for k in range(columns.shape[1]):
                weight = row_weights[y, j] * column_weights[x, k]
                row, column = rows[y, j], columns[x, k]
                for c in range(len(out)):
                    out[c, i] += weight * planes[c, row, column]
