"""What names, tags and a STAC item give away about loose files: their level and their offset."""

import re
from dataclasses import replace

from cloudmask_core.raster.remote import name_of
from cloudmask_core.scene.product import OFFSET, Declared, Product
from cloudmask_core.scene.stac import Item

FIRST_BASELINE_WITH_OFFSET = 400


def described(product: Product, names: str, item: Item | None) -> Product:
    """Add the level and the offset. `names` are those of the files and of their folder."""
    if re.search("_[FS]RE_B", names):
        declared = Declared.uniform(0, "Theia's format")
        return replace(product, level="l2a", declared=declared, zero_is_valid=True)
    properties = item.properties if item else {}
    names += f" {item and item.name} {properties.get('s2:product_uri', '')}"
    levels = set(re.findall(r"(?:MSI|(?<![A-Z0-9]))(L1C|L2A)(?![A-Z0-9])", names.upper()))
    level = levels.pop().lower() if len(levels) == 1 else None
    return replace(product, level=level, declared=_offset(product, names, item))


def _offset(product: Product, names: str, item: Item | None) -> Declared | None:
    properties, paths = item.properties if item else {}, [b.path for b in product.bands.values()]
    if re.search(r"Sentinel-2_L\w\w_B\w\w_\(?Raw", names):
        # Its 16-bit files spread reflectance over all their values; its floats are reflectance.
        return Declared.uniform(0, "Copernicus Browser's format", 65_535, certain=False)
    stated = str(properties.get("s2:processing_baseline", "")).replace(".", "")
    baseline = re.fullmatch(r"(\d{4})", stated) or re.search(r"_N(\d{4})_", names)
    earth_search = properties.get("earthsearch:boa_offset_applied")
    if earth_search is True:
        return Declared.uniform(0, "the STAC item")
    if baseline and int(baseline[1]) < FIRST_BASELINE_WITH_OFFSET:
        return Declared.uniform(0, "the processing baseline")
    # Converted files may have lost the offset and kept the rest; those as delivered have not.
    if baseline and all(name_of(path).lower().endswith(".jp2") for path in paths):
        return Declared.uniform(OFFSET, "the processing baseline", certain=False)
    if not (item and item.lists(paths)) or earth_search is False:  # which is often untrue
        return None
    claimed = item.offset == OFFSET or (baseline and item.planetary_computer)
    return Declared.uniform(OFFSET, "the STAC item", certain=False) if claimed else None
