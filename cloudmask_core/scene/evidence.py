"""Examining a product: its radiometry, and which of its bands hold anything."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.raster import Raster, middle_of
from cloudmask_core.io.remote import is_remote
from cloudmask_core.scene.metadata import from_tags
from cloudmask_core.scene.radiometry import BY_USER, decide
from cloudmask_core.scene.scale import MAX_REFLECTANCE, holds_reflectance
from cloudmask_core.scene.seams import Seams
from cloudmask_core.scene.survey import Survey, surveys
from cloudmask_core.sensors import landsat
from cloudmask_core.sensors.missions import (
    BLUE,
    CIRRUS,
    GREEN,
    NIR,
    QUALITY_LEGENDS,
    QUANTIFICATION,
    RED,
    SCL,
    SWIR1,
    SWIR2,
    VISIBLE,
)
from cloudmask_core.sensors.product import BandFile, Product, Radiometry

log = logging.getLogger(__name__)

EVIDENCE_BANDS = (BLUE, GREEN, RED, NIR, CIRRUS, SWIR1, SWIR2)
DARK_WATER = 1500  # in ten-thousandths
NAME_ODDS, VEIL_ODDS = 4.0, 3.0  # for a recent baseline in a name; and against, under cloud
SCL_CLOUDS = (8, 9, 10)
LANDSAT_FLOOR = 4900  # the least median of a band as the USGS delivers it: Level 1 is black at 5000


class Findings(NamedTuple):
    """`unusable` are bands to do without. See `Scene` for `may_be_mixed`."""

    radiometry: Radiometry
    unusable: set[str]
    may_be_mixed: bool


def examine(
    product: Product,
    required: Sequence[str],
    used: Sequence[str],
    offset: float | None,
    scale: float | None,
) -> Findings:
    """Settle the radiometry of the bands that are `used`, given the user's offset and scale."""
    bands = [band for band in product.bands if band in EVIDENCE_BANDS or band in used]
    declared = product.declared
    if declared and offset in (None, declared.offset_of(used[0])) and _as_delivered(product, used):
        if scale not in (None, declared.quantification):
            log.warning(
                "%s: %s is not used, as %s gives it.", product.name, spell("scale"), declared.source
            )
        return Findings(declared, set(), False)
    declared = from_tags(product, bands) or declared
    for survey in surveys(_by_grid(product, bands)):
        if not survey.whole and (survey.constant.keys() | survey.gaps) & set(used):
            continue
        try:
            own = declared if product.sensor.offset else _not_esas(product, survey, declared, scale)
            radiometry = decide(
                product.name, survey, own, offset, scale, partial(_leaning, product)
            )
        except CloudmaskError:
            if survey.whole:
                raise
            continue  # patches may have missed the dark pixels, or shown only shade
        break
    _check_required(product.name, survey, required, QUANTIFICATION / radiometry.quantification)
    unusable = (survey.constant.keys() & set(used)) - set(required)
    for band in sorted(unusable):
        log.warning("%s: %s holds no picture, so it is not used.", product.name, band)
    watched = (
        radiometry.source != BY_USER and bool(product.sensor.offset) and set(VISIBLE) <= set(used)
    )
    if watched and survey.picture:
        seams = Seams(product.name, *next(iter(survey.picture.values())).shape)
        seams.see(0, survey.picture, QUANTIFICATION / radiometry.quantification)
        seams.check()
    certain = bool(product.declared and product.declared.certain)
    return Findings(
        replace(radiometry, certain=certain, gaps=frozenset(survey.gaps)),
        unusable,
        watched and not survey.whole,
    )


def _leaning(product: Product) -> float:
    """Return log-odds for the offset. Where SCL sees cloud, a raised floor may well be a veil."""
    odds = NAME_ODDS * product.recent
    if product.quality and product.quality.legend == QUALITY_LEGENDS[SCL]:
        with suppress(CloudmaskError), Raster(product.quality.file.path) as raster:
            codes = raster.read([product.quality.file.index], middle_of(raster))
            odds -= VEIL_ODDS * bool(np.isin(codes, SCL_CLOUDS).mean() > 0.9)
    return odds


def _not_esas(
    product: Product, survey: Survey, declared: Radiometry | None, scale: float | None
) -> Radiometry:
    """Return the radiometry of another sensor's values, which never carry ESA's offset."""
    sensor, darkest = product.sensor, min(map(np.median, survey.values.values()), default=0)
    floats = darkest < MAX_REFLECTANCE and holds_reflectance(product.name, survey)
    if declared and not floats and scale in (None, declared.quantification):
        return declared
    if sensor.title.startswith("Landsat") and not scale and darkest > LANDSAT_FLOOR:
        if product.level == "l2a":
            return landsat.SURFACE
        raise CloudmaskError(
            f"{product.name} holds Landsat's own numbers, which only its MTL file turns into "
            "reflectance: keep that file beside the bands, or for Level 2 give "
            f"{spell('level', 'l2a')}."
        )
    return Radiometry.uniform(0, "the sensor's format", sensor.quantification)


def _as_delivered(product: Product, used: Sequence[str]) -> bool:
    """Whether nobody can have changed the values: a SAFE's own files, or an archive's."""
    paths = [product.bands[band].path for band in used]
    if not product.declared or not (
        product.declared.certain
        or (all(map(is_remote, paths)) and not any(product.declared.offsets.values()))
    ):
        return False
    with Raster(paths[0]) as raster:
        return bool(raster.dtypes[0] == "uint16")


def _by_grid(product: Product, bands: Sequence[str]) -> list[dict[str, BandFile]]:
    places = {}
    for path in {product.bands[band].path for band in bands}:
        with Raster(path) as raster:
            places[path] = raster.shape, tuple(raster.transform)
    groups: dict[object, dict[str, BandFile]] = {}
    for band in sorted(bands):
        groups.setdefault(places[product.bands[band].path], {})[band] = product.bands[band]
    return list(groups.values())


def _check_required(name: str, survey: Survey, required: Sequence[str], factor: float) -> None:
    """Refuse a band with no picture in it, unless it is the zero of dark water."""
    others = [values.max() * factor for values in survey.values.values()]
    for band in sorted(survey.constant.keys() & set(required)):
        value = survey.constant[band]
        if others and not (value * factor <= 1 and max(others) < DARK_WATER):
            held = "only nodata" if np.isnan(value) else "only one or two values"
            raise CloudmaskError(
                f"The band {band} of {name} holds {held}, so it is no picture: "
                "check the bands' names, or get the scene again."
            )
