"""Telling what form a scene has."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from html import unescape
from pathlib import Path
from typing import NamedTuple

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote, zips
from cloudmask_core.io.files import PART_MARK, PathName, located, one_part
from cloudmask_core.io.job_cache import cached_for_job
from cloudmask_core.io.lists import listed
from cloudmask_core.io.raster import RASTER_SUFFIXES
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene import band_files, cube_files, stac
from cloudmask_core.sensors import landsat, safe
from cloudmask_core.sensors.bands import parse_bands, split_names
from cloudmask_core.sensors.identity import of_its_sensor
from cloudmask_core.sensors.product import Product

SceneName = PathName | Sequence[PathName]  # several are a file for each band


class Request(NamedTuple):
    """A file, the scene in it that is asked for, and the user's names for its bands."""

    path: Path
    part: str | None
    bands: Sequence[str] | None


class Form(NamedTuple):
    """A file that stands for a scene of several rasters, or for the many that `parts` names.

    `listed` says whether one that is met in a folder counts.
    """

    suffixes: tuple[str, ...]
    read: Callable[[Request], Product]
    listed: Callable[[Path], bool] = lambda _: False
    parts: Callable[[Path], Collection[str]] = lambda _: ()


def form_of(name: str | Path) -> Form | None:
    """Return the form of a file or a Zarr store; None for a raster or any other folder."""
    ending = ".zarr" if cube_files.is_zarr(Path(name)) else remote.name_of(name).lower()
    form = next((form for form in FORMS if ending.endswith(form.suffixes)), None)
    return form if ending == ".zarr" or not os.path.isdir(name) else None


def only_file(scene: SceneName) -> str | None:
    """Return the name of a scene that is one raster; None for one of many files."""
    first, *others = _names(scene)
    if others or PART_MARK in first:
        return None
    if remote.address(first):
        return first if band_files.is_raster(first) else None
    return None if os.path.isdir(first) or form_of(first) else first


def _names(scene: SceneName) -> list[str]:
    if not (names := list(map(str, listed(scene)))):
        raise CloudmaskError("Give a scene.")
    # A layer of GDAL's Sentinel-2 driver, or one variable of a cube, stands for the whole.
    whole = r'SENTINEL2_\w+:(.*):\w+:EPSG_\d+|(?:NETCDF|ZARR):"(.*)":.*'
    names = [re.sub(f"(?i)^(?:{whole})$", r"\1\2", name) for name in names]
    names = [re.sub(r"^/vsizip/\{?(.*?\.zip)\}?[/\\].*MTD_MSIL\w+\.xml$", r"\1", n) for n in names]
    return names[:1] if len(set(names)) == 1 and form_of(names[0]) else names


def find_product(scene: SceneName, options: SceneOptions) -> Product:
    """Recognise a product in any form, a STAC item, a cube, band files or a multi-band raster."""
    bands = parse_bands(options.bands, "bands", gaps=True) if options.bands else None
    first, *others = names = _names(scene)
    first, _, part = first.partition(PART_MARK)
    if raster := only_file(scene):
        product = _read_raster(located(raster), bands)
    elif others:
        product = band_files.read_chosen_files(list(map(located, names)), bands)
    elif remote.address(first):
        product = band_files.read_stac(first, part or None)
    elif form := form_of(path := Path(located(first))):
        product = form.read(Request(path, part or None, bands))
    else:
        product = _read_folder(path)
    if bands and options.sensor != "auto":  # whose numbers they then are
        words = (re.sub(r"^(?=\d)", "B", word) for word in split_names(options.bands or ()))
        product = replace(product, spellings=dict(zip(bands, words, strict=True)))
    return _with_its_metadata(of_its_sensor(product, options.sensor))


def _read_raster(name: str, bands: Sequence[str] | None) -> Product:
    """The file of one band stands for all of its scene."""
    path = Path(name)
    if bands or not (os.path.isfile(name) and band_files.named_after_bands([name])):
        return band_files.read_multiband(name, bands)
    if (mtl := landsat.metadata_beside(path)) and name in (whole := landsat.read_folder(mtl)).files:
        return whole
    if path.suffix == ".jp2" and (xml := safe.metadata_above(path)):
        return safe.read_folder(xml)
    if len(files := band_files.siblings(path)) < 2:
        return band_files.read_multiband(name, bands)
    return band_files.read_band_files(path.name, files, _items_of(path.parent))


@cached_for_job
def _items_of(folder: Path) -> list[stac.Item]:
    return stac.items_in(sorted(folder.iterdir()))


def _read_folder(path: Path) -> Product:
    inside = re.fullmatch(r"GRANULE|IMG_DATA|R[126]0m", path.name) or path.parent.name == "GRANULE"
    xml = safe.find_metadata(path) or (safe.metadata_above(path) if inside else None)
    product = safe.read_folder(xml) if xml else None
    if product and (product.bands or path.suffix.upper() == ".SAFE"):
        return product
    if granules := safe.old_granules(path):
        if granules[1:]:
            raise CloudmaskError(
                f"{path.name} holds {len(granules)} tiles: mask them all into a folder, or give "
                "the "
                "folder of one, which is in GRANULE."
            )
        path = granules[0]
    files = band_files.files_of(path / "IMG_DATA" if (path / "IMG_DATA").is_dir() else path)
    if (
        len(found := landsat.metadata_among(files)) == 1
        and (own := landsat.read_folder(found[0])).bands
    ):
        return own
    folder = band_files.read_band_files(path.name, files, stac.items_in(files))
    if not product:
        return folder
    # Beside converted files, the XML proves only that there never was an offset.
    none = product.declared and not any(product.declared.offsets.values())
    return replace(
        folder, level=product.level, declared=product.declared if none else folder.declared
    )


