"""What names, tags and a STAC item give away about loose files: their level and their offset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.remote import name_of
from cloudmask_core.scene.stac import Item
from cloudmask_core.scene.values import THEIA_NODATA
from cloudmask_core.sensors.identity import date_in
from cloudmask_core.sensors.missions import OFFSET, QUANTIFICATION
from cloudmask_core.sensors.product import Product, Radiometry

FIRST_BASELINE_WITH_OFFSET = 400
BASELINE = re.compile(r"_N(\d{4})(?!\d)")
OFFSET_TAG, MASKED_TAG = "CLOUDMASK_OFFSET", "CLOUDMASK_MASKED"
COMPOSITE_TAG = "CLOUDMASK_COMPOSITE"
THEIA = replace(Radiometry.uniform(0, "Theia's format"), zero_is_valid=True)


def described(product: Product, names: str, item: Item | None) -> Product:
    """Add the date, the level and the offset. `names` are the files' and their folder's."""
    stated = str(item.properties.get("datetime")) if item else ""
    product = replace(product, date=date_in(stated) or product.date or date_in(names))
    if re.search("_[FS]RE_B", names):
        return replace(product, level="l2a", declared=THEIA)
    properties = item.properties if item else {}
    names += f" {item and item.name} {properties.get('s2:product_uri', '')}"
    levels = set(re.findall(r"(?:MSI|(?<![A-Z0-9]))(L1C|L2A)(?![A-Z0-9])", names.upper()))
    level = levels.pop().lower() if len(levels) == 1 else None
    recent = (baseline := BASELINE.search(names)) and int(baseline[1]) >= FIRST_BASELINE_WITH_OFFSET
    return replace(
        product, level=level, declared=_offset(product, names, item), recent=bool(recent)
    )


def _offset(product: Product, names: str, item: Item | None) -> Radiometry | None:
    properties, paths = item.properties if item else {}, [b.path for b in product.bands.values()]
    if re.search(r"Sentinel-2_L\w\w_B\w\w_\(?Raw", names):
        # Its 16-bit files spread reflectance over all their values; its floats are reflectance.
        return Radiometry.uniform(0, "Copernicus Browser's format", 65_535)
    stated = str(properties.get("s2:processing_baseline", "")).replace(".", "")
    baseline = re.fullmatch(r"(\d{4})", stated) or BASELINE.search(names)
    earth_search = properties.get("earthsearch:boa_offset_applied")
    if earth_search is True:
        return Radiometry.uniform(0, "the STAC item")
    oldest = re.search(r"S2A_(OPER|USER)_\w+_201[56]", names)  # the layout until December 2016
    if oldest or (baseline and int(baseline[1]) < FIRST_BASELINE_WITH_OFFSET):
        return Radiometry.uniform(0, "the processing baseline")
    # Converted files may have lost the offset and kept the rest; those as delivered have not.
    if baseline and all(name_of(path).lower().endswith(".jp2") for path in paths):
        return Radiometry.uniform(OFFSET, "the processing baseline")
    if not (item and item.lists(paths)) or earth_search is False:  # which is often untrue
        return None
    claimed = item.offset == OFFSET or (baseline and item.planetary_computer)
    return Radiometry.uniform(OFFSET, "the STAC item") if claimed else None


def from_tags(product: Product, bands: Sequence[str]) -> Radiometry | None:
    """Read GDAL's scale and offset, where they say more than the usual 1/10000 or are our own."""
    tags: dict[str, tuple[float, float]] = {}
    copied: Any = None
    for path in {product.bands[band].path for band in bands}:
        with Raster(path) as raster:
            own_tags = raster.tags()
            theia = raster.nodata == THEIA_NODATA and MASKED_TAG in own_tags  # as `apply` wrote it
            ours = theia or own_tags.get(OFFSET_TAG) == "0"
            whole = "float" not in raster.dtypes[0]
            copied = copied or (product.sensor.offset and _copied_from_safe(raster))
            tags |= {
                band: (raster.scales[file.index - 1], raster.offsets[file.index - 1])
                for band in bands
                if (file := product.bands[band]).path == path
            }
    scale, offset = tags[bands[0]]
    if not 0 < scale <= 1:
        return None
    if scales := {s for s, _ in tags.values() if abs(s / scale - 1) > 1e-3 and 1 not in (s, scale)}:
        raise CloudmaskError(
            f"The bands of {product.name} are tagged with different scales, {scale:g} and "
            f"{scales.pop():g}: give them all the same."
        )
    in_numbers = abs(offset) >= 10  # as some tools write ESA's -1000
    quantification = QUANTIFICATION if scale == 1 and (whole or in_numbers) else round(1 / scale, 2)
    if not (offset or ours) and quantification in (1, QUANTIFICATION):
        return copied or None
    factor = 1 if in_numbers else quantification
    offsets = {band: round(own * factor, 6) for band, (_, own) in tags.items()}
    return Radiometry(offsets, "the file's scale and offset", quantification, False, theia)


def _copied_from_safe(raster: Raster) -> Radiometry | None:
    """GDAL's Sentinel-2 driver turns a product's XML into tags, which its copies keep."""
    tags = raster.tags() | raster.tags(1)
    stated = tags.get("RADIO_ADD_OFFSET") or tags.get("BOA_ADD_OFFSET") or ""
    if re.fullmatch(r"-?\d{1,4}", stated):
        return Radiometry.uniform(int(stated), "the product's tags")
    if not (baseline := re.fullmatch(r"(\d\d)\.(\d\d)", tags.get("PROCESSING_BASELINE", ""))):
        return None
    recent = int(baseline[1] + baseline[2]) >= FIRST_BASELINE_WITH_OFFSET
    return Radiometry.uniform(OFFSET * recent + 0, "the processing baseline")
