"""Where a raster's pixels lie, and how large they are on the ground."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.warp import transform, transform_bounds
from rasterio.windows import Window

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.gdal import as_rasterio_errors
from cloudmask_core.io.remote import name_of

MAX_SIDE = 100_000
METRES_PER_DEGREE = 111_320.0
EARTH_RADIUS = 6_378_137.0
TRUE_ENOUGH = 0.03  # a projection's error of scale that is ignored
SIZE_TOLERANCE = 1.15  # pixel sizes within this ratio are not worth a resampling

Bounds = tuple[float, float, float, float]  # west, south, east, north


@dataclass(frozen=True)
class Grid:
    """A lattice of pixels. `metres` is a pixel's width and height, or None where unknown."""

    crs: CRS | None
    transform: Affine
    width: int
    height: int
    metres: tuple[float, float] | None

    @classmethod
    def of(cls, dataset: Any, pixel_size: float | None = None) -> Grid:
        """Return an open raster's grid; `pixel_size` serves where it has no CRS."""
        crs = None if dataset.transform.is_identity else dataset.crs or None
        grid = cls.measured(crs, dataset.transform, dataset.width, dataset.height, pixel_size)
        grid.check_size(name_of(dataset.path))
        return grid

    @classmethod
    def measured(
        cls, crs: CRS | None, transform: Affine, width: int, height: int, size: float | None
    ) -> Grid:
        """Return a grid with its pixels' size on the ground; `size` serves where it has no CRS."""
        grid = cls(crs, transform, width, height, (size, size) if size else None)
        return replace(grid, metres=_ground_size(grid, crs)) if crs else grid

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns."""
        return self.height, self.width

    @property
    def pixel_metres(self) -> tuple[float, float]:
        """A pixel's width and height on the ground."""
        if self.metres is None:
            raise CloudmaskError(
                "The raster has no georeferencing: give its pixel size in metres with "
                f"{spell('pixel_size')}."
            )
        return self.metres

    @property
    def pixel_size(self) -> float:
        """The side in metres of a square as large as a pixel."""
        return round(math.sqrt(math.prod(self.pixel_metres)), 3)

    @property
    def whole(self) -> Window:
        """The window of every pixel."""
        return Window(0, 0, self.width, self.height)

    @property
    def bounds(self) -> Bounds:
        """The box around the grid, in its CRS."""
        return _box(self.transform, (0, 0, self.width, self.height))

    def check_size(self, name: str) -> None:
        """Refuse a grid past the limit of size."""
        if max(self.width, self.height) > MAX_SIDE:
            raise CloudmaskError(
                f"{name} is {self.width} x {self.height} pixels, "
                f"past the limit of {MAX_SIDE} a side."
            )

    def at(self, size: float) -> Grid:
        """Return the grid of `size` metre pixels that starts at the same corner and covers this."""
        x, y = (size / side for side in self.pixel_metres)
        width, height = math.ceil(self.width / x - 1e-6), math.ceil(self.height / y - 1e-6)
        return Grid(self.crs, self.transform @ Affine.scale(x, y), width, height, (size, size))

    def coarsened(self, size: float) -> Grid:
        """Return `at(size)`, or this grid if its pixels are about that large already, or larger."""
        return self.at(size) if size > self.pixel_size * SIZE_TOLERANCE else self

    def split(self, parts: int) -> Grid:
        """Return the grid that cuts each pixel into `parts` a side."""
        x, y = (side / parts for side in self.pixel_metres)
        size = self.width * parts, self.height * parts
        return Grid(self.crs, self.transform @ Affine.scale(1 / parts), *size, (x, y))

    def crop(self, window: Window) -> Grid:
        """Return the part of the grid under a window."""
        transform = self.transform @ Affine.translation(window.col_off, window.row_off)
        return replace(self, transform=transform, width=window.width, height=window.height)

    def cover(self, bounds: Bounds, crs: CRS | None = None, margin: int = 0) -> Window | None:
        """Return the pixels that touch a box, plus `margin`, or None if the box misses the grid."""
        if crs and self.crs and crs != self.crs:
            bounds = transform_bounds(crs, self.crs, *bounds)
        box = _box(~self.transform, self._unwrapped(bounds))
        if not all(map(math.isfinite, box)):
            return None
        left, top = (max(math.floor(edge + 1e-6) - margin, 0) for edge in box[:2])
        right = min(math.ceil(box[2] - 1e-6) + margin, self.width)
        bottom = min(math.ceil(box[3] - 1e-6) + margin, self.height)
        if left >= right or top >= bottom:
            return None
        return Window(left, top, right - left, bottom - top)

    def around(self, boxes: Sequence[tuple[Bounds, CRS | None]]) -> Grid:
        """Return the grid on this one's pixels, within it or beyond, that just holds some boxes."""
        found, home = [], self
        for bounds, crs in dict.fromkeys(boxes):
            if crs and self.crs and crs != self.crs:
                bounds = transform_bounds(crs, self.crs, *bounds)
            if not all(map(math.isfinite, bounds)):
                raise CloudmaskError("The place lies outside what the CRS can show.")
            found.append(_box(~self.transform, home._unwrapped(bounds)))
            left, top = (math.floor(edge + 1e-6) for edge in np.min(found, axis=0)[:2])
            right, bottom = (math.ceil(edge - 1e-6) for edge in np.max(found, axis=0)[2:])
            home = self.crop(Window(left, top, right - left, bottom - top))
            found = [(left, top, right, bottom)]
        return replace(home, metres=_ground_size(home, home.crs)) if home.crs else home

    def turns_to(self, longitude: Any) -> Any:
        """Return the degrees, in whole turns, that bring a longitude nearest to this grid."""
        if not (self.crs and self.crs.is_geographic):
            return 0
        west, _, east, _ = self.bounds
        return 360 * np.round(((west + east) / 2 - longitude) / 360)

    def turned_towards(self, other: Grid) -> Grid:
        """Return the same place in the longitudes of another grid: 181 east is 179 west."""
        turns = other.turns_to(sum(self.bounds[::2]) / 2) if self.crs == other.crs else 0
        return replace(self, transform=Affine.translation(turns, 0) @ self.transform)

    def _unwrapped(self, box: Bounds) -> Bounds:
        """Return a box in this grid's longitudes, where it may cross the antimeridian."""
        west, south, east, north = box
        if not (self.crs and self.crs.is_geographic and math.isfinite(west + east)):
            return box
        east += 360 * (west > east)
        turns, own = self.turns_to((west + east) / 2), self.bounds
        if own[2] - own[0] > 359 and not own[0] - 1 <= west + turns <= east + turns <= own[2] + 1:
            return own[0], south, own[2], north  # it lies at both ends of a map of the world
        return west + turns, south, east + turns, north

    def pixels_in(self, other: Grid) -> Affine:
        """Return the map from this grid's pixel coordinates to those of `other`."""
        return Affine(*(round(term, 9) for term in (~other.transform @ self.transform)[:6]))


