"""A scene's reflectance on a chosen grid, row by row. Every stored tile is decoded once."""

import math
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
from affine import Affine
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.raster.files import open_raster
from cloudmask_core.raster.grid import Grid
from cloudmask_core.raster.resample import resample
from cloudmask_core.raster.stream import Strips
from cloudmask_core.raster.taps import area_taps, nearest
from cloudmask_core.scene.scene import Band, Scene
from cloudmask_core.scene.values import eroded, read_values

MIN_STRIP, MAX_STRIP = 256, 1024


class Holes:
    """The nodata pixels met so far on a scene's own grid, one bit each."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._bits = np.zeros((grid.height, -(-grid.width // 8)), np.uint8)

    def mark(self, missing: Array, where: Grid) -> None:
        """Record the true pixels of `missing`, which lies on the grid `where`."""
        window = self.grid.cover(where.bounds)
        if window is None or not missing.any():
            return
        lines = np.zeros((window.height, self.grid.width), bool)
        lines[:, window.toslices()[1]] = _sample(missing, where, self.grid.crop(window))
        self._bits[window.toslices()[0]] |= np.packbits(lines, axis=1)

    def on(self, grid: Grid) -> Array | None:
        """Return the holes under the pixel centres of `grid`, or None if there is none."""
        window = self.grid.cover(grid.bounds)
        if window is None or not self._bits[window.toslices()[0]].any():
            return None
        rows, columns = window.toslices()
        lines = np.unpackbits(self._bits[rows], axis=1).view(bool)[:, columns]
        return _sample(lines, self.grid.crop(window), grid)


def _sample(flags: Array, source: Grid, target: Grid) -> Array:
    to = target.pixels_in(source)
    if to.is_identity and flags.shape == (target.height, target.width):
        return flags
    rows, columns = nearest(0, target.height, to.e, to.f), nearest(0, target.width, to.a, to.c)
    return flags.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


class SceneReader(ExitStack):
    """Reads a range of `grid`'s columns, top to bottom. Beyond the scene all is NaN."""

    def __init__(
        self, scene: Scene, bands: Sequence[str], grid: Grid, columns: tuple[int, int], holes: Holes
    ) -> None:
        super().__init__()
        self.holes = holes
        left, right = columns
        self._width, self._count = right - left, len(bands)
        self._required = [b in scene.bands and scene.bands[b].required for b in bands]
        self._absent = [position for position, b in enumerate(bands) if b not in scene.bands]
        by_path: dict[str, dict[int, Band]] = {}
        for position, name in enumerate(bands):
            if band := scene.bands.get(name):
                by_path.setdefault(band.file.path, {})[position] = band
        self._files = [
            _File(self, group, scene.product.zero_is_valid, grid, left, right)
            for group in by_path.values()
        ]

    def read(self, top: int, bottom: int) -> Planes:
        """Return reflectance; where a required band has no data, every band is NaN."""
        out = np.empty((self._count, bottom - top, self._width), np.float32)
        out[self._absent] = np.nan
        for file in self._files:
            file.read(top, bottom, out)
        missing = np.zeros(out.shape[1:], bool)
        for position in np.flatnonzero(self._required):
            missing |= np.isnan(out[position])
        np.copyto(out, np.nan, where=missing)
        return out


class _File:
    """The bands that one file holds, at the coarsest JPEG 2000 level that serves the grid."""

    def __init__(
        self,
        reader: SceneReader,
        bands: dict[int, Band],
        zero_is_valid: bool,
        grid: Grid,
        left: int,
        right: int,
    ) -> None:
        first = next(iter(bands.values()))
        self._bands, self._grid, self._holes = bands, first.grid, reader.holes
        self._zero_is_valid = zero_is_valid
        self._full = self._level = reader.enter_context(open_raster(first.file.path))
        to_file = grid.pixels_in(first.grid)
        levels = len(self._full.overviews(1)) if self._full.driver.startswith("JP2") else 0
        level = min(levels, max(0, math.floor(math.log2(min(to_file.a, to_file.e)) + 1e-6)))
        self._factor = 1 << level
        if level:
            self._level = reader.enter_context(
                open_raster(first.file.path, overview_level=level - 1)
            )
        # A wavelet level's pixel is centred on the first pixel that it replaces, not on their
        # middle.
        shift = 0.5 - 0.5 / self._factor
        self._to = Affine.translation(shift, shift) * Affine.scale(1 / self._factor) * to_file

        tile_height, tile_width = (max(side >> level, 1) for side in self._full.block_shapes[0])
        columns = area_taps(left, right, self._to.a, self._to.c, self._level.width)
        self._cell = tile_width
        self._left = columns.span[0] // tile_width * tile_width
        self._right = min(-(-columns.span[1] // tile_width) * tile_width, self._level.width)
        self._columns = columns.counted_from(self._left)
        step = tile_height if level else min(-(-MIN_STRIP // tile_height) * tile_height, MAX_STRIP)
        self._strips = Strips(self._decode, 0, self._level.height, step)

    def read(self, top: int, bottom: int, out: Planes) -> None:
        """Fill this file's planes of `out`."""
        rows = area_taps(top, bottom, self._to.e, self._to.f, self._level.height)
        values = self._strips.rows(*rows.span)
        for stored, (position, band) in zip(values, self._bands.items(), strict=True):
            resample(stored, rows.counted_from(rows.span[0]), self._columns, 0, out[position])
            out[position] += np.float32(band.offset)
            out[position] /= np.float32(band.quantification)

    def _decode(self, top: int, bottom: int) -> Array:
        window = Window(self._left, top, self._right - self._left, bottom - top)
        if self._factor == 1:
            return self._read_full(window)
        values = read_values(self._level, self._indexes, window, self._zero_is_valid)
        empty = (values == 0).any(axis=0)
        for x in range(0, window.width, self._cell):
            tile, zeros = values[..., x : x + self._cell], empty[:, x : x + self._cell]
            if not zeros.any():
                continue
            if eroded(zeros).any():  # the wavelet has mixed nodata into its neighbours
                self._redo(tile, self._left + x, top)
            else:  # it has only undershot, beside something bright
                tile[tile == 0] = 1
        return values

    def _redo(self, tile: Array, left: int, top: int) -> None:
        height, width = tile.shape[1:]
        window = Window(*(self._factor * n for n in (left, top, width, height)))
        window = window.intersection(self._grid.whole)
        if not tile.any():
            self._mark(np.zeros((len(tile), window.height, window.width), bool), window)
            return
        shift = 0.5 - self._factor / 2
        rows = area_taps(0, height, self._factor, shift, window.height).counted_from(0)
        columns = area_taps(0, width, self._factor, shift, window.width).counted_from(0)
        means = np.empty((height, width), np.float32)
        for reduced, full in zip(tile, self._read_full(window), strict=True):
            resample(full, rows, columns, 0, means)
            reduced[:] = np.nan_to_num(means).round()

    def _read_full(self, window: Window) -> Array:
        values = read_values(self._full, self._indexes, window, self._zero_is_valid)
        self._mark(values, window)
        return values

    def _mark(self, values: Array, window: Window) -> None:
        missing = np.zeros(values.shape[1:], bool)
        for stored, band in zip(values, self._bands.values(), strict=True):
            if band.required:
                missing |= stored == 0
        self._holes.mark(missing, self._grid.crop(window))

    @property
    def _indexes(self) -> list[int]:
        return [band.file.index for band in self._bands.values()]
