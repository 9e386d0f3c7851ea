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
from cloudmask_core.io.files import one_part
from cloudmask_core.io.job_cache import cached_for_job
from cloudmask_core.sensors.bands import band_in, band_or_quality
from cloudmask_core.sensors.missions import ROLES

MAX_ITEM_BYTES, MAX_COLLECTION_BYTES = 4 << 20, 128 << 20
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
    items = parse_items(content)
    return items[0] if len(items) == 1 else None


def parse_items(content: bytes) -> list[Item]:
    """Return the items that some JSON is or collects."""
    try:
        found = json.loads(content)
        return list(filter(None, map(_item, found.get("features", [found]))))
    except NOT_AN_ITEM:
        return []


def _item(item: Any) -> Item | None:
    try:
        if "stac_version" not in item:
            return None
        assets, offsets = {}, set()
        # The finest version of a band comes first, and then the shortest key: blue, not blue-jp2.
        listed = item.get("assets", {}).items()
        for key, asset in sorted(listed, key=lambda e: (e[1].get("gsd", 0), len(e[0]), e[0])):
            spectral = asset.get("eo:bands") or asset.get("bands") or [{}]
            spectral = [each if isinstance(each, dict) else {} for each in spectral]  # or numbers
            band = band_or_quality(key) or band_in(spectral[0].get("name"))
            image = asset["href"].partition("?")[0].lower().endswith(IMAGES) and len(spectral) == 1
            if band and image and band not in assets:
                assets[band], raster = asset["href"], (asset.get("raster:bands") or [{}])[0]
                claim = raster.get(
                    "offset", asset.get("raster:offset", spectral[0].get("raster:offset"))
                )
                offsets |= {claim and round(claim * 10_000)} if band in ROLES else set()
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


@cached_for_job
def collected(source: str) -> dict[str, Item]:
    """Return the items at a path or an address that have bands, by their ids."""
    url = remote.address(source)
    content = (
        remote.fetch(url, MAX_COLLECTION_BYTES)
        if url
        else _start_of(Path(source), MAX_COLLECTION_BYTES)
    )
    return {re.sub(r"[/\\|]", "_", item.name): item for item in parse_items(content) if item.assets}


def lies_beside(path: Path) -> bool:
    """Whether the first item in a file has its bands on this disk."""
    hrefs = next((item.assets.values() for item in collected(str(path)).values()), ())
    return any(_local(path.parent, href, False) for href in hrefs)


def read_item(source: str, part: str | None) -> tuple[Item, dict[str, str]]:
    """Return an item, and GDAL's name for each of its assets that is there."""
    if not (items := collected(source)):
        raise CloudmaskError(
            f"{remote.name_of(source)} is not one STAC item with an asset for each band, nor a "
            "collection of such items."
        )
    url, item = remote.address(source), items[one_part(source, part, items)]
    files: dict[str, str] = {}
    ranges: dict[str, bool] = {}
    for band, href in item.assets.items():
        href = urljoin(url, href) if url else href
        if not url and (local := _local(Path(source).parent, href, len(items) == 1)):
            files[band] = local
        elif remote.address(href) == href:
            if (host := urlsplit(href).netloc) not in ranges:
                ranges[host] = remote.serves_ranges(href)
            files[band] = remote.gdal_name(href, ranges[host])
    if not files:
        cloud = any(re.match("s3:|gs:|az:", href) for href in item.assets.values())
        raise CloudmaskError(
            f"No asset of {remote.name_of(source)} is a file that exists or an HTTP address."
            + " They lie in a cloud store that needs a login: download them beside the item."
            * cloud
        )
    return item, files


def _local(folder: Path, href: str, alone: bool) -> str | None:
    """Return an asset on this disk. That of an item that is `alone` may have been put beside it."""
    path = re.sub(r"^file://(/(?=[A-Za-z]:))?", "", href)
    places = [] if "://" in path else [folder / path, folder / unquote(path)]
    places += [folder / remote.name_of(unquote(href.partition("?")[0]))] * alone
    found = next(filter(os.path.isfile, places), None)
    return str(found) if found else None


def _start_of(path: Path, size: int = MAX_ITEM_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
