"""A scene: reflectance by band role, with its validity and date, on any grid."""

import datetime
import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from affine import Affine
from rasterio.warp import Resampling, reproject

from cloudmask_core.arrays import Planes
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError
from cloudmask_core.io.files import too_deep
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.taps import area_taps, smooth_taps
from cloudmask_core.options import SceneOptions
from cloudmask_core.scene.estimate import HINT
from cloudmask_core.scene.evidence import examine
from cloudmask_core.scene.metadata import OFFSET_TAG
from cloudmask_core.scene.reader import Band, Holes, SceneReader
from cloudmask_core.sensors.missions import NIR, QUALITY_LEGENDS, RED_EDGE, SCL, STAND_INS
from cloudmask_core.sensors.product import Product, Radiometry

log = logging.getLogger(__name__)

STRIP = 256  # rows


def where_unproved[T](attempt: Callable[[str | int], T], offset: str | int) -> T:
    """Open one scene of many: the user's offset serves only if its own is not proved."""
    if offset != "auto":
        with suppress(OffsetUnknownError), HINT.set(None):
            return attempt("auto")
    return attempt(offset)


@dataclass(frozen=True)
class Scene:
    """The bands in use, by role. `grid` is that of the finest.

    A scene `may_be_mixed` if its offset was told from patches alone, so that whoever reads it must
    look out for the seam of a mosaic.
    """

    product: Product
    bands: Mapping[str, Band]
    grid: Grid
    level: str | None
    radiometry: Radiometry
    tags: Mapping[str, str]
    may_be_mixed: bool
    scl: Band | None = None

    @property
    def date(self) -> datetime.date | None:
        """The day on which it was taken, from its metadata or else its name."""
        return self.product.date

    def reader(
        self,
        roles: Sequence[str],
        grid: Grid,
        columns: tuple[int, int] | None = None,
        holes: Holes | None = None,
        smooth: bool = False,
        rough: bool = False,
    ) -> SceneReader:
        """Stream some columns of a grid that lies along the scene's own, from top to bottom.

        On a finer grid pixels repeat, unless `smooth` has them interpolated. With `rough`, optional
        bands in JPEG 2000 are decoded at half the detail that the grid needs.
        """
        taps = smooth_taps if smooth else area_taps
        bands = [self.scl if role == SCL else self.bands.get(role) for role in roles]
        columns = columns or (0, grid.width)
        return SceneReader(bands, self.radiometry, grid, columns, holes, taps, rough)

    def strips(self, roles: Sequence[str], grid: Grid) -> Generator[tuple[int, Planes]]:
        """Yield what `read` returns, a strip at a time, each with its first row."""
        if not self._lies_along(grid):
            for strip in tiles(grid.whole, 2 * STRIP, grid.width):
                yield strip.row_off, self.read(roles, grid.crop(strip))
            return
        rows = max(round(STRIP / max(grid.pixels_in(self.grid).e, 1)), 1)
        with self.reader(roles, grid) as reader:
            for strip in tiles(grid.whole, rows, grid.width):
                yield strip.row_off, reader.read(*strip.toranges()[0])

    def _lies_along(self, grid: Grid) -> bool:
        to = grid.pixels_in(self.grid)
        return grid.crs == self.grid.crs and not (to.b or to.d) and min(to.a, to.e) > 0

    def read(self, roles: Sequence[str], grid: Grid) -> Planes:
        """Return reflectance on any grid, in any CRS. Nodata is NaN, as is a band that it lacks."""
        if self._lies_along(grid):
            return np.concatenate([planes for _, planes in self.strips(roles, grid)], axis=1)
        planes = np.full((len(roles), *grid.shape), np.nan, np.float32)
        near = self.grid.coarsened(grid.pixel_size / 2)
        if window := near.cover(grid.bounds, grid.crs, margin=2):
            near = near.crop(window)
            source = {"src_transform": near.transform, "src_crs": near.crs, "src_nodata": np.nan}
            target = {"dst_transform": grid.transform, "dst_crs": grid.crs}
            reproject(
                self.read(roles, near), planes, resampling=Resampling.average, **source, **target
            )
        return planes


def serving_band(product: Product, band: str) -> str | None:
    """Return the product's band that serves as `band`, if any does."""
    return next((name for name in (band, STAND_INS.get(band)) if name in product.bands), None)


def check_bands(product: Product, bands: Sequence[str], stand_ins: bool = True) -> None:
    """Refuse a product that lacks one of these bands."""
    absent = [band for band in bands if band not in product.bands]
    if missing := [band for band in absent if not (stand_ins and serving_band(product, band))]:
        raise CloudmaskError(
            f"{product.name} lacks {', '.join(missing)}; "
            f"it has {', '.join(sorted(product.bands)) or 'no band image'}."
            + f" If it is Landsat 8 or 9, give {spell('sensor', 'landsat')}."
            * (missing == [NIR] and RED_EDGE in product.bands)
            + " Its files' paths may pass Windows' limit of 260 characters: move it nearer the "
            "drive's root, or give its zip." * any(map(too_deep, product.other_files))
        )