def tiles(window: Window, height: int, width: int) -> Iterator[Window]:
    """Cut a window into pieces, row by row."""
    (top, bottom), (left, right) = window.toranges()
    for row in range(top, bottom, height):
        for column in range(left, right, width):
            yield Window(column, row, min(width, right - column), min(height, bottom - row))


def _box(transform: Affine, box: Bounds) -> Bounds:
    xs, ys = zip(*(transform @ (x, y) for x in box[::2] for y in box[1::2]), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _ground_size(grid: Grid, crs: CRS) -> tuple[float, float]:
    """Measure the middle pixel on the globe, unless the CRS's own units are near enough."""
    t, middle = grid.transform, (grid.width / 2, grid.height / 2)
    if crs.is_geographic:
        east = METRES_PER_DEGREE * math.cos(math.radians((t @ middle)[1]))
        north = METRES_PER_DEGREE
    else:
        east = north = crs.units_factor[1]
    stated = math.hypot(t.a * east, t.d * north), math.hypot(t.b * east, t.e * north)
    if not crs.is_projected or "UTM zone" in crs.wkt:
        return stated
    corners = [t @ (middle[0] + x, middle[1] + y) for x, y in ((0, 0), (1, 0), (0, 1))]
    try:
        with as_rasterio_errors():
            longitude, latitude = np.radians(
                transform(crs, "EPSG:4326", *zip(*corners, strict=True))
            )
    except RasterioError:
        return stated
    with np.errstate(invalid="ignore"):
        flat = np.cos(latitude)
        points = np.array([flat * np.cos(longitude), flat * np.sin(longitude), np.sin(latitude)])
    width, height = EARTH_RADIUS * np.linalg.norm(points[:, 1:] - points[:, :1], axis=0)
    error = max(abs(width / stated[0] - 1), abs(height / stated[1] - 1))
    return (float(width), float(height)) if width * height and error > TRUE_ENOUGH else stated
