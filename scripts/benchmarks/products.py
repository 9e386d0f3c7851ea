"""Benchmark scenes of three sizes, assembled from real chips."""

from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from cloudmask_core.arrays import Array
from scripts.benchmarks.timing import write
from scripts.starter.planes import BANDS

METRES = dict(zip(BANDS, (10, 10, 10, 10, 60, 20, 20), strict=True))
TILE = 10_980


def _chips(data: Path) -> Array:
    """Return the Landsat chips, which no work on speed has been fitted to."""
    chips = []
    for path in sorted(data.glob("labelled/landsat8-biome/*[0-9].tif")):
        with rasterio.open(path) as chip:
            chips.append(chip.read([chip.descriptions.index(band) + 1 for band in BANDS]))
    side = min(min(chip.shape[1:]) for chip in chips)
    return np.array([chip[:, :side, :side] for chip in chips]).clip(1).astype(np.uint16)


def _band(chips: Array, band: str, side: int, step: int = 1) -> Array:
    across = -(-side // chips.shape[-1])
    order = np.random.default_rng(1).integers(len(chips), size=(across, across))
    plane = np.block([[chips[index, BANDS.index(band)] for index in row] for row in order])
    return plane[:side:step, :side:step]


def stack(data: Path, work: Path, side: int, metres: int) -> Path:
    """Return a GeoTIFF of seven bands."""
    path, chips = work / f"scene{side}.tif", _chips(data)
    return write(path, np.array([_band(chips, band, side) for band in BANDS]), metres)


def safe(data: Path, work: Path, side: int = TILE) -> Path:
    """Return an L1C product in lossless JPEG 2000, tiled as ESA's. One that exists is kept."""
    folder = work / f"S2A_MSIL1C_N0511_{side}.SAFE"
    if (xml := folder / "MTD_MSIL1C.xml").exists():
        return folder
    folder.mkdir(exist_ok=True)
    chips = _chips(data)
    for band, metres in METRES.items():
        values = _band(chips, band, side, metres // 10) + 1000
        block = {10: 1024, 20: 640, 60: 192}[metres]
        packing = {"blockxsize": block, "blockysize": block, "resolutions": 5, "quality": 100}
        place = {
            "crs": "EPSG:32631",
            "transform": Affine(metres, 0, 499_980, 0, -metres, 5_000_040),
        }
        size = len(values), len(values), 1
        with rasterio.open(
            folder / f"{band}.jp2",
            "w",
            "JP2OpenJPEG",
            *size,
            dtype="uint16",
            reversible=True,
            **packing,
            **place,
        ) as image:
            image.write(values, 1)
    listed = [f"<IMAGE_FILE>{band}</IMAGE_FILE>" for band in BANDS]
    listed += [f'<RADIO_ADD_OFFSET band_id="{n}">-1000</RADIO_ADD_OFFSET>' for n in range(13)]
    listed.append("<QUANTIFICATION_VALUE>10000</QUANTIFICATION_VALUE>")
    xml.write_text(f"<Level-1C_User_Product>{''.join(listed)}</Level-1C_User_Product>")
    return folder
