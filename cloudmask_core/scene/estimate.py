"""Estimating the offset where nothing proves it, from the pixels and from neighbouring dates.

A small network weighs some 70 numbers that describe a scene. `scripts/build_estimator.py` fits it.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.scene.survey import thin
from cloudmask_core.sensors.missions import (
    BLUE,
    DEFAULT_BANDS,
    GREEN,
    NIR,
    OFFSET,
    RED,
    SWIR1,
    SWIR2,
)

WEIGHTS = Path(__file__).with_name("estimator.npz")
BANDS = (*DEFAULT_BANDS, SWIR1, SWIR2)
PERCENTILES = (0.2, 2, 10, 50, 90)
FEWEST_PIXELS, BRIGHTER_THAN_LAND = 100, 6000
# In log-odds for the offset. Taking a veil for it is the worse mistake: a clear day would come out.
SURE_OF_OFFSET, SURE_OF_NONE = 3.0, -2.0
BOTH_SIDES, ONE_SIDE = 12.0, 5.0  # what the nearest sure dates of a series add
OTHER_SCALE = 0.5  # the probability past which the values are not Sentinel-2's at all


class Hint(NamedTuple):
    """Log-odds for the offset from outside a scene's pixels, and words for what is then decided."""

    odds: float = 0
    source: str = "an estimate from the pixels"


# Asked only for a scene whose offset is not proved. With None, nothing is estimated.
HINT: ContextVar[Callable[[], Hint] | None] = ContextVar("HINT", default=Hint)


def describe(numbers: Mapping[str, Array], picture: Mapping[str, Array]) -> Array:
    """Return the network's inputs; NaN for what a scene lacks. Values are ESA's digital numbers.

    The offset raises every band alike and leaves the contrast. A veil blurs, and has a colour.
    """
    found = np.full((len(BANDS), len(PERCENTILES)), np.nan)
    for row, band in zip(found, BANDS, strict=True):
        if band in numbers and numbers[band].size:
            row[:] = np.percentile(thin(numbers[band], 8000), PERCENTILES)
    levels = [np.arcsinh((found + OFFSET) / 150), np.arcsinh((found[:, 3] - found[:, 1]) / 30)]
    if not picture.keys() >= {GREEN, RED}:
        return np.concatenate([*map(np.ravel, levels), np.full(30, np.nan)])
    lack = np.full_like(picture[RED], np.nan)
    step = max(lack.size // 8000, 1) | 1
    planes = np.stack([picture.get(band, lack) for band in DEFAULT_BANDS])
    planes[planes <= 0] = np.nan
    flat = planes.reshape(len(planes), -1)
    near = [abs(flat[2:, n::step] - flat[2:, : flat.shape[1] - n : step]) for n in (1, 4)]
    flat = flat[:, ::step]
    blue, green, red, nir = flat = flat[:, flat[2] > 0]
    dark = flat[:, np.argsort(red)[: max(len(red) // 30, 1)]]
    spreads = [*(_percentiles(each, (10, 50, 90)) for each in (blue - red, green - red, nir - red))]
    colours = [_percentiles(band - dark[1], (50,)) for band in dark[[0, 2, 3]]]
    colours.append(_percentiles(blue - green, (10, 50, 90)))
    steps = [_percentiles(each, (25, 50, 90)) for pair in near for each in pair]
    sizes = [math.log(len(red) + 1), BLUE in picture, NIR in picture]
    differences = np.arcsinh(np.concatenate([*spreads, *colours]) / 100)
    return np.concatenate([*map(np.ravel, levels), differences, np.log1p(np.ravel(steps)), sizes])


def _percentiles(values: Array, shares: tuple[int, ...]) -> Array:
    known = values[values == values]
    return np.percentile(known, shares) if known.size else np.full(len(shares), np.nan)


def weigh(inputs: Array, weights: Mapping[str, Array]) -> Array:
    """Return the logits of no offset, the offset, and another scale, for (..., inputs)."""
    x = np.concatenate(
        [np.nan_to_num((inputs - weights["mean"]) / weights["spread"]), np.isnan(inputs)], -1
    )
    for layer in range(3):  # each holds several networks side by side
        x = (x if layer else x[..., None, :])[..., None, :] @ weights[f"weight{layer}"]
        x = x[..., 0, :] + weights[f"bias{layer}"]
        x = np.maximum(x, 0) if layer < 2 else x
    return np.asarray(x.mean(axis=-2))


@cache
def _loaded(path: Path) -> dict[str, Array]:
    return dict(np.load(path))


def odds_of(numbers: Mapping[str, Array], picture: Mapping[str, Array]) -> float | None:
    """Return the log-odds that a scene carries the offset; None if its scale is not ESA's."""
    if RED not in numbers or numbers[RED].size < FEWEST_PIXELS:
        return 0
    red, nir = (np.median(thin(numbers.get(band, numbers[RED]))) for band in (RED, NIR))
    if red > BRIGHTER_THAN_LAND and nir > 1.3 * red:  # no cloud or snow is as green as that
        return None
    none, carried, other = logits = weigh(describe(numbers, picture), _loaded(WEIGHTS))
    foreign = other - np.logaddexp.reduce(logits) > math.log(OTHER_SCALE)
    return None if foreign else float(carried - none)


def is_sure(odds: float) -> bool:
    """Whether log-odds are strong enough to go on with."""
    return odds >= SURE_OF_OFFSET or odds <= SURE_OF_NONE


def from_series(before: Iterable[float], after: Iterable[float]) -> Hint:
    """Return what a scene's neighbours in time say, each given by its own odds, nearest first.

    A series may change its offset part-way, so two sides that disagree say nothing.
    """
    sides = [np.sign(next(filter(is_sure, side), 0)) for side in (before, after)]
    odds = (0, ONE_SIDE, BOTH_SIDES)[abs(total := int(sum(sides)))] * np.sign(total)
    return (
        Hint(float(odds), "an estimate from the pixels and neighbouring dates") if odds else Hint()
    )
