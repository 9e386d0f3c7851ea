"""STAC items: as a scene of their own, or as a description of the files beside them."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote
from cloudmask_core.sensors.bands import band_in

MAX_ITEM_BYTES = 4 << 20
ITEM_SUFFIXES = (".json", ".geojson")
IMAGES = (".tif", ".tiff", ".jp2")  # not a VRT, which could point anywhere
NOT_AN_ITEM = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Item:
    """`assets` has each band's address, and SCL's. `offset` is the claim of their metadata."""

    name: str
    properties: Mapping[str, Any]
    assets: Mapping[str, str]
    offset: float | None
    planetary_computer: bool

    def lists(self, paths: Iterable[str]) -> bool:
        """Whether these files still have the names of the item's assets."""
        own = {remote.name_of(unquote(href.partition("?")[0])) for href in self.assets.values()}
        return set(map(remote.name_of, paths)) <= own


def parse_item(content: bytes) -> Item | None:
    """Return the item that some JSON is, or the only one that it collects; else None."""
    try:
        item = json.loads(content)
        (item,) = item.get("features", [item])
        if "stac_version" not in item:
            return None
        assets, offsets = {}, set()
        # The finest version of a band comes first, and then the shortest key: blue, not blue-jp2.
        listed = item.get("assets", {}).items()
        for key, asset in sorted(listed, key=lambda e: (e[1].get("gsd", 0), len(e[0]), e[0])):
            spectral = asset.get("eo:bands") or asset.get("bands") or [{}]
            band = (
                "SCL" if "scl" in key.lower() else band_in(key) or band_in(spectral[0].get("name"))
            )
            image = asset["href"].partition("?")[0].lower().endswith(IMAGES) and len(spectral) == 1
            if band and image and band not in assets:
                assets[band], raster = asset["href"], (asset.get("raster:bands") or [{}])[0]
                claim = raster.get("offset", asset.get("raster:offset"))
                offsets |= set() if band == "SCL" else {claim and round(claim * 10_000)}
        hosts = " ".join(str(link.get("href")) for link in item.get("links", []))
        offset = offsets.pop() if len(offsets) == 1 else None
        name = str(item.get("id", ""))
        return Item(name, dict(item["properties"]), assets, offset, "planetarycomputer" in hosts)
    except NOT_AN_ITEM:
        return None


def items_in(paths: Iterable[Path]) -> list[Item]:
    """Return the items among some files."""
    files = (p for p in paths if p.suffix.lower() in ITEM_SUFFIXES and os.path.isfile(p))
    return list(filter(None, map(parse_item, map(_start_of, files))))


def read_item(source: str) -> tuple[Item, dict[str, str]]:
    """Return the item at a path or an address, and GDAL's name for each asset that is there."""
    url = remote.address(source)
    item = parse_item(remote.fetch(url, MAX_ITEM_BYTES) if url else _start_of(Path(source)))
    if not (item and item.assets):
        raise CloudmaskError(
            f"{remote.name_of(source)} is not one STAC item with an asset for each Sentinel-2 band."
        )
    files: dict[str, str] = {}
    ranges: dict[str, bool] = {}
    for band, href in item.assets.items():
        href = urljoin(url, href) if url else href
        if not url and (local := _local(Path(source).parent, href)):
            files[band] = local
        elif remote.address(href) == href:
            if (host := urlsplit(href).netloc) not in ranges:
                ranges[host] = remote.serves_ranges(href)
            files[band] = remote.gdal_name(href, ranges[host])
    if not files:
        raise CloudmaskError(
            f"No asset of {remote.name_of(source)} is a file that exists or an HTTP address."
        )
    return item, files


def _local(folder: Path, href: str) -> str | None:
    """Return an asset on this disk."""
    path = re.sub(r"^file://(/(?=[A-Za-z]:))?", "", href)
    places = [] if "://" in path else [folder / path, folder / unquote(path)]
    found = next(filter(os.path.isfile, places), None)
    return str(found) if found else None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_ITEM_BYTES)
