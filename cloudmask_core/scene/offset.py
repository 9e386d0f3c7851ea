"""Deciding how digital numbers become reflectance: from the user, from metadata or by proof."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError
from cloudmask_core.raster.files import open_raster
from cloudmask_core.scene.product import OFFSET, QUANTIFICATION, Declared, Product
from cloudmask_core.scene.values import eroded, read_values

log = logging.getLogger(__name__)

EVIDENCE_BANDS = ("B02", "B03", "B04", "B08", "B10", "B11", "B12")
PATCH = 256
SURVEY_SIDE = 1500
MAX_REFLECTANCE = 10  # floats that stay below this are reflectance, not digital numbers
# With the offset, DN 1000 is zero reflectance. Atmospheric correction can push water and shade
# below that, the visible bands furthest, but never these shares of a scene below these values.
VISIBLE_LIMITS = {500: 0.003, 650: 0.015, 800: 0.25}
INFRARED_LIMITS = {700: 0.003, 800: 0.25}
SHORTWAVE_LIMITS = {700: 0.003, 880: 0.03}  # the air adds almost nothing here to over-correct
MIN_PIXELS = 8
MAX_PER_CENT, MAX_CODE, MAX_DN = 130, 20, 20_000
# Water vapour hides the ground at 1375 nm, so the cirrus band rests on zero reflectance.
CIRRUS_FLOOR = (990, 1060)
OVERCAST_DN = 5000

Samples = Mapping[str, Array]


def decide_radiometry(product: Product, bands: Sequence[str], chosen: float | None) -> Declared:
    """Return the offsets and quantification of `bands`. `chosen` is the user's offset, if any."""
    declared = product.declared
    if declared and declared.certain and chosen in (None, declared.offsets[bands[0]]):
        with open_raster(product.bands[bands[0]].path) as dataset:
            if "float" not in dataset.dtypes[0]:  # which may have been turned into reflectance
                return declared
    with ExitStack() as stack:
        paths = {band.path for band in product.bands.values()}
        datasets = {path: stack.enter_context(open_raster(path)) for path in paths}
        declared = declared or _from_tags(product, bands, datasets)
        for samples in _samples(product, bands, datasets):
            if found := _decide(product.name, samples, declared, chosen):
                return found
    if not samples:
        raise CloudmaskError(f"{product.name} holds nothing but nodata.")
    darkest = np.percentile(samples.get("B02", next(iter(samples.values()))), 1)
    raise OffsetUnknownError(product.name, overcast=bool(darkest > OVERCAST_DN))


def _decide(
    name: str, samples: Samples, declared: Declared | None, chosen: float | None
) -> Declared | None:
    if not samples:
        return None
    quantification = declared.quantification if declared else QUANTIFICATION
    if all(v.dtype.kind == "f" and np.median(v) < MAX_REFLECTANCE for v in samples.values()):
        offset = (chosen or 0) / QUANTIFICATION
        return Declared.uniform(
            offset, "--offset" if chosen else "values that are reflectance already", 1
        )
    if chosen is not None:
        if chosen and any(np.median(values) < min(VISIBLE_LIMITS) for values in samples.values()):
            raise CloudmaskError(
                f"Most of a band of {name} lies far below 1000, so its values cannot carry the "
                "offset: use --offset 0."
            )
        if declared and declared.offsets[next(iter(samples))] != chosen:
            log.warning("%s: --offset %g overrules %s.", name, chosen, declared.source)
        return Declared.uniform(chosen, "--offset", quantification)
    if quantification == QUANTIFICATION:
        _check_scale(name, samples)
        if any(map(_too_dark, samples, samples.values(), strict=True)):
            return Declared.uniform(0, "pixels too dark to carry one")
    if declared is None and "B10" in samples:
        low, high = np.percentile(samples["B10"], [0.5, 5])
        if CIRRUS_FLOOR[0] <= low and high <= CIRRUS_FLOOR[1]:
            return Declared.uniform(OFFSET, "the floor of the cirrus band")
    return declared


def _check_scale(name: str, samples: Samples) -> None:
    """Other scales would pass for a very dark scene, or for a cloudy one."""
    brightest = max(values.max() for values in samples.values())
    floats = all(values.dtype.kind == "f" for values in samples.values())
    if brightest == np.iinfo(np.uint8).max or brightest < (MAX_PER_CENT if floats else MAX_CODE):
        fault = f"none passes {brightest:g}, as in a picture, a mask or per cents"
    elif any(np.mean(values > MAX_DN) > 0.25 for values in samples.values()):
        fault = f"many pass {MAX_DN}, as when reflectance is stretched to 65535"
    else:
        return
    raise CloudmaskError(
        f"The values of {name} do not look like reflectance times 10000: {fault}. "
        "Rescale them, or if they are right, give --offset."
    )


def _too_dark(band: str, values: Array) -> bool:
    limits = VISIBLE_LIMITS if band < "B06" else INFRARED_LIMITS
    if band in ("B10", "B11", "B12"):
        limits = SHORTWAVE_LIMITS
    return any(
        np.count_nonzero(values < limit) >= max(MIN_PIXELS, share * values.size)
        for limit, share in limits.items()
    )


def _from_tags(
    product: Product, bands: Sequence[str], datasets: Mapping[str, Any]
) -> Declared | None:
    """Read GDAL's scale and offset, where they say more than the usual 1/10000."""
    tags = {
        band: (datasets[f.path].scales[f.index - 1], datasets[f.path].offsets[f.index - 1])
        for band, f in product.bands.items()
    }
    scale, offset = tags[bands[0]]
    if not 0 < scale < 1 or (not offset and round(1 / scale) == QUANTIFICATION):
        return None
    offsets = {band: round(offset / scale, 2) for band, (_, offset) in tags.items()}
    return Declared(offsets, "the file's scale and offset", round(1 / scale, 2), certain=False)


def _samples(
    product: Product, bands: Sequence[str], datasets: Mapping[str, Any]
) -> Iterator[Samples]:
    """Yield valid values by band: of a large scene first a few patches, then all of it thinned."""
    files = {b: f for b, f in product.bands.items() if b in EVIDENCE_BANDS or b in bands}
    large = max(datasets[files[bands[0]].path].shape) > SURVEY_SIDE
    for patches in (True, False)[not large :]:
        samples = {}
        for path in {file.path for file in files.values()}:
            dataset = datasets[path]
            here = {band: file.index for band, file in files.items() if file.path == path}
            pieces = [
                read_values(dataset, list(here.values()), window, product.zero_is_valid, step)
                for window, step in _places(dataset.width, dataset.height, patches)
            ]
            for position, band in enumerate(here):
                samples[band] = np.concatenate([_interior(piece[position]) for piece in pieces])
        yield {band: samples[band] for band in files if samples[band].size}


def _places(width: int, height: int, patches: bool) -> list[tuple[Window, int]]:
    if not patches:
        return [(Window(0, 0, width, height), -(-max(width, height) // SURVEY_SIDE))]
    corners = [(width * x // 6, height * y // 6) for x, y in ((1, 1), (5, 2), (3, 3), (2, 5))]
    return [(Window(x, y, min(PATCH, width - x), min(PATCH, height - y)), 1) for x, y in corners]


def _interior(values: Array) -> Array:
    """Return the values away from nodata, which earlier resampling may have mixed into them."""
    valid = values != 0
    inner = eroded(eroded(valid))
    kept: Array = values[inner if inner.any() else valid]
    return kept
