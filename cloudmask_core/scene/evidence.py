"""Examining a product: its radiometry, and which of its bands hold anything."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.remote import is_remote
from cloudmask_core.scene.metadata import from_tags
from cloudmask_core.scene.radiometry import BY_USER, decide
from cloudmask_core.scene.seams import Seams
from cloudmask_core.scene.survey import Survey, surveys
from cloudmask_core.sensors.missions import (
    BLUE,
    CIRRUS,
    GREEN,
    NIR,
    QUANTIFICATION,
    RED,
    SWIR1,
    SWIR2,
    VISIBLE,
)
from cloudmask_core.sensors.product import BandFile, Product, Radiometry

log = logging.getLogger(__name__)

EVIDENCE_BANDS = (BLUE, GREEN, RED, NIR, CIRRUS, SWIR1, SWIR2)
DARK_WATER = 1500  # in ten-thousandths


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
    if not (declared or (sensor := product.sensor).offset):
        declared = Radiometry.uniform(0, f"{sensor.title}'s format", sensor.quantification)
    for survey in surveys(_by_grid(product, bands)):
        if not survey.whole and (survey.constant.keys() | survey.gaps) & set(used):
            continue
        try:
            radiometry = decide(product.name, survey, declared, offset, scale)
        except CloudmaskError:
            if survey.whole:
                raise
            continue  # patches may have missed the dark pixels, or shown only shade
        break
    _check_required(product.name, survey, required, QUANTIFICATION / radiometry.quantification)
    unusable = (survey.constant.keys() & set(used)) - set(required)
    for band in sorted(unusable):
        log.warning("%s: %s holds no picture, so it is not used.", product.name, band)
    watched = radiometry.source != BY_USER and set(VISIBLE) <= set(used)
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
