"""Polygons and points from a vector file, laid on a grid."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.features import rasterize
from rasterio.warp import transform

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import LAYER_MARK, PathName, check_encoding, existing
from cloudmask_core.io.gdal import as_rasterio_errors
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.point_tables import read_points
from cloudmask_core.io.tables import TABLE_SUFFIXES

FAR_DEGREES = 60  # of longitude


@dataclass(frozen=True)
class Layer:
    """Shapely geometries, None where a feature has none, and each field's values."""

    name: str
    files: list[Path]
    shapes: Array
    fields: dict[str, Array]
    crs: CRS | None
    native: bool = False  # its coordinates are in the CRS of whatever raster it is laid over
    ids: Array | None = None  # of the features, which a GeoPackage shows as the field `id_name`
    id_name: str = "fid"

    def near(self, grid: Grid) -> Layer:
        """Return the layer less the shapes too far from a grid's UTM zone to be shown in it."""
        if not (self.crs and grid.crs and "UTM zone" in grid.crs.wkt) or self.crs == grid.crs:
            return self
        corners = np.nan_to_num(shapely.bounds(self.shapes)[:, :2])
        with suppress(RasterioError), as_rasterio_errors():  # `shapes_in` will say why
            (own,), _ = transform(grid.crs, "EPSG:4326", [grid.bounds[0]], [grid.bounds[1]])
            theirs = np.array(transform(self.crs, "EPSG:4326", *corners.T)[0])
            far = abs((theirs - own + 180) % 360 - 180) > FAR_DEGREES
            return replace(self, shapes=np.where(far, None, self.shapes))  # type: ignore[call-overload]
        return self

    def shapes_in(self, grid: Grid) -> Array:
        """Return the shapes in the grid's CRS."""
        if self.native and grid.crs:
            return self.shapes
        if not (self.crs and grid.crs):
            raise CloudmaskError(
                f"{self.name} cannot be laid over the raster: "
                f"{'it' if grid.crs else 'the raster'} has no CRS."
            )

        def move(xy: Array) -> Array:
            same = self.crs == grid.crs
            x, y = xy.T if same else np.array(transform(self.crs, grid.crs, *xy.T))
            # A wide shape's own longitudes may go round the globe; a projected one's cannot.
            wide = same and len(x) and np.ptp(x) > 180 and not (np.abs(x) > 90).all()
            return np.column_stack([x if wide else x + grid.turns_to(x), y])

        try:
            with as_rasterio_errors():
                moved: Array = shapely.transform(self.shapes, move)
        except RasterioError as error:
            raise CloudmaskError(
                f"The coordinates of {self.name} do not fit the raster's CRS: check the layer's."
            ) from error
        return moved


def read_layer(source: PathName, spatial: bool = True) -> Layer:
    """Read a file with one layer, or `FILE|layername=NAME`. Unless `spatial`, a table will do."""
    file, _, layer = str(source).partition(LAYER_MARK)
    path = existing(file)
    if path.suffix.lower() in TABLE_SUFFIXES:
        shapes, fields, degrees = read_points(path)
        crs = CRS.from_epsg(4326) if degrees else None
        return Layer(path.name, [path], shapes, fields, crs, native=not degrees)
    check_encoding(path)
    # pyogrio takes what is before a ! for an archive, unless the name is GDAL's own.
    opened = f"/vsisubfile/0,{path}" if "!" in str(path) else path
    try:
        layers = pyogrio.list_layers(opened).tolist()
        names = [name for name, geometry in layers if geometry]
        names = names if names or spatial else [name for name, _ in layers]
        if not layer and len(names) != 1:
            raise CloudmaskError(
                f"{path.name} has {len(names)} layers{' with geometry' * spatial}"
                + (f": name one, as in '{path.name}{LAYER_MARK}{names[0]}'." if names else ".")
            )
        # Without the option, a spreadsheet whose cells are all text would have no header.
        pyogrio.set_gdal_config_options({"OGR_XLSX_HEADERS": "FORCE", "OGR_ODS_HEADERS": "FORCE"})
        layer = layer or names[0]
        meta, ids, shapes, columns = pyogrio.raw.read(
            opened, layer=layer, force_2d=True, return_fids=True
        )
        id_name = pyogrio.read_info(opened, layer=layer)["fid_column"]
    except (DataSourceError, DataLayerError) as error:
        raise CloudmaskError(
            f"{Path(source).name} cannot be read as a vector layer: {str(error).split(';')[0]}"
        ) from error
    return Layer(
        path.name,
        [path],
        shapely.from_wkb(shapes, on_invalid="ignore"),
        dict(zip(meta["fields"], columns, strict=True)),
        CRS.from_user_input(meta["crs"]) if meta["crs"] else None,
        ids=ids if id_name else None,
        id_name=id_name,
    )


def write_layer(
    path: Path, shapes: Array | None, fields: Mapping[str, Array], crs: Any = None, **settings: Any
) -> None:
    """Write geometries as WKB, or only a table, into a GeoPackage."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of a missing CRS, or its extension
            columns, wkt = list(fields.values()), crs and CRS.from_user_input(crs).to_wkt()
            pyogrio.raw.write(
                str(path), shapes, columns, list(fields), driver="GPKG", crs=wkt, **settings
            )
    except (DataSourceError, DataLayerError) as error:
        raise CloudmaskError(f"Writing {path.name} failed: is its disk full?") from error


class ShapeIndex:
    """Shapes in a grid's CRS, indexed so that a block visits only those that touch it."""

    def __init__(self, shapes: Array) -> None:
        self.shapes = shapes
        self._tree = shapely.STRtree(shapes)

    def touching(self, grid: Grid) -> Array:
        """Return the positions of the shapes whose boxes touch the grid, in order."""
        return np.sort(self._tree.query(shapely.box(*grid.bounds)))

    def number(self, grid: Grid, small: bool) -> Array:
        """Return each pixel's shape, counted from 1, with smaller shapes on top.

        With `small`, a polygon that covers no pixel's centre still gets the pixel that it lies in.
        """
        out = np.zeros((grid.height, grid.width), np.int32)
        near = self.touching(grid)
        near = near[np.argsort(-shapely.area(self.shapes[near]), kind="stable")]
        pairs = list(zip(self.shapes[near], near + 1, strict=True))
        if small:
            pairs = [(s, n) for whole, n in pairs for s in (whole, whole.representative_point())]
        if pairs:
            rasterize(pairs, out=out, transform=grid.transform)
        return out

    def burn(self, positions: Any, grid: Grid) -> Array:
        """Mark the pixels whose centre lies in one of these polygons, or that hold such a point."""
        out = np.zeros((grid.height, grid.width), np.uint8)
        if len(positions):
            rasterize(self.shapes[positions], out=out, transform=grid.transform)
        return out.view(bool)
