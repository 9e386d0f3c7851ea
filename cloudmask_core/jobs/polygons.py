"""`polygons`: a mask's cloud and shadow as a layer."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import shapes

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.output import Outputs, create_raster
from cloudmask_core.io.vectors import write_layer
from cloudmask_core.labels.flagging import Flagger
from cloudmask_core.labels.opening import open_mask
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.groupings import FLAG, GROUPINGS, Grouping
from cloudmask_core.masks.legends import name_of
from cloudmask_core.options import Polygons

BATCH = 5000  # polygons that are held at a time
BUFFER_NAME = "buffer"


@dataclass(frozen=True)
class PolygonsResult:
    """The number of polygons of each class, and their area in square metres."""

    output: str
    counts: dict[str, int]
    areas: dict[str, float]


@job(Polygons)
def polygons(options: Polygons) -> PolygonsResult:
    """Write a GeoPackage with a polygon for each flagged patch, with its `class` and `area_m2`."""
    group, counts, areas = GROUPINGS[options.grouping], Counter[str](), dict[str, float]()
    with (
        open_mask(options.mask, options.legend, options) as reader,
        Outputs([options.mask, *reader.files]) as outputs,
    ):
        grid, path = reader.grid, outputs.add(options.output, (".gpkg",))
        unit = math.prod(grid.pixel_metres) / abs(grid.transform.determinant)
        _write_flagged(flagged := path.with_name("flagged.tif"), reader, group, options)
        write = {"layer": "clouds", "geometry_type": "Polygon", "crs": grid.crs}
        write_layer(path, np.empty(0, object), _fields([], np.empty(0)), **write)
        for outlines, meanings in _traced(flagged, grid):
            sizes = (shapely.area(outlines) * unit).round(1)
            kept = sizes >= options.min_area
            names = [BUFFER_NAME if m == FLAG else name_of(m) for m in meanings[kept].tolist()]
            fields = _fields(names, sizes[kept])
            write_layer(path, shapely.to_wkb(outlines[kept]), fields, append=True, **write)
            counts.update(names)
            for name, size in zip(names, sizes[kept].tolist(), strict=True):
                areas[name] = areas.get(name, 0) + size
        options.progress(1)
    return PolygonsResult(outputs.final(path), dict(counts), areas)


def _fields(names: list[str], areas: Array) -> dict[str, Array]:
    return {"class": np.array(names, object), "area_m2": areas}


def _write_flagged(path: Path, reader: MaskReader, group: Grouping, options: Polygons) -> None:
    """Write the meaning of each flagged pixel, and `FLAG` alone in the buffer."""
    flagger, valid = Flagger(reader.grid, group, options.buffer), False
    flagger.announce(reader)
    every = np.arange(256, dtype=np.uint8)
    table = np.where(group.flags(every), every & 255 - FLAG, every & FLAG).astype(np.uint8)
    with create_raster(path, reader.grid, ["class"], "uint8", None, {}) as file:
        for strip in flagger.strips:
            meanings = flagger.read(reader.read_on, strip)
            valid |= bool(meanings.any())
            file.write(table[meanings], 1, window=strip)
            options.progress(0.3 * (strip.row_off + strip.height) / reader.grid.height)
    if not valid:
        raise CloudmaskError(
            f"{reader.name} holds only nodata under the legend '{reader.legend.name}'."
        )


def _traced(path: Path, grid: Grid) -> Iterator[tuple[Array, Array]]:
    """Yield batches of polygons, with the value of each."""
    with rasterio.open(path) as dataset:
        band = rasterio.band(dataset, 1)
        for batch in batched(shapes(band, band, transform=grid.transform), BATCH, strict=False):
            rings = [ring for shape, _ in batch for ring in shape["coordinates"]]
            points = np.array([point for ring in rings for point in ring])
            counts = map(len, rings), (len(shape["coordinates"]) for shape, _ in batch)
            offsets = tuple(np.cumsum([0, *each]) for each in counts)
            outlines = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets)
            yield outlines, np.array([value for _, value in batch], np.uint8)
