"""Telling what form a scene has, and finding the scenes in an archive."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from rasterio.io import DatasetReader

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.raster import remote, zips
from cloudmask_core.raster.files import PathName, located
from cloudmask_core.scene import loose, safe, stac
from cloudmask_core.scene.bands import parse_bands
from cloudmask_core.scene.product import Product
from cloudmask_core.scene.scene import SceneOptions

SceneName = PathName | Sequence[PathName]  # several are a file for each band
MASK_ENDING = "_mask.tif"
FEWEST_BANDS = 3  # that make a folder a scene, and not a folder of scenes with colours for names


def only_file(scene: SceneName) -> str | None:
    """Return the name of a scene that is one raster; None for one of many files."""
    first, *others = _names(scene)
    if others or os.path.isdir(first):
        return None
    if remote.address(first):
        return first if loose.is_raster(first) else None
    products = ".zip", ".xml", ".safe", *stac.ITEM_SUFFIXES
    return None if remote.name_of(first).lower().endswith(products) else first


def _names(scene: object) -> list[str]:
    several = isinstance(scene, Iterable) and not (
        isinstance(scene, str) or hasattr(scene, "shape")
    )
    if not (names := list(map(_name, cast(Iterable[object], scene) if several else [scene]))):
        raise CloudmaskError("Give a scene.")
    return names


def _name(source: object) -> str:
    if isinstance(source, DatasetReader):
        return str(source.name)
    if not isinstance(source, str | os.PathLike):
        raise CloudmaskError(
            f"A scene is a path, an address or a raster open for reading, not a "
            f"{type(source).__name__}: write it to a GeoTIFF first."
        )
    return str(source)


def find_product(scene: SceneName, options: SceneOptions) -> Product:
    """Recognise a SAFE in any form, a STAC item, band files or a multi-band raster."""
    bands = parse_bands(options.bands, "--bands", gaps=True) if options.bands else None
    if raster := only_file(scene):
        return loose.read_multiband(located(raster), bands)
    if len(names := _names(scene)) > 1:
        return _with_its_xml(loose.read_chosen_files(list(map(located, names)), bands))
    if remote.address(names[0]):
        return loose.read_stac(names[0])
    path = Path(located(names[0]))
    if path.name.lower() == "manifest.safe":
        path = path.parent
    if path.is_dir():
        return _read_folder(path)
    if path.suffix.lower() == ".zip":
        return _read_zip(path)
    return safe.read_folder(path) if path.suffix.lower() == ".xml" else loose.read_stac(str(path))


def _read_folder(path: Path) -> Product:
    xml = safe.find_metadata(path)
    product = safe.read_folder(xml) if xml else None
    if product and (product.bands or path.suffix.upper() == ".SAFE"):
        return product
    files = loose.files_of(path)
    folder = loose.read_band_files(path.name, files, stac.items_in(files))
    if not product:
        return _with_its_xml(folder)
    # Beside converted files, the XML proves only that there never was an offset.
    none = product.declared and not any(product.declared.offsets.values())
    return replace(
        folder, level=product.level, declared=product.declared if none else folder.declared
    )


def _with_its_xml(product: Product) -> Product:
    """Band files that still lie in their SAFE have its level and offsets."""
    files = {Path(band.path) for band in product.bands.values()}
    for folder in min(files).parents[:5]:
        inside = all(file.suffix == ".jp2" and file.is_relative_to(folder) for file in files)
        is_safe = inside and folder.suffix.upper() == ".SAFE" and folder.is_dir()
        if is_safe and (xml := safe.find_metadata(folder)):
            whole = safe.read_folder(xml)
            return replace(product, level=whole.level, declared=whole.declared)
    return product


def _read_zip(path: Path) -> Product:
    """Earth Engine and Copernicus Browser send zips of band files."""
    members = zips.members(path)
    if any(safe.METADATA.fullmatch(remote.name_of(member)) for member in members):
        return safe.read_zip(path)
    rasters = [
        zips.gdal_name(path, member) for member in sorted(members) if loose.is_raster(member)
    ]
    texts = (zips.start_of(path, m, stac.MAX_ITEM_BYTES) for m in members if m.endswith(".json"))
    items = list(filter(None, map(stac.parse_item, texts)))
    return replace(loose.read_band_files(path.name, rasters, items), other_files=(path,))


def scenes_in(source: PathName, skip: Path) -> Iterator[str]:
    """Yield a scene, or those that a folder or a pattern holds, but not the masks in `skip`."""
    if remote.address(source) or str(source).startswith("/vsi"):
        yield str(source)
    elif not os.path.exists(source) and (matches := sorted(glob.glob(str(source)))):
        yield from (scene for match in matches for scene in scenes_in(match, skip))
    elif not os.path.isdir(source) or _is_scene(Path(source)):
        if not (Path(source).resolve().parent == skip and str(source).endswith(MASK_ENDING)):
            yield os.path.abspath(source)
    else:
        here = Path(source).resolve()
        for path in sorted(Path(source).iterdir()):
            if _may_hold_a_scene(path, here, skip):
                yield from scenes_in(path, skip)


def _may_hold_a_scene(path: Path, here: Path, skip: Path) -> bool:
    if path.name.startswith((".", "__MACOSX")):
        return False
    if path.is_dir():
        return path.resolve() != skip and not here.is_relative_to(path.resolve())
    if path.suffix.lower() in stac.ITEM_SUFFIXES:  # unless it only describes a raster beside it
        beside = any(path.with_suffix(suffix).exists() for suffix in loose.RASTER_SUFFIXES)
        return not beside and bool(stac.items_in([path]))
    return loose.is_raster(path) or path.suffix.lower() == ".zip"


def _is_scene(folder: Path) -> bool:
    paths = loose.files_of(folder)
    if folder.suffix.upper() == ".SAFE" or any(safe.METADATA.fullmatch(p.name) for p in paths):
        return True
    return len(set(map(loose.band_of, loose.band_files(paths)))) >= FEWEST_BANDS
