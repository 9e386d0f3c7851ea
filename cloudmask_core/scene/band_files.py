"""Scenes outside a SAFE: a file for each band, or one raster with several bands."""

import datetime
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from html import unescape
from pathlib import Path

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.remote import is_remote, name_of, shown
from cloudmask_core.scene.metadata import described
from cloudmask_core.scene.stac import Item, items_in, read_item
from cloudmask_core.sensors.bands import band_or_scl, check_count
from cloudmask_core.sensors.identity import (
    SCENE_TAGS,
    SENSOR_TAGS,
    check_one_scene,
    date_in,
    own_parts,
)
from cloudmask_core.sensors.missions import DEFAULT_BANDS, SCL
from cloudmask_core.sensors.product import BandFile, Product

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".img")
MANY = "Only predict takes many scenes, if its output is a folder."


def is_raster(path: str | Path) -> bool:
    """Whether a file is named like a raster of values."""
    name = name_of(path)
    return name.lower().endswith(RASTER_SUFFIXES) and not name.startswith((".", "MSK_"))


def band_of(path: str | Path) -> str | None:
    """Return the band that a file's name gives, or SCL."""
    return band_or_scl(name_of(path).rpartition(".")[0])


def named_after_bands(paths: Iterable[str | Path]) -> list[str]:
    """Return the rasters that are named after a band, unless they hold several bands."""
    return [str(p) for p in paths if is_raster(p) and band_of(p) and _holds_one_band(str(p))]


def _holds_one_band(path: str) -> bool:
    """Alpha does not count. A picture or a damaged file passes, to be named when it is read."""
    with suppress(CloudmaskError), Raster(path) as dataset:
        return bool(dataset.count <= 2 or dataset.dtypes[0] == "uint8")
    return True


def files_of(folder: Path) -> list[Path]:
    """Return a folder's files, and those in its folders by resolution."""
    return sorted([*folder.iterdir(), *folder.glob("R[126]0m/*")])


def read_band_files(name: str, paths: Iterable[str | Path], items: Sequence[Item]) -> Product:
    """Find one file for each band by its name. One of `items` may describe them."""
    found: dict[str, str] = {}
    for path in named_after_bands(paths):
        same = found.setdefault(band := str(band_of(path)), path)
        rivals = [p for b, p in found.items() if b != SCL and _folder_of(p) != _folder_of(path)]
        rivals += [same] * (_version_of(same) != _version_of(path))
        if rivals and band != SCL:
            raise CloudmaskError(
                f"{name} holds bands of more than one scene, such as {name_of(rivals[0])} and "
                f"{name_of(path)}: keep each scene in a folder of its own."
            )
    if not found.keys() - {SCL}:
        raise CloudmaskError(
            f"{name} is neither a SAFE product nor a set of band files such as B02.tif: "
            f"give one scene. {MANY}"
        )
    bands = [path for band, path in found.items() if band != SCL]
    fitting = [item for item in items if item.lists(bands)] or items
    return _by_names(_joined(name, found, fitting[0] if len(fitting) == 1 else None))


def read_chosen_files(paths: Sequence[str], names: Sequence[str] | None) -> Product:
    """Read files that a user picked, each of one band: named in order, or by their own names."""
    name = name_of(paths[0])
    if names:
        check_count("The scene", len(paths), names)
    bands = list(names or map(band_of, paths))
    named = list(filter(None, bands))
    if None in bands or len(set(named)) < len(named) or not all(map(_holds_one_band, paths)):
        raise CloudmaskError(
            f"{name} and the other files must each be one band of a scene: name them in order "
            f"with {spell('bands')}. {MANY}"
        )
    items = items_in(sorted(Path(paths[0]).parent.glob("*json")))
    files = {band: path for band, path in zip(bands, paths, strict=True) if band}
    product = _joined(name, files, next((item for item in items if item.lists(paths)), None))
    return product if names else _by_names(product)


def _by_names(product: Product) -> Product:
    spellings = {band: name_of(file.path) for band, file in product.bands.items()}
    return replace(product, spellings=spellings, context=product.name)


def read_stac(source: str) -> Product:
    """Read a STAC item's assets, wherever they lie."""
    item, files = read_item(source)
    return _joined(name_of(source), files, item, Path(source))


