"""The one decision on how stored values become reflectance: by user, metadata or pixels."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError, NoDataError, OffsetUnknownError
from cloudmask_core.scene.estimate import HINT, is_sure, odds_of
from cloudmask_core.scene.scale import check_scale, holds_reflectance
from cloudmask_core.scene.survey import Survey, thin
from cloudmask_core.sensors.missions import (
    BLUE,
    CIRRUS,
    NIR,
    OFFSET,
    QUANTIFICATION,
    RED,
    RED_EDGE,
    SHORTWAVE,
)
from cloudmask_core.sensors.product import Radiometry

log = logging.getLogger(__name__)

BY_USER = "the user"
# With the offset, DN 1000 is zero reflectance. Atmospheric correction can push water and shade
# below that, the visible bands furthest, but never these shares of a scene below these values.
VISIBLE_LIMITS = {500: 0.003, 650: 0.015, 800: 0.25}
INFRARED_LIMITS = {700: 0.003, 800: 0.25}
SHORTWAVE_LIMITS = {700: 0.003, 880: 0.03}  # the air adds almost nothing here to over-correct
MIN_PIXELS, MIN_VALUES = 8, 4  # so that neither a stray pixel nor a fill value proves anything
REFUTING_SHARE = 0.05  # of a band below -0.05 in reflectance, which even a user cannot mean
CLIPPED_SHARE = 0.25
# Water vapour hides the ground at 1375 nm, so the cirrus band rests on zero reflectance.
CIRRUS_FLOOR = (990, 1060)
OVERCAST_DN = 5000
SENTINEL2_SCALES = (1, 100, QUANTIFICATION, 65_535)
ADVICE = (
    "give {} for files of baseline 04.00 or later (all since 25 January 2022, and "
    "reprocessed older ones) from ESA, Planetary Computer, Earth Search's sentinel-2-c1-l2a, or an "
    "Earth Engine collection that is not HARMONIZED. Give {} for earlier baselines, for "
    "Earth Engine's HARMONIZED collections, for Sentinel Hub, for other sensors, and wherever it "
    "has been subtracted "
    "already. In Earth Search's sentinel-2-l2a it varies, so give the scene's STAC item instead."
)

Numbers = Mapping[str, Array]  # by band, as ESA's digital numbers with no offset taken off


def decide(
    name: str,
    survey: Survey,
    declared: Radiometry | None,
    offset: float | None,
    scale: float | None,
    leaning: Callable[[], float] = float,
) -> Radiometry:
    """Settle scale and offset. `offset` and `scale`, a quantification, are the user's.

    `leaning` gives the log-odds for the offset from what else the product holds.
    """
    if not survey.typical:
        raise NoDataError(f"{name} holds nothing but nodata.")
    quantification = declared.quantification if declared else QUANTIFICATION
    quantification = scale or (1 if holds_reflectance(name, survey) else quantification)
    factor = np.float32(QUANTIFICATION / quantification)
    numbers = {band: values * factor for band, values in survey.values.items()}
    check_scale(name, survey, numbers, quantification, trusted=scale is not None)
    if declared and declared.quantification != quantification:
        # Whoever rescaled the values may have taken the offset off too.
        none = not any(declared.offsets.values())
        declared = Radiometry.uniform(0, declared.source, quantification) if none else None

    proved = _proved(numbers, declared)
    if offset is not None:
        _check_given(name, numbers, offset)
        if (other := Radiometry.uniform(*proved) if proved else declared) and other.offset_of(
            next(iter(survey.typical))
        ) != offset:
            log.warning("%s: %s overrules %s.", name, spell("offset", int(offset)), other.source)
        found = Radiometry.uniform(offset, BY_USER, quantification)
    else:
        _check_not_twice(name, survey, numbers, factor)
        if not (proved or declared):
            proved = _estimated(name, survey, numbers, quantification, scale, leaning)
        found = (
            Radiometry.uniform(*proved, quantification) if proved else cast(Radiometry, declared)
        )
        if not proved and _refuted({b: v + found.offset_of(b) for b, v in numbers.items()}):
            raise OffsetUnknownError(
                f"The offset in {found.source} would make much of {name} darker than black: "
                f"give the true one with {spell('offset')}."
            )
    plain = survey.fill is not None and (survey.fill * factor <= -OFFSET or survey.fill == 9999)
    zero_is_valid = bool(declared and declared.zero_is_valid)
    return replace(found, fill=survey.fill if plain else None, zero_is_valid=zero_is_valid)


def _proved(numbers: Numbers, declared: Radiometry | None) -> tuple[float, str] | None:
    claims = set(map(declared.offset_of, numbers)) if declared else set()
    if claims <= {0, OFFSET} and too_dark(numbers):
        return 0, "pixels too dark to carry one"
    if declared is None and CIRRUS in numbers:
        low, high = np.percentile(thin(numbers[CIRRUS]), [0.5, 5])
        if CIRRUS_FLOOR[0] <= low and high <= CIRRUS_FLOOR[1]:
            return OFFSET, "the floor of the cirrus band"
    return None


def _estimated(
    name: str,
    survey: Survey,
    numbers: Numbers,
    quantification: float,
    scale: float | None,
    leaning: Callable[[], float],
) -> tuple[float, str]:
    if scale and scale not in SENTINEL2_SCALES:
        return 0, "a scale that is not Sentinel-2's"
    odds = None
    if survey.whole and (ask := HINT.get()):
        factor = np.float32(QUANTIFICATION / quantification)
        odds = odds_of(numbers, {band: plane * factor for band, plane in survey.picture.items()})
        if odds is None and not scale:
            raise CloudmaskError(
                f"The values of {name} are too high for Sentinel-2's reflectance times "
                f"{quantification:g}. If they are Landsat's, give the product with its MTL file, "
                "or "
                f"{spell('sensor', 'landsat')}. Otherwise give the value that stands for a "
                f"reflectance of 1 with {spell('scale')}, and {spell('offset')}."
            )
        if odds is not None:
            hint = ask()
            if is_sure(odds := odds + hint.odds + leaning()):
                return OFFSET * (odds > 0) + 0, hint.source
    some = numbers.get(BLUE, next(iter(numbers.values()), np.zeros(1)))
    raise OffsetUnknownError(
        f"Cannot tell whether the values of {name} carry ESA's +1000 offset (0.1 in "
        f"reflectance): {ADVICE.format(spell('offset', -1000), spell('offset', 0))}",
        bool(np.percentile(thin(some), 1) > OVERCAST_DN),
        odds,
    )


def _check_given(name: str, numbers: Numbers, offset: float) -> None:
    if _refuted({band: values + offset for band, values in numbers.items()}):
        better = 1000 if _refuted(numbers) else 0
        raise CloudmaskError(
            f"With {spell('offset', int(offset))}, much of {name} would be darker than black: "
            f"use {spell('offset', better)}{', as the offset was subtracted twice' * bool(better)}."
        )


def _check_not_twice(name: str, survey: Survey, numbers: Numbers, factor: np.float32) -> None:
    """Scripts often subtract the offset from files that have lost it already."""
    if too_dark(numbers, OFFSET):
        raise OffsetUnknownError(
            f"Many values of {name} lie far below zero, as if the offset had been subtracted from "
            f"values that did not carry it: give {spell('offset', 1000)} to add it back, or "
            f"{spell('offset', 0)} if "
            "the values are right."
        )
    if survey.picture.keys() >= {RED, NIR}:
        red, infrared = (thin(survey.picture[band].ravel()) * factor for band in (RED, NIR))
        land = np.count_nonzero((red <= 1) & (infrared > 500))
        if land > CLIPPED_SHARE * np.count_nonzero(red == red):
            raise OffsetUnknownError(
                f"Much of the red band of {name} is zero over land, as if the offset had been "
                "subtracted from values that did not carry it: get the scene again, or give "
                f"{spell('offset', 0)} if the values are right."
            )


def too_dark(numbers: Numbers, shift: float = 0) -> bool:
    """Whether some band is too dark to carry the offset, with the limits moved by `shift`."""
    for band, values in numbers.items():
        limits = VISIBLE_LIMITS if band <= RED_EDGE else INFRARED_LIMITS
        limits = SHORTWAVE_LIMITS if band in SHORTWAVE else limits
        if any(_reaches(values, limit + shift, share) for limit, share in limits.items()):
            return True
    return False


def _refuted(numbers: Numbers) -> bool:
    return any(_reaches(values, -500, REFUTING_SHARE) for values in numbers.values())


def _reaches(values: Array, limit: float, share: float) -> bool:
    """Whether a share of the values lies below a limit. No one value counts for much of it."""
    needed, below = max(MIN_PIXELS, share * values.size), values[values < limit]
    if below.size < needed:
        return False
    counts = np.unique(some := thin(below), return_counts=True)[1] * (below.size / some.size)
    return bool(np.minimum(counts, needed / MIN_VALUES).sum() >= needed * 0.999)