def _with_its_metadata(product: Product) -> Product:
    """Band files that still lie in their product have its level and radiometry, in a VRT too."""
    if not product.bands or (product.declared and product.declared.certain):
        return product
    files = {Path(path) for path in product.sources or [b.path for b in product.bands.values()]}
    first, whole = min(files), None
    if first.suffix == ".jp2" and (xml := safe.metadata_above(first)):
        if all(file.suffix == ".jp2" and file.is_relative_to(xml.parent) for file in files):
            whole = safe.read_folder(xml)
    elif product.sensor is landsat.LANDSAT and (mtl := landsat.metadata_beside(first)):
        # A name leads to the MTL, even once the bands are clipped or stacked.
        same = all(landsat.metadata_beside(file) == mtl for file in files)
        whole = landsat.read_folder(mtl) if same else None
    if not (whole and whole.declared):
        return product
    own = files <= {Path(band.path) for band in whole.bands.values()} or first.suffix == ".jp2"
    declared = replace(whole.declared, certain=own and not product.sources)
    return replace(product, level=whole.level, declared=declared, date=whole.date)


def _read_zip(request: Request) -> Product:
    """Earth Engine, Theia and Copernicus Browser send zips of band files."""
    members = zips.members(path := request.path)
    if any(safe.METADATA.fullmatch(remote.name_of(member)) for member in members):
        return safe.read_zip(path)
    if landsat.metadata_among(members):
        return landsat.read_zip(path)
    if any(remote.name_of(member) in cube_files.ZARR_METADATA for member in members):
        raise CloudmaskError(f"{path.name} is a zipped Zarr store: unzip it first.")
    rasters = [
        zips.gdal_name(path, member) for member in sorted(members) if band_files.is_raster(member)
    ]
    if len(rasters) == 1:
        return replace(band_files.read_multiband(rasters[0], request.bands), name=path.name)
    texts = (zips.start_of(path, m, stac.MAX_ITEM_BYTES) for m in members if m.endswith(".json"))
    items = list(filter(None, map(stac.parse_item, texts)))
    return replace(band_files.read_band_files(path.name, rasters, items), other_files=(path,))


def _read_xml(request: Request) -> Product:
    """That of a tile, or of a product of the old layout, lists no file."""
    path = request.path
    return (
        _read_folder(path.parent)
        if re.search("MTD_(TL|SAFL)", path.name)
        else safe.read_folder(path)
    )


def _read_dimap(request: Request) -> Product:
    """SNAP's product is a document, beside a folder with an ENVI file for each band."""
    with (path := request.path).open("rb") as file:
        named = re.search(rb'<DATA_FILE_PATH href="([^"/\\]+)', file.read(safe.MAX_XML_BYTES))
    folder = path.with_suffix(".data")
    if named and not folder.is_dir():
        folder = path.parent / unescape(named[1].decode(errors="replace"))
    if not folder.is_dir():
        raise CloudmaskError(f"{path.name} is a SNAP product without its folder {folder.name}.")
    product = band_files.read_band_files(path.name, band_files.files_of(folder), ())
    return replace(product, other_files=(*product.other_files, path))


def _read_cube(request: Request) -> Product:
    label = one_part(request.path, request.part, steps := cube_files.steps(request.path))
    return cube_files.read_step(request.path, label, steps[label], request.bands)


def _refused(what: str) -> Callable[[Request], Product]:
    def refuse(request: Request) -> Product:
        raise CloudmaskError(f"{request.path.name} is {what}.")

    return refuse


def _is_item(path: Path) -> bool:
    """One that only describes a raster beside it is no scene, nor is a list of those on this "
    "disk."""
    if any(path.with_suffix(suffix).exists() for suffix in RASTER_SUFFIXES):
        return False
    count = len(stac.collected(str(path)))
    return count == 1 or (count > 1 and not stac.lies_beside(path))


def _always(_: Path) -> bool:
    return True


FORMS = (
    Form((".zip",), _read_zip, _always),
    Form(("_mtl.txt", "_mtl.xml", "_mtl.json"), lambda given: landsat.read_folder(given.path)),
    Form(landsat.ARCHIVES, lambda given: landsat.read_tar(given.path), _always),
    Form((".xml",), _read_xml),
    Form((".safe",), lambda manifest: _read_folder(manifest.path.parent)),
    Form((".dim",), _read_dimap, _always),
    Form(cube_files.SUFFIXES, _read_cube, _always, cube_files.steps),
    Form(
        stac.ITEM_SUFFIXES,
        lambda given: band_files.read_stac(str(given.path), given.part),
        _is_item,
        lambda path: stac.collected(str(path)),
    ),
    Form((".7z", ".rar", ".gz", ".bz2", ".xz"), _refused("a compressed archive: unpack it first")),
    Form((".hdf", ".h5", ".he5"), _refused("an HDF file: export its bands as GeoTIFF or NetCDF")),
    Form((".hdr",), _refused("the header of an ENVI raster: give the raster beside it")),
    Form((".npy", ".npz"), _refused("a NumPy file: load it in Python, and use mask_array")),
    Form((".shp", ".csv", ".kml", ".qgs", ".qgz"), _refused("a layer or a project, not a scene")),
)
SUFFIXES = (*RASTER_SUFFIXES, *(suffix for form in FORMS for suffix in form.suffixes))
