"""Scenes outside a SAFE: a file for each band, or one raster with several bands."""

import datetime
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.job_cache import cached_for_job
from cloudmask_core.io.raster import RASTER_SUFFIXES, Raster
from cloudmask_core.io.remote import is_remote, name_of, shown
from cloudmask_core.scene.band_names import leaves, likely_order, stated_names
from cloudmask_core.scene.metadata import described
from cloudmask_core.scene.stac import Item, items_in, read_item
from cloudmask_core.sensors.bands import band_or_quality, check_count
from cloudmask_core.sensors.identity import (
    SCENE_TAGS,
    check_one_scene,
    date_in,
    own_parts,
    sensor_words,
)
from cloudmask_core.sensors.missions import QUALITY_LEGENDS, ROLES
from cloudmask_core.sensors.product import BandFile, Product, Quality

MASK_ENDING = "_mask.tif"  # of the masks that a folder run writes
MANY = "Only predict takes many scenes, if its output is a folder."


def is_raster(path: str | Path) -> bool:
    """Whether a file is named like a raster of values."""
    name = name_of(path)
    return name.lower().endswith(RASTER_SUFFIXES) and not name.startswith((".", "MSK_"))


def band_of(path: str | Path) -> str | None:
    """Return the band that a file's name gives, or its product's own mask."""
    return band_or_quality(name_of(path).rpartition(".")[0])


def named_after_bands(paths: Iterable[str | Path]) -> list[str]:
    """Return the rasters that are named after a band, unless they hold several bands."""
    rasters = (p for p in paths if is_raster(p) and not str(p).endswith(MASK_ENDING))
    return [str(p) for p in rasters if band_of(p) and _holds_one_band(str(p))]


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
        rivals = [p for b, p in found.items() if b in ROLES and _folder_of(p) != _folder_of(path)]
        rivals += [same] * (_version_of(same) != _version_of(path))
        if rivals and band in ROLES:
            raise CloudmaskError(
                f"{name} holds bands of more than one scene, such as {name_of(rivals[0])} and "
                f"{name_of(path)}: keep each scene in a folder of its own."
            )
    if not found.keys() & ROLES:
        raise CloudmaskError(
            f"{name} is neither a SAFE product nor a set of band files such as B02.tif: "
            f"give one scene. {MANY}"
        )
    bands = [path for band, path in found.items() if band in ROLES]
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
    return replace(product, spellings=spellings)


def read_stac(source: str, part: str | None = None) -> Product:
    """Read a STAC item's assets, wherever they lie. `part` picks one item of a collection."""
    item, files = read_item(source, part)
    product = _joined(part or name_of(source), files, item, Path(source))
    spellings = {band: name_of(path) for band, path in files.items() if band_of(path) == band}
    return replace(product, spellings=spellings)


def _joined(name: str, files: Mapping[str, str], item: Item | None, *more: Path) -> Product:
    date, words = _from_tags(name, [path for band, path in files.items() if band in ROLES])
    names = " ".join([name, *map(name_of, files.values())])
    product = assembled(
        name, {band: BandFile(path) for band, path in files.items()}, names, item, more
    )
    about = f"{item.name} {item.properties.get('platform', '')}" if item else ""
    return replace(
        product,
        date=date if date and not item else product.date,
        context=f"{names} {words} {about}",
    )


def assembled(
    name: str,
    layers: Mapping[str, BandFile],
    names: str,
    item: Item | None,
    files: Iterable[str | Path],
) -> Product:
    """Return the product of some bands and perhaps a mask, with what `names` say of it."""
    masks = (
        Quality(layers[key], legend) for key, legend in QUALITY_LEGENDS.items() if key in layers
    )
    bands, quality = (
        {band: file for band, file in layers.items() if band in ROLES},
        next(masks, None),
    )
    files = (*files, quality.file.path) if quality else tuple(files)
    return described(Product(name, bands, quality=quality, other_files=files), names, item)


def _from_tags(scene: str, paths: Sequence[str]) -> tuple[datetime.date | None, str]:
    """Return the date and the sensor in band files' tags, and refuse files of different scenes."""
    names, tags, words = own_parts([shown(path) for path in paths]), [], ""
    check_one_scene(scene, list(zip(names, names, strict=True)))
    for name, path in zip(names, paths, strict=True):
        if not is_remote(path):
            with suppress(CloudmaskError), Raster(path) as raster:
                tags.append((name, _scene_words(raster.tags())))
                words = sensor_words(raster.tags())
    check_one_scene(scene, tags)
    return date_in(" ".join(text for _, text in tags)), words


