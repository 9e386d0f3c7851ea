"""Which band is which in a raster of several, wherever the file states it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import unescape
from typing import NamedTuple

import numpy as np

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.raster import Raster, middle_of
from cloudmask_core.io.remote import name_of
from cloudmask_core.sensors.bands import band_or_quality
from cloudmask_core.sensors.missions import CIRRUS, DEFAULT_BANDS, ROLES, SHORTWAVE, WAVELENGTHS

NAME_TAGS = ("description", "bandname", "band_name", "name", "long_name", "common_name")
SNAP_TAG = 65_000  # of a TIFF
DEEPEST = 4  # VRTs within VRTs
USUAL_ORDERS = {
    10: (*ROLES[1:9], *SHORTWAVE[1:]),
    12: tuple(role for role in ROLES if role != CIRRUS),
    13: ROLES,
}


class Origin(NamedTuple):
    """A band of another file that a VRT's band is made of. `changed` says that it is rescaled."""

    path: str
    band: int
    changed: bool


def origins(raster: Raster, index: int) -> list[Origin]:
    """Return the sources of a VRT's band: one in a stack or a warp, and more in a mosaic."""
    if raster.driver != "VRT":
        return []
    files = {name_of(file): file for file in raster.files[1:]}
    sources = raster.tags(index, ns="vrt_sources").values()
    found = []
    for xml in sources or raster.files[1:2]:  # a warp has its source's bands, in order
        name = re.search("<SourceFilename.*?>(.*?)<", xml)
        band = re.search(r"<SourceBand>(\d+)", xml)
        path = files.get(name_of(unescape(name[1])), unescape(name[1])) if name else xml
        changed = bool(re.search("<Scale|<LUT|<Exponent", xml))
        found.append(Origin(path, int(band[1]) if band else index, changed))
    return found


def leaves(raster: Raster, index: int, depth: int = 0) -> list[Origin]:
    """As `origins`, through any VRTs between."""
    found = []
    for each in origins(raster, index):
        deeper = []
        if each.path.lower().endswith(".vrt") and depth < DEEPEST:
            with suppress(CloudmaskError, IndexError), Raster(each.path) as inner:
                deeper = leaves(inner, each.band, depth + 1)
        found += [d._replace(changed=d.changed or each.changed) for d in deeper] or [each]
    return found


def stated_names(raster: Raster, depth: int = 0) -> list[str]:
    """Return a text for each band, from the first place that names two bands or the only one."""
    for texts in _places(raster, depth):
        roles = [role for role in map(band_or_quality, texts) if role in ROLES]
        if len(texts) == raster.count and len(set(roles)) >= min(2, raster.count):
            return texts
    return [text or "" for text in raster.descriptions]


def _places(raster: Raster, depth: int) -> Iterator[list[str]]:
    yield [text or "" for text in raster.descriptions]
    tags = [{k.lower(): v for k, v in raster.tags(index).items()} for index in raster.indexes]
    yield from ([own.get(key, "") for own in tags] for key in NAME_TAGS)
    yield _named_by_snap(raster)
    yield _by_wavelength([own.get("wavelength", "") for own in tags])
    if raster.driver == "VRT" and depth < DEEPEST:
        yield [_of_origins(origins(raster, index), depth) for index in raster.indexes]


def _of_origins(sources: Sequence[Origin], depth: int) -> str:
    """All the pieces of a mosaic must be of one band."""
    texts = []
    for path, band, _ in sources:
        text = name_of(path).rpartition(".")[0]
        with suppress(CloudmaskError, IndexError), Raster(path) as raster:
            if raster.count > 2 or not band_or_quality(text):
                text = stated_names(raster, depth + 1)[band - 1]
            elif band > 1:  # its alpha
                text = ""
        texts.append(text)
    return texts[0] if len(set(map(band_or_quality, texts))) == 1 else ""


def _named_by_snap(raster: Raster) -> list[str]:
    """SNAP keeps its DIMAP document in a TIFF tag that GDAL does not show."""
    if raster.driver != "GTiff" or not os.path.isfile(raster.path):
        return []
    from PIL.TiffImagePlugin import ImageFileDirectory_v2  # noqa: PLC0415 - seldom needed

    with open(raster.path, "rb") as file:
        start = file.read(16)
        directory = ImageFileDirectory_v2(start if 43 in start[2:4] else start[:8])  # BigTIFF
        file.seek(directory.next)
        directory.load(file)
    bands = re.findall(
        "<Spectral_Band_Info>.*?</Spectral_Band_Info>", str(directory.get(SNAP_TAG)), re.S
    )
    stored = [band for band in bands if "<VIRTUAL_BAND>true" not in band]
    return [name for band in stored for name in re.findall("<BAND_NAME>(.*?)<", band)]


def _by_wavelength(texts: Sequence[str]) -> list[str]:
    """Each role goes to the band nearest its wavelength, which is in nanometres or micrometres."""
    given = np.array([t if re.fullmatch(r"\d+\.?\d*", t.strip()) else "inf" for t in texts], float)
    given[given < 20] *= 1000
    names = [""] * len(texts)
    for role, (centre, reach) in WAVELENGTHS.items():
        if (away := abs(given - centre)).min() <= reach:
            names[away.argmin()] = role
            given[away.argmin()] = np.inf
    return names


def likely_order(raster: Raster) -> Sequence[str]:
    """Return a guess at unnamed bands, for a user to confirm."""
    if raster.count in USUAL_ORDERS:
        return USUAL_ORDERS[raster.count]
    order = [*DEFAULT_BANDS, *"-" * (raster.count - 4)]
    if raster.count < 4:
        return order[1:]
    values = raster.read(raster.indexes[:6], middle_of(raster)).astype(float)
    values = values[:, (values[:4] > 0).all(axis=0)]
    if values.shape[1] < 100:
        return order
    with np.errstate(all="ignore"):
        steps, likeness = np.diff(values[:4], axis=0).std(axis=1), np.corrcoef(np.diff(values))
        darker = values[:, values[:4].sum(axis=0) <= np.median(values[:4].sum(axis=0))]
        first, _, third = np.percentile(values[:3], 2, axis=1)
        # Infrared is the least like its neighbour. Red varies more than blue, and gets darker.
        spread = np.log(values[0].std() * darker[0].std() / values[2].std() / darker[2].std())
        for place, band in zip(range(4, len(values)), SHORTWAVE[1:], strict=False):
            order[place] = band if likeness[place, :4].max() > 0.3 else "-"  # and not AOT or WVP
        usual = 1.0 if order[4:5] == [SHORTWAVE[1]] else 0.1  # how much it takes to depart from it
        if steps[0] > 1.5 * steps[2]:
            order[:4] = order[3::-1]
        elif spread + (third - first) / values[:4].mean() * 3 > usual:
            order[:3] = order[2::-1]
    return order
