"""ESA's SAFE products: a folder, its zip or its XML."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from defusedxml import ElementTree

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import zips
from cloudmask_core.sensors.bands import band_in
from cloudmask_core.sensors.identity import date_in
from cloudmask_core.sensors.missions import CIRRUS, QUALITY_LEGENDS, ROLES, SCL
from cloudmask_core.sensors.product import BandFile, Product, Quality, Radiometry

INSIDE_A_PRODUCT = re.compile(r"MTD_MSIL.*\.xml|manifest\.safe", re.IGNORECASE)  # and stand for it
METADATA = re.compile(r"MTD_MSIL(1C|2A)\.xml", re.IGNORECASE)
MAX_XML_BYTES = 16 << 20


def find_metadata(folder: Path) -> Path | None:
    """Return the product XML in a folder, or in the one .SAFE folder that unzipping left in it."""
    found = [path for path in folder.iterdir() if METADATA.fullmatch(path.name)]
    found = found or sorted(folder.glob("*.SAFE/MTD_MSIL*.xml"))
    if len(found) > 1:
        raise CloudmaskError(f"{folder.name} holds {len(found)} products: give one of them.")
    return found[0] if found else None


def old_granules(folder: Path) -> list[Path]:
    """Return the tiles of a SAFE of the layout used until December 2016."""
    old = any(folder.glob("S2A_*_MTD_SAFL*.xml"))
    return sorted(path.parent for path in folder.glob("GRANULE/*/IMG_DATA")) if old else []


def metadata_above(path: Path) -> Path | None:
    """Return the XML of the product that a granule, or a file of one, lies in."""
    folders = [f for f in path.parents[:5] if f.suffix.upper() == ".SAFE" and f.is_dir()]
    return find_metadata(folders[0]) if folders else None


def read_folder(xml: Path) -> Product:
    """Read an unzipped product from its XML."""
    with xml.open("rb") as file:
        text = file.read(MAX_XML_BYTES)

    def locate(image: str) -> str | None:
        # Some archives keep the XML, but lay the images flat beside it.
        paths = (xml.parent / image, xml.parent / PurePosixPath(image).name)
        return next((str(path) for path in paths if os.path.isfile(path)), None)

    return _read(xml.parent.name, text, locate, xml)


def read_zip(path: Path) -> Product:
    """Read a zipped product in place."""
    members = set(zips.members(path))
    found = [name for name in members if METADATA.fullmatch(PurePosixPath(name).name)]
    if len(found) != 1:
        raise CloudmaskError(f"{path.name} holds {len(found)} products: unzip it first.")
    text = zips.start_of(path, found[0], MAX_XML_BYTES)

    def locate(image: str) -> str | None:
        member = str(PurePosixPath(found[0]).parent / image)
        return zips.gdal_name(path, member) if member in members else None

    return _read(path.name, text, locate, path)


def _read(name: str, text: bytes, locate: Callable[[str], str | None], source: Path) -> Product:
    try:
        root = ElementTree.fromstring(text)
        level = {"Level-1C_User_Product": "l1c", "Level-2A_User_Product": "l2a"}[_local(root)]
        declared = _radiometry(root)
        if level == "l1c":  # where the air is always brighter than zero, but in the cirrus band
            declared = replace(declared, gaps=frozenset(ROLES) - {CIRRUS})
    except (SyntaxError, ValueError, LookupError, TypeError) as error:
        raise CloudmaskError(
            f"The XML of {name} is damaged, or is not a product's MTD_MSIL1C.xml or MTD_MSIL2A.xml."
        ) from error

    images: dict[str, str] = {}
    listed = [(element.text or "").strip() for element in _all(root, "IMAGE_FILE(_2A)?")]
    for image in sorted(listed, key=lambda image: image[-3:]):  # 10m before 20m and 60m
        stem = PurePosixPath(image).name
        band = SCL if "_SCL_" in stem else band_in(stem)
        inside = not re.search(r"\.\.|^/|[:\\]", image)
        if band and inside and (path := locate(f"{image}.jp2") or locate(f"{image}.tif")):
            images.setdefault(band, path)
    classification = images.pop(SCL, None)
    return Product(
        name,
        {band: BandFile(path) for band, path in images.items()},
        level,
        declared,
        quality=Quality(BandFile(classification), QUALITY_LEGENDS[SCL]) if classification else None,
        other_files=(source, Path(classification or source)),
        date=date_in(" ".join([*(e.text or "" for e in _all(root, "PRODUCT_START_TIME")), name])),
    )


def _radiometry(root: Any) -> Radiometry:
    quantification = float(_all(root, "((L2A_)?BOA_)?QUANTIFICATION_VALUE")[0].text)
    listed = {
        int(element.get("band_id")): float(element.text)
        for element in _all(root, "(RADIO|BOA)_ADD_OFFSET")
    }
    offsets = {band: listed[index] if listed else 0.0 for index, band in enumerate(ROLES)}
    if not 0 < quantification < 1e6 or not all(abs(value) < 1e6 for value in offsets.values()):
        raise ValueError("radiometry out of range")
    return Radiometry(offsets, "the product's XML", quantification, certain=True)


def _local(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _all(root: Any, pattern: str) -> list[Any]:
    return [element for element in root.iter() if re.fullmatch(pattern, _local(element))]