def _joined(name: str, files: Mapping[str, str], item: Item | None, *more: Path) -> Product:
    bands = {band: BandFile(path) for band, path in files.items() if band != SCL}
    scl = BandFile(files[SCL]) if SCL in files else None
    date = _shared_date(name, [file.path for file in bands.values()])
    others: tuple[str | Path, ...] = (*more, scl.path) if scl else more
    product = Product(name, bands, scene_classification=scl, other_files=others, date=date)
    return described(product, " ".join([name, *map(name_of, files.values())]), item)


def _shared_date(scene: str, paths: Sequence[str]) -> datetime.date | None:
    """Return the date in band files' tags, and refuse files that are of different scenes."""
    names, tags = own_parts([shown(path) for path in paths]), []
    check_one_scene(scene, list(zip(names, names, strict=True)))
    for name, path in zip(names, paths, strict=True):
        if not is_remote(path):
            with suppress(CloudmaskError), Raster(path) as raster:
                tags.append((name, " ".join(filter(None, map(raster.tags().get, SCENE_TAGS)))))
    check_one_scene(scene, tags)
    return date_in(" ".join(text for _, text in tags))


def read_multiband(path: str, names: Sequence[str] | None) -> Product:
    """Name a raster's bands from `names`, or else from their descriptions."""
    name = name_of(path)
    with Raster(path) as dataset:
        count, descriptions, alpha = dataset.count, dataset.descriptions, dataset.alpha
        dtypes, tags, sources = dataset.dtypes, dataset.tags(), tuple(dataset.files)
        # A VRT that stacks band files has a source for each band; a mosaic has more.
        stacked = [_sources_of(dataset, index) for index in dataset.indexes]
    found = [band_or_scl(description) or "" for description in descriptions]
    if set(dtypes) == {"uint8"}:
        raise CloudmaskError(
            f"{name} holds 8-bit values, so it is a picture or a mask, not reflectance."
        )
    if names and alpha == [count] == [len(names) + 1]:
        names = [*names, ""]
    if names:
        check_count(name, count, names)
    if count == 1 and not set(names or found) - {"", SCL}:
        raise CloudmaskError(
            f"{name} has one band, so it is a mask or only part of a scene: "
            "give all the band files, their folder, or a multi-band raster."
        )
    named = [band for band in names or found if band not in ("", SCL)]
    if not named or len(set(named)) < len(named):
        raise CloudmaskError(
            f"{name} has {count} {'ambiguously named' if named else 'unnamed'} bands: "
            f"name them in order, for example {spell('bands', ','.join(DEFAULT_BANDS))}."
        )
    bands = {band: BandFile(path, index) for index, band in enumerate(names or found, 1) if band}
    scl = bands.pop(SCL, None)
    texts = {band: descriptions[file.index - 1] or "" for band, file in bands.items()}
    check_one_scene(name, [(text, text) for text in texts.values()])
    if all(len(stacked[file.index - 1]) == 1 for file in bands.values()):
        parts = own_parts([shown(stacked[file.index - 1][0]) for file in bands.values()])
        check_one_scene(name, list(zip(parts, parts, strict=True)))
    context = " ".join(filter(None, [name, *descriptions, *map(tags.get, SENSOR_TAGS)]))
    beside = Path(os.path.splitext(path)[0] + ".json")
    product = Product(name, bands, None, None, scl, (*sources, beside), _tagged_date(tags))
    product = product if names else replace(product, spellings=texts, context=context)
    origin = f"{name} {tags.get('PRODUCT_URI', '')} {tags.get('CLOUDMASK_LEVEL', '')}"
    return described(product, origin, next(iter(items_in([beside])), None))


def _tagged_date(tags: Mapping[str, str]) -> datetime.date | None:
    return date_in(" ".join(filter(None, map(tags.get, SCENE_TAGS))))


def _sources_of(raster: Raster, index: int) -> list[str]:
    listed = raster.tags(index, ns="vrt_sources").values() if raster.driver == "VRT" else ()
    return [
        unescape(name) for xml in listed for name in re.findall("<SourceFilename.*?>(.*?)<", xml)
    ]


def _folder_of(path: str) -> str:
    return re.sub(r"[/\\]R[126]0m$", "", os.path.dirname(path))


def _version_of(path: str) -> str:
    """Return a band file's name without what tells versions of one band apart."""
    return re.sub(r"_[126]0m$|_[FS]RE", "", name_of(path).rpartition(".")[0])
