"""Finding the scenes in a folder, a pattern, a cube or a collection."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote
from cloudmask_core.io.files import PART_MARK, PathName
from cloudmask_core.io.lists import listed
from cloudmask_core.io.output import is_ours
from cloudmask_core.io.raster import Raster
from cloudmask_core.scene import band_files
from cloudmask_core.scene.band_files import MASK_ENDING
from cloudmask_core.scene.finding import form_of
from cloudmask_core.sensors import landsat, safe
from cloudmask_core.sensors.missions import ROLES

FEWEST_BANDS = 3  # that make a folder a scene, and not a folder of scenes with colours for names


def every_scene(
    sources: Any, skip: Path | None = None, endings: tuple[str, ...] = (MASK_ENDING,)
) -> list[str]:
    """Return each scene once, but none of our own files that only lie among them.

    Those are masks, and what has one of `endings` in the folder `skip`, where a job writes.
    """
    found = {}
    for source in listed(sources):
        for scene in scenes_in(source, skip):
            inside = os.path.isfile(scene) and Path(scene).resolve().parent == skip
            mask = scene != str(source) and scene.endswith(MASK_ENDING) and is_ours(Path(scene))
            if not (mask or (inside and scene.endswith(endings))):
                found[remote.identity(scene)] = scene
    if not found:
        raise CloudmaskError(
            "No scene was found: give .SAFE folders, zips, band folders or rasters."
        )
    return list(found.values())


def several_scenes(given: Any) -> list[str]:
    """Return the scenes, if there are more than one. Files of one band each make one."""
    with suppress(CloudmaskError):  # opening it as one scene will say why
        if len(scenes := every_scene(given)) > 1 and not all(map(is_single, map(Path, scenes))):
            return scenes
    return []


def scenes_in(source: PathName, skip: Path | None) -> Iterator[str]:
    """Yield a scene, or those that a folder, a cube or a pattern holds, less the folder `skip`."""
    path = Path(source)
    if remote.address(source) or str(source).startswith("/vsi"):
        yield str(source)
    elif not os.path.exists(source) and (matches := sorted(glob.glob(str(source)))):
        sidecars = (".aux.xml", ".ovr", ".msk", ".hdr", "_MD5.txt", "_ANG.txt", "_stac.json")
        wanted = (match for match in matches if not match.endswith(sidecars))
        yield from (scene for match in wanted for scene in scenes_in(match, skip))
    elif not os.path.isdir(source) or form_of(path):
        yield from _scenes_of_file(Path(os.path.abspath(source)))
    elif len(granules := safe.old_granules(path)) > 1:
        yield from map(os.path.abspath, granules)
    elif len(firsts := _scenes_of_band_files(path)) > 1:
        # Among the band files of many scenes, one that is incomplete is to fail, and not to vanish.
        for files in band_files.scenes_of(path).values():
            if any(band_files.band_of(file) in ROLES for file in files):
                yield from _scenes_of_file(files[0].absolute())
        for inner in sorted(path.iterdir()):
            if _may_hold_a_scene(inner, path.resolve(), skip) and not is_single(inner):
                yield from scenes_in(inner, skip)
    elif firsts or granules or path.suffix.upper() == ".SAFE" or _has_metadata(path):
        yield os.path.abspath(source)
    else:
        here = path.resolve()
        for inner in sorted(path.iterdir()):
            if _may_hold_a_scene(inner, here, skip):
                yield from scenes_in(inner, skip)


def _scenes_of_file(path: Path) -> list[str]:
    parts: Collection[str] = ()
    if mtl := _its_landsat_product(path):
        path = mtl
    elif path.is_file() and band_files.named_after_bands([path]):  # each stands for the same scene
        path = _first_band(band_files.siblings(path), 2) or path
    elif form := form_of(path):
        with suppress(CloudmaskError, OSError):  # masking it will say why
            parts = form.parts(path)
    return [f"{path}{PART_MARK}{part}" for part in parts] if len(parts) > 1 else [str(path)]


def _its_landsat_product(path: Path) -> Path | None:
    """A product's tar, its layers and its MTL files are all one scene."""
    mtl = landsat.metadata_beside(path)
    with suppress(CloudmaskError, OSError):
        if mtl and (form_of(path) or is_single(path)) and landsat.read_folder(mtl).bands:
            return mtl
    return None


def is_single(path: Path) -> bool:
    """Whether a file is one layer or a picture, or a folder one resolution of a scene."""
    with suppress(CloudmaskError):
        if band_files.is_raster(path):
            with Raster(path) as raster:
                return bool(raster.count <= 2 or raster.dtypes[0] == "uint8")
    return bool(re.fullmatch("R[126]0m", path.name))


def _first_band(files: Collection[Path], fewest: int = FEWEST_BANDS) -> Path | None:
    """Return the file that stands for some of one scene, if they are enough to be one."""
    bands = {band_files.band_of(file): file for file in files}
    found = [bands[role] for role in ROLES if role in bands]
    return found[0] if len(found) >= fewest else None


def _scenes_of_band_files(folder: Path) -> list[Path]:
    """A folder may hold the band files of many scenes, which their names tell apart."""
    groups = band_files.scenes_of(folder).values()
    firsts = list(filter(None, map(_first_band, groups)))
    return firsts or list(filter(None, [_first_band([f for group in groups for f in group])]))


def _has_metadata(folder: Path) -> bool:
    return any(safe.METADATA.fullmatch(path.name) for path in folder.iterdir())


def _may_hold_a_scene(path: Path, here: Path, skip: Path | None) -> bool:
    if path.name.startswith((".", "__MACOSX")):
        return False
    if path.is_dir():
        dimap = path.suffix == ".data" and path.with_suffix(".dim").is_file()
        return path.resolve() != skip and not here.is_relative_to(path.resolve()) and not dimap
    return form.listed(path) if (form := form_of(path)) else band_files.is_raster(path)
