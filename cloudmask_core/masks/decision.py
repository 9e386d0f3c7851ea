"""From class probabilities to mask codes, on the model's grid or another."""

from collections.abc import Sequence

import numpy as np

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.compiling import inline, kernel
from cloudmask_core.io.resample import resample
from cloudmask_core.io.taps import Taps
from cloudmask_core.masks.codes import Code

CERTAIN = 65_535  # probabilities travel as uint16; they are all 0 where there is no data
LOGS = np.log(np.arange(CERTAIN + 1, dtype=np.float32).clip(0.5))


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
    kinds, mean = np.array([_kind.py_func(code) for code in codes]), np.empty_like(out[0])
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
    return _decide(probabilities, np.array(codes, np.uint8), _odds(sensitivity))


def decide_on_grid(
    probabilities: Array,
    mask: Array,
    rows: Taps,
    columns: Taps,
    codes: Sequence[int],
    sensitivity: float,
    logs: bool,
) -> Array:
    """As `decide`, after resampling the probabilities; `mask` is the decision before it."""
    settings = np.array(codes, np.uint8), _odds(sensitivity), LOGS[: len(LOGS) * logs]
    return _decide_on_grid(probabilities, mask, *rows, *columns, *settings)


def _odds(sensitivity: float) -> np.float32:
    return np.float32(sensitivity / (100 - sensitivity))


@inline
def _kind(code: int) -> int:
    return 0 if code <= Code.HIGH_CLOUD.value else 1 if code == Code.SHADOW.value else 2


@kernel
def _decide(probabilities: Array, codes: Array, odds: float) -> Array:
    """Work along rows, a class at a time, with selects: each loop vectorises."""
    height, width = probabilities.shape[1:]
    mask = np.empty((height, width), np.uint8)
    sums, best = np.empty((3, width), np.float32), np.empty((3, width), np.uint16)
    winner = np.empty((3, width), np.uint8)
    for y in range(height):
        for kind in range(3):
            for x in range(width):
                sums[kind, x], best[kind, x], winner[kind, x] = 0, 0, Code.NODATA.value
        for c, code in enumerate(codes):
            line, kind = probabilities[c, y], _kind(code)
            total, most, who = sums[kind], best[kind], winner[kind]
            for x in range(width):
                total[x] += np.float32(line[x])
                held = who[x]
                who[x] = code if line[x] > most[x] else held
                most[x] = max(line[x], most[x])
        for x in range(width):
            cloud, shadow, clear = sums[0, x] * odds, sums[1, x], sums[2, x]
            as_cloud, as_shadow, as_clear = winner[0, x], winner[1, x], winner[2, x]
            other = as_shadow if shadow > clear else as_clear
            mask[y, x] = as_cloud if cloud > max(shadow, clear) else other
    return mask


@kernel
def _decide_on_grid(
    probabilities: Array,
    mask: Array,
    rows: Array,
    row_weights: Array,
    columns: Array,
    column_weights: Array,
    codes: Array,
    odds: float,
    logs: Array,
) -> Array:
    """A mix of pixels of one class is of that class, so only class borders are worked out."""
    out = np.empty((len(rows), len(columns)), np.uint8)
    agreed = np.empty(mask.shape[1], np.uint8)
    mixed = np.empty(len(columns), np.uint32)
    disputed = 255
    for y in range(len(rows)):
        for tap in range(rows.shape[1]):
            line = mask[rows[y, tap]]
            for x in range(len(agreed)):
                agreed[x] = line[x] if (tap == 0) | (line[x] == agreed[x]) else disputed
        count = 0
        for x in range(len(columns)):
            out[y, x] = code = agreed[columns[x, 0]]
            differs = code == disputed
            for tap in range(1, columns.shape[1]):
                differs |= agreed[columns[x, tap]] != code
            mixed[count] = x
            count += differs
        blend = np.empty((len(codes), 1, count), np.uint16)
        totals, kinds = np.zeros(len(codes), np.float32), np.zeros((3, 3), np.float32)
        here, plain, logged = kinds[0], kinds[1], kinds[2]
        for i in range(count):
            x, known = mixed[i], np.float32(0)
            for j in range(rows.shape[1]):
                for k in range(columns.shape[1]):
                    row, column = rows[y, j], columns[x, k]
                    if mask[row, column]:
                        weight = row_weights[y, j] * column_weights[x, k]
                        known += weight
                        for c, code in enumerate(codes):
                            totals[c] += weight * np.float32(probabilities[c, row, column])
                            here[_kind(code)] += probabilities[c, row, column]
                        for kind in range(3 if len(logs) else 0):
                            plain[kind] += weight * here[kind]
                            logged[kind] += weight * logs[min(int(here[kind]), CERTAIN)]
                            here[kind] = 0
            for kind in range(3):
                gain = np.exp(logged[kind] / known) / plain[kind] if plain[kind] else 1
                for c, code in enumerate(codes):
                    if _kind(code) == kind:
                        blend[c, 0, i], totals[c] = min(np.ceil(totals[c] * gain), CERTAIN), 0
                plain[kind] = logged[kind] = 0
        decided = _decide(blend, codes, odds)
        for i in range(count):
            out[y, mixed[i]] = decided[0, i]
    return out