def open_scene(
    product: Product, required: Sequence[str], optional: Sequence[str], options: SceneOptions
) -> Scene:
    """Settle everything about a scene that does not depend on the block being read."""
    check_bands(product, required)
    serving = {b: name for b in (*required, *optional) if (name := serving_band(product, b))}
    stand_ins = [f"{name} stands in for {band}" for band, name in serving.items() if name != band]
    for note in stand_ins:
        log.info("%s: %s, which is missing.", product.name, note)

    grids = band_grids(product, list(serving.values()), options)
    if required and next(iter(grids.values())).metres is None:
        raise CloudmaskError(
            f"{product.name} has no georeferencing: give its pixel size in metres with "
            f"{spell('pixel_size')}."
        )
    needed = [serving[band] for band in required]
    offset = None if options.offset == "auto" else float(options.offset)
    scale = options.scale and round(max(options.scale, 1 / options.scale), 2)
    used = list(serving.values())
    level = product.level if options.level == "auto" else options.level
    product = replace(product, level=level)
    radiometry, unusable, may_be_mixed = examine(product, needed, used, offset, scale)
    bands = {
        band: Band(name, product.bands[name], grids[name], band in required)
        for band, name in serving.items()
        if name not in unusable
    }
    tags = _decisions(product, bands, radiometry, level)
    if product.date:
        tags["CLOUDMASK_DATE"] = product.date.isoformat()
    if stand_ins:
        tags["CLOUDMASK_STAND_IN"] = ", ".join(stand_ins)
    finest = min((b.grid for b in bands.values()), key=lambda grid: abs(grid.transform.determinant))
    if scl := _scl_of(product, finest, options) if SCL in optional else None:
        log.info("%s: the cirrus class of SCL is used too.", product.name)
        tags["CLOUDMASK_CIRRUS"] = SCL
    return Scene(product, bands, finest, level, radiometry, tags, may_be_mixed, scl)


def _scl_of(product: Product, grid: Grid, options: SceneOptions) -> Band | None:
    """No model needs it, so one that does not fit the scene is left out."""
    if not (product.quality and product.quality.legend == QUALITY_LEGENDS[SCL]):
        return None
    file = product.quality.file
    try:
        with Raster(file.path) as raster:
            return Band(SCL, file, _placed(Grid.of(raster, options.pixel_size), grid, SCL), False)
    except CloudmaskError as error:
        log.warning("%s: SCL is not used. %s", product.name, error)
        return None


def _decisions(
    product: Product, bands: Mapping[str, Band], radiometry: Radiometry, level: str | None
) -> dict[str, str]:
    """Log what was decided, and return it as tags for the output."""
    offsets = "/".join(dict.fromkeys(f"{radiometry.offset_of(b.name):g}" for b in bands.values()))
    name, scale = level.upper() if level else "unknown", f"{radiometry.quantification:g}"
    log.info(
        "%s: level %s; scale %s; offset %s, from %s.",
        *(product.name, name, scale, offsets, radiometry.source),
    )
    return {
        "CLOUDMASK_SCENE": product.name,
        "CLOUDMASK_LEVEL": name,
        "CLOUDMASK_SCALE": scale,
        OFFSET_TAG: offsets,
        "CLOUDMASK_OFFSET_SOURCE": radiometry.source,
    }


def band_grids(product: Product, bands: Sequence[str], options: SceneOptions) -> dict[str, Grid]:
    """Return each band's grid. A file with no georeferencing takes its extent from the others."""
    by_path = {}
    for path in dict.fromkeys(band.path for band in product.bands.values()):
        with Raster(path) as dataset:
            by_path[path] = Grid.of(dataset, options.pixel_size)
            if "uint8" in (
                dataset.dtypes[b.index - 1] for b in product.bands.values() if b.path == path
            ):
                raise CloudmaskError(f"{product.name} holds 8-bit pictures, not reflectance.")
    used = {band: by_path[product.bands[band].path] for band in bands}
    frame = max([*used.values(), *by_path.values()], key=lambda g: (bool(g.crs), g.width))
    return {band: _placed(grid, frame, f"{band} of {product.name}") for band, grid in used.items()}


def _placed(grid: Grid, frame: Grid, name: str) -> Grid:
    if grid.transform.is_identity:
        x, y = frame.width / grid.width, frame.height / grid.height
        if abs(x / y - 1) > 2 / min(grid.width, grid.height):
            raise CloudmaskError(f"{name} has no georeferencing, and another shape than the rest.")
        metres = frame.metres and (frame.metres[0] * x, frame.metres[1] * y)
        return Grid(
            frame.crs, frame.transform * Affine.scale(x, y), grid.width, grid.height, metres
        )
    to_frame = grid.pixels_in(frame)
    if grid.crs != frame.crs or to_frame.b or to_frame.d or min(to_frame.a, to_frame.e) <= 0:
        raise CloudmaskError(f"{name} has another CRS or orientation than the other bands.")
    if frame.cover(grid.bounds) is None:
        raise CloudmaskError(f"{name} does not overlap the other bands.")
    return grid