def _scene_words(tags: Mapping[str, str]) -> str:
    return " ".join(filter(None, map(tags.get, SCENE_TAGS)))


def read_multiband(path: str, names: Sequence[str] | None) -> Product:
    """Name a raster's bands from `names`, or else as the file does."""
    name = name_of(path)
    with Raster(path) as dataset:
        count, tags, files = dataset.count, dataset.tags(), tuple(dataset.files)
        if set(dataset.dtypes) == {"uint8"}:
            raise CloudmaskError(
                f"{name} holds 8-bit values, so it is a picture or a mask, not reflectance."
            )
        texts = [text or "" for text in dataset.descriptions] if names else stated_names(dataset)
        if names and dataset.alpha == [count] == [len(names) + 1]:
            names = [*names, ""]
        if names:
            check_count(name, count, names)
        told = names or [band_or_quality(text) or "" for text in texts]
        named = [band for band in told if band in ROLES]
        if count == 1 and not named:
            raise CloudmaskError(
                f"{name} has one band, so it is a mask or only part of a scene: "
                "give all the band files, their folder, or a multi-band raster."
            )
        if not named or len(set(named)) < len(named):
            raise CloudmaskError(
                f"{name} has {count} {'ambiguously named' if named else 'unnamed'} bands: name "
                "them "
                f"in order. Its pixels suggest {spell('bands', ','.join(likely_order(dataset)))}."
            )
        layers = {band: BandFile(path, index) for index, band in enumerate(told, 1) if band}
        sources = [leaves(dataset, layers[band].index) for band in named]
    spellings = {band: texts[layers[band].index - 1] for band in named}
    check_one_scene(name, [(text, text) for text in spellings.values()])
    behind = [each.path for own in sources for each in own]
    if all(len(own) == 1 for own in sources):  # a stack, and no mosaic
        parts = own_parts(list(map(shown, behind)))
        check_one_scene(name, list(zip(parts, parts, strict=True)))
    beside = Path(os.path.splitext(path)[0] + ".json")
    words = " ".join([name, *map(name_of, behind[:1]), tags.get("PRODUCT_URI", "")])
    words += " ".join(
        ["", tags.get("CLOUDMASK_LEVEL", ""), tags.get("PRODUCT_TYPE", "").replace("S2MSI", "L")]
    )
    product = assembled(name, layers, words, next(iter(items_in([beside])), None), (*files, beside))
    unchanged = behind and not any(each.changed for own in sources for each in own)
    return replace(
        product,
        date=date_in(_scene_words(tags)) or product.date,
        spellings={} if names else spellings,
        context=" ".join([name, *texts, *map(name_of, behind[:1]), sensor_words(tags)]),
        sources=tuple(behind) if unchanged else (),
    )


@cached_for_job
def scenes_of(folder: Path) -> dict[tuple[str, ...], list[Path]]:
    """Group a folder's band files by what is left of their names without the band."""
    groups: dict[tuple[str, ...], list[Path]] = {}
    for file in map(Path, named_after_bands(files_of(folder))):
        groups.setdefault(_scene_key(file), []).append(file)
    return groups


def siblings(path: Path) -> list[Path]:
    """Return the band files of the scene that one is of."""
    folder = path.parents[bool(re.fullmatch("R[126]0m", path.parent.name))]
    return scenes_of(folder).get(_scene_key(path), [])


def _scene_key(path: Path) -> tuple[str, ...]:
    words = re.findall(r"[a-z\d]+", _version_of(str(path)).lower().replace("qa_pixel", "scl"))
    named = [
        (band == band_of(path), n) for n, band in enumerate(map(band_or_quality, words)) if band
    ]
    own = max(named, default=(False, -1))[1]  # a place may be called red or green too
    return tuple(word for n, word in enumerate(words) if n != own and word not in ("sr", "st"))


def _folder_of(path: str) -> str:
    return re.sub(r"[/\\]R[126]0m$", "", os.path.dirname(path))


def _version_of(path: str) -> str:
    """Return a band file's name without what tells versions of one band apart."""
    return re.sub(r"_[126]0m$|_[FS]RE", "", name_of(path).rpartition(".")[0])
