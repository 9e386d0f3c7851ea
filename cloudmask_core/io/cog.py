"""A Cloud Optimized GeoTIFF, joined from blocks that were written apart."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405 - it only writes

import rasterio.shutil
from rasterio.errors import RasterioError
from rasterio.windows import Window

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.gdal import strictly
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.output import SOFTWARE, check_whole
from cloudmask_core.io.stream import THREADS

NODATA = -32768


class CogBand(NamedTuple):
    """A band of 16-bit integers. `colour` is Red, Green, Blue or Undefined."""

    name: str
    scale: float = 1
    unit: str = ""
    colour: str = "Undefined"


def write_cog(
    path: Path,
    grid: Grid,
    bands: Sequence[CogBand],
    blocks: Sequence[tuple[Window, Path]],
    tags: Mapping[str, str],
    resampling: str,
) -> None:
    """Write the blocks' bands, with pyramids made by `resampling`. The rest is `NODATA`."""
    mosaic = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    if grid.crs:
        _add(mosaic, SRS=grid.crs.to_wkt())
    if not grid.transform.is_identity:
        _add(mosaic, GeoTransform=",".join(map(repr, grid.transform.to_gdal())))
    metadata = SubElement(mosaic, "Metadata")
    for key, text in {**tags, **SOFTWARE}.items():
        SubElement(metadata, "MDI", key=key).text = text
    for index, (name, scale, unit, colour) in enumerate(bands, 1):
        band = SubElement(mosaic, "VRTRasterBand", dataType="Int16", band=str(index))
        _add(band, Description=name, NoDataValue=NODATA, ColorInterp=colour)
        _add(band, Scale=scale, Offset=0, UnitType=unit)
        for window, file in blocks:
            _add(source := SubElement(band, "SimpleSource"), SourceFilename=file, SourceBand=index)
            left, top, width, height = map(str, window.flatten())
            SubElement(source, "SrcRect", xOff="0", yOff="0", xSize=width, ySize=height)
            SubElement(source, "DstRect", xOff=left, yOff=top, xSize=width, ySize=height)
    settings = {"compress": "deflate", "level": 1, "predictor": "yes", "bigtiff": "if_safer"}
    settings |= {"resampling": resampling, "num_threads": THREADS.get()}
    try:
        with strictly():
            rasterio.shutil.copy(tostring(mosaic, "unicode"), path, "COG", **settings)
        check_whole(path)
    except (RasterioError, EOFError) as error:
        raise CloudmaskError(f"Writing {path.name} failed: is its disk full?") from error


def _add(parent: Element, **children: object) -> None:
    for name, value in children.items():
        SubElement(parent, name).text = str(value)
