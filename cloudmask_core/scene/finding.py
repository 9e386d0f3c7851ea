"""Telling what form a scene has, and finding the scenes in an archive."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote, zips
from cloudmask_core.io.files import PathName, located
from cloudmask_core.io.lists import listed
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene import band_files, stac
from cloudmask_core.sensors import safe
from cloudmask_core.sensors.bands import parse_bands
from cloudmask_core.sensors.identity import of_its_sensor
from cloudmask_core.sensors.product import Product

SceneName = PathName | Sequence[PathName]  # several are a file for each band
MASK_ENDING = "_mask.tif"
FEWEST_BANDS = 3  # that make a folder a scene, and not a folder of scenes with colours for names


class Form(NamedTuple):
    """A file that stands for a scene of several. `listed` says whether one in a folder counts."""

    suffixes: tuple[str, ...]
    read: Callable[[Path], Product]
    listed: Callable[[Path], bool] = lambda _: False


def _form_of(name: str | Path) -> Form | None:
    return next((f for f in FORMS if remote.name_of(name).lower().endswith(f.suffixes)), None)


def only_file(scene: SceneName) -> str | None:
    """Return the name of a scene that is one raster; None for one of many files."""
    first, *others = _names(scene)
    if remote.address(first) and not others:
        return first if band_files.is_raster(first) else None
    return None if others or os.path.isdir(first) or _form_of(first) else first


def _names(scene: SceneName) -> list[str]:
    if not (names := list(map(str, listed(scene)))):
        raise CloudmaskError("Give a scene.")
    return names


def find_product(scene: SceneName, options: SceneOptions) -> Product:
    """Recognise a SAFE in any form, a STAC item, band files or a multi-band raster."""
    bands = parse_bands(options.bands, "bands", gaps=True) if options.bands else None
    first, *others = names = _names(scene)
    if raster := only_file(scene):
        product = band_files.read_multiband(located(raster), bands)
    elif others:
        product = _with_its_xml(band_files.read_chosen_files(list(map(located, names)), bands))
    elif remote.address(first):
        product = band_files.read_stac(first)
    else:
        path, form = Path(located(first)), _form_of(first)
        product = form.read(path) if form and not path.is_dir() else _read_folder(path)
    return of_its_sensor(product, options.sensor)


def _read_folder(path: Path) -> Product:
    xml = safe.find_metadata(path)
    product = safe.read_folder(xml) if xml else None
    if product and (product.bands or path.suffix.upper() == ".SAFE"):
        return product
    files = band_files.files_of(path)
    folder = band_files.read_band_files(path.name, files, stac.items_in(files))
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
        zips.gdal_name(path, member) for member in sorted(members) if band_files.is_raster(member)
    ]
    texts = (zips.start_of(path, m, stac.MAX_ITEM_BYTES) for m in members if m.endswith(".json"))
    items = list(filter(None, map(stac.parse_item, texts)))
    return replace(band_files.read_band_files(path.name, rasters, items), other_files=(path,))


def _is_item(path: Path) -> bool:
    """One that only describes a raster beside it is not a scene of its own."""
    beside = any(path.with_suffix(suffix).exists() for suffix in band_files.RASTER_SUFFIXES)
    return not beside and bool(stac.items_in([path]))


FORMS = (
    Form((".zip",), _read_zip, lambda _: True),
    Form((".xml",), safe.read_folder),
    Form((".safe",), lambda manifest: _read_folder(manifest.parent)),
    Form(stac.ITEM_SUFFIXES, lambda path: band_files.read_stac(str(path)), _is_item),
)
SUFFIXES = (*band_files.RASTER_SUFFIXES, *(suffix for form in FORMS for suffix in form.suffixes))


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
    return form.listed(path) if (form := _form_of(path)) else band_files.is_raster(path)


def _is_scene(folder: Path) -> bool:
    paths = band_files.files_of(folder)
    if folder.suffix.upper() == ".SAFE" or any(safe.METADATA.fullmatch(p.name) for p in paths):
        return True
    return len(set(map(band_files.band_of, band_files.named_after_bands(paths)))) >= FEWEST_BANDS
