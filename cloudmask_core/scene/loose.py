"""Scenes outside a SAFE: a folder of band files, or one raster with several bands."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cloudmask_core.choices import BANDS
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.raster.files import open_raster
from cloudmask_core.scene.bands import band_in
from cloudmask_core.scene.product import OFFSET, BandFile, Declared, Product

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".img")
FIRST_BASELINE_WITH_OFFSET = 400
MAX_ITEM_BYTES = 4 << 20


def read_band_folder(folder: Path) -> Product:
    """Find one file for each band by its name, and a STAC item beside them."""
    paths = sorted([*folder.iterdir(), *folder.glob("R[126]0m/*")])
    rasters = [
        path
        for path in paths
        if path.suffix.lower() in RASTER_SUFFIXES and not path.name.startswith((".", "MSK_"))
    ]
    found: dict[str, Path] = {}
    for path in rasters:
        band = band_in(path.stem)
        if band and _scene_of(found.setdefault(band, path)) != _scene_of(path):
            raise CloudmaskError(
                f"{folder.name} has two files for {band}, {found[band].name} and {path.name}: "
                "keep each scene in a folder of its own."
            )
    if not found:
        raise CloudmaskError(
            f"{folder.name} is neither a SAFE product nor a folder of band files such as B02.tif."
        )
    first = next(iter(found.values()))
    classification = next((path for path in rasters if "SCL" in path.stem.upper()), None)
    product = Product(
        folder.name,
        {band: BandFile(str(path)) for band, path in found.items()},
        scene_classification=str(classification) if classification else None,
        other_files=(classification,) if classification else (),
    )
    if re.search("_[FS]RE_B", first.name):
        declared = Declared(dict.fromkeys(BANDS, 0.0), "Theia's format")
        return replace(product, level="l2a", declared=declared, zero_is_valid=True)
    items = [_stac_properties(path) for path in paths if path.suffix.lower() == ".json"]
    return _described(product, f"{folder.name} {first.name}", next(filter(None, items), {}))


def read_multiband(path: Path, names: Sequence[str] | None) -> Product:
    """Name a raster's bands from `names`, or else from their descriptions."""
    with open_raster(path) as dataset:
        count, descriptions, dtypes = dataset.count, dataset.descriptions, dataset.dtypes
        sources = tuple(map(Path, dataset.files))
    if "uint8" in dtypes:
        raise CloudmaskError(
            f"{path.name} holds 8-bit values, so it is a picture or a mask, not reflectance."
        )
    if names and len(names) != count:
        raise CloudmaskError(f"{path.name} has {count} bands, but --bands names {len(names)}.")
    names = names or [band_in(description) or "" for description in descriptions]
    if count == 1 and not any(names):
        raise CloudmaskError(
            f"{path.name} has one band: give the folder of band files, or a multi-band raster."
        )
    named = [name for name in names if name]
    if not named or len(set(named)) < len(named):
        raise CloudmaskError(
            f"{path.name} has {count} {'ambiguously named' if named else 'unnamed'} bands: "
            "name them in order, for example --bands B02,B03,B04,B08."
        )
    bands = {name: BandFile(str(path), index) for index, name in enumerate(names, 1) if name}
    return _described(Product(path.name, bands, other_files=sources), path.name, {})


def _scene_of(path: Path) -> str:
    """Return a band file's name without what tells versions of one band apart."""
    return re.sub(r"_[126]0m$|_[FS]RE", "", path.stem)


def _stac_properties(path: Path) -> Mapping[str, Any]:
    """Return the properties of a STAC item; nothing for any other JSON file."""
    try:
        with path.open("rb") as file:
            item = json.loads(file.read(MAX_ITEM_BYTES))
        return dict(item["properties"]) if "stac_version" in item else {}
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}


def _described(product: Product, names: str, item: Mapping[str, Any]) -> Product:
    """Add the level and the offset that a STAC item or a product's name gives away."""
    names += f" {item.get('s2:product_uri', '')}"
    levels = set(re.findall(r"(?:MSI|(?<![A-Z0-9]))(L1C|L2A)(?![A-Z0-9])", names.upper()))
    stated = str(item.get("s2:processing_baseline", "")).replace(".", "")
    baseline = re.fullmatch(r"(\d{4})", stated) or re.search(r"_N(\d{4})_", names)
    declared = None
    if item.get("earthsearch:boa_offset_applied") is True:
        declared = Declared(dict.fromkeys(BANDS, 0.0), "the STAC item")
    elif baseline and int(baseline[1]) < FIRST_BASELINE_WITH_OFFSET:
        declared = Declared(dict.fromkeys(BANDS, 0.0), "the processing baseline")
    elif baseline and all(band.path.lower().endswith(".jp2") for band in product.bands.values()):
        # Converted files may have lost the offset and kept the name; ESA's own have not.
        declared = Declared(dict.fromkeys(BANDS, OFFSET), "the processing baseline", certain=False)
    level = levels.pop().lower() if len(levels) == 1 else None
    return replace(product, level=level, declared=declared)
