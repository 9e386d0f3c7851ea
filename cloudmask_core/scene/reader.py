"""A scene's reflectance on a chosen grid, row by row. Every stored tile is decoded once."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
from affine import Affine
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.resample import resample
from cloudmask_core.io.stream import Strips, Workers
from cloudmask_core.io.taps import TapMaker, area_taps, nearest, smooth_taps
from cloudmask_core.scene.values import BandSet, eroded, screen
from cloudmask_core.sensors.missions import SCL
from cloudmask_core.sensors.product import BandFile, Radiometry

MIN_STRIP, MAX_STRIP = 256, 1024
DARK = 0.15  # in every main band: water, or deep shade
THIN_CIRRUS, SCL_CLASSES = 10, 11
SHARE = Radiometry({SCL: -1}, SCL, 1)  # from 1 for any other class, and 2 for cirrus


@dataclass(frozen=True)
class Band:
    """Where a band is. `name` is its own, which for a stand-in is not the one it serves under."""

    name: str
    file: BandFile
    grid: Grid
    required: bool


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
        self,
        bands: Sequence[Band | None],
        radiometry: Radiometry,
        grid: Grid,
        columns: tuple[int, int],
        holes: Holes | None,
        taps: TapMaker = area_taps,
        rough: bool = False,
    ) -> None:
        super().__init__()
        self._width, self._count = columns[1] - columns[0], len(bands)
        present = {position: band for position, band in enumerate(bands) if band}
        classes = {place: band for place, band in present.items() if band.name == SCL}
        self._required = [position for position, band in present.items() if band.required]
        self._absent = [position for position in range(len(bands)) if position not in present]
        groups: list[dict[int, Band]] = []
        for position in sorted(present.keys() - classes.keys()):
            band = present[position]
            same = (group for group in groups if next(iter(group.values())).grid == band.grid)
            if (group := next(same, None)) is None:
                groups.append(group := {})
            group[position] = band
        groups.sort(key=lambda group: -sum(band.required for band in group.values()))
        self._main = [position for position in groups[0] if position in self._required]
        offsets = radiometry.offsets
        whole = next(iter(groups[0].values())).grid
        self._clipped = [
            position
            for group in groups[1:]
            for position, band in group.items()
            if not (offsets[band.name] or band.name in radiometry.gaps)
            and whole.cover(band.grid.bounds, margin=1) == whole.whole
        ]
        where = radiometry, grid, columns
        self._groups = [self.enter_context(_Group(groups[0], *where, holes, taps))]
        for group in groups[1:]:
            optional = not any(band.required for band in group.values())
            self._groups.append(
                self.enter_context(_Group(group, *where, None, taps, rough and optional))
            )
        if classes:
            self._groups.append(self.enter_context(_Cirrus(classes, SHARE, grid, columns, None)))

    def read(self, top: int, bottom: int) -> Planes:
        """Return reflectance; where a required band has no data, every band is NaN."""
        out = np.empty((self._count, bottom - top, self._width), np.float32)
        out[self._absent] = np.nan
        for group in self._groups:
            group.read(top, bottom, out)
        if self._clipped and self._main:
            # Bands on another grid cannot tell their zeros from fill, but over water they are dark.
            dark = np.all([out[position] < DARK for position in self._main], axis=0)
            for position in self._clipped:
                np.copyto(out[position], 0, where=dark & np.isnan(out[position]))
        missing = np.zeros(out.shape[1:], bool)
        for position in self._required:
            missing |= np.isnan(out[position])
        np.copyto(out, np.nan, where=missing)
        return out


class _Group(ExitStack):
    """The bands that share a grid, at the coarsest JPEG 2000 level that serves the working one."""

    halves = True

    def __init__(
        self,
        bands: dict[int, Band],
        radiometry: Radiometry,
        grid: Grid,
        columns: tuple[int, int],
        holes: Holes | None,
        make_taps: TapMaker = area_taps,
        rough: bool = False,
    ) -> None:
        super().__init__()
        self._bands, self._radiometry, self._holes = bands, radiometry, holes
        self._grid, files = next(iter(bands.values())).grid, [b.file for b in bands.values()]
        required = [band.required for band in bands.values()]
        self._main = required if any(required) else [True] * len(bands)
        self._full = self._level = self.enter_context(BandSet(files))
        to_file = grid.pixels_in(self._grid)
        level = max(0, math.floor(math.log2(min(to_file.a, to_file.e)) + 1e-6)) + rough
        level = level and self.halves and min(level, self._full.wavelet_levels)
        self._factor = 1 << level
        self._make_taps = smooth_taps if rough and level else make_taps
        if level:
            self._level = self.enter_context(BandSet(files, level))
        # A wavelet level's pixel is centred on the first pixel that it replaces, not on their
        # middle.
        shift = 0.5 - 0.5 / self._factor
        self._to = Affine.translation(shift, shift) * Affine.scale(1 / self._factor) * to_file

        self._height, width = self._level.first.shape
        tile_height, tile_width = (max(n >> level, 1) for n in self._full.first.block_shapes[0])
        taps = self._make_taps(*columns, self._to.a, self._to.c, width)
        self._cell = tile_width
        self._left = taps.span[0] // tile_width * tile_width
        self._right = min(-(-taps.span[1] // tile_width) * tile_width, width)
        self._columns = taps.counted_from(self._left)
        step = tile_height if level else min(-(-MIN_STRIP // tile_height) * tile_height, MAX_STRIP)
        self._strips = Strips(self._decode, 0, self._height, step)
        self.callback(self._strips.close)

    def read(self, top: int, bottom: int, out: Planes) -> None:
        """Fill these bands' planes of `out`."""
        rows = self._make_taps(top, bottom, self._to.e, self._to.f, self._height)
        values = self._strips.rows(*rows.span)
        for stored, (position, band) in zip(values, self._bands.items(), strict=True):
            resample(stored, rows.counted_from(rows.span[0]), self._columns, 0, out[position])
            out[position] += np.float32(self._radiometry.offsets[band.name])
            out[position] /= np.float32(self._radiometry.quantification)

    def _decode(self, top: int, bottom: int) -> Array:
        window = Window(self._left, top, self._right - self._left, bottom - top)
        if self._factor == 1:
            return self._read_full(window)
        values = self._screened(self._level, window)
        empty = (values == 0).any(axis=0)
        mixed = []
        for x in range(0, window.width, self._cell):
            tile, zeros = values[..., x : x + self._cell], empty[:, x : x + self._cell]
            if not zeros.any():
                continue
            if eroded(zeros).any():  # the wavelet has mixed nodata into its neighbours
                mixed.append(partial(self._redo, tile, self._left + x, top))
            else:  # it has only undershot, beside something bright
                tile[tile == 0] = 1
        with Workers() as workers:
            for full, part in workers.in_order(mixed):
                self._mark(full, part)
        return values

    def _redo(self, tile: Array, left: int, top: int) -> tuple[Array, Window]:
        """Make a tile from its pixels at full size; return those, and their place."""
        height, width = tile.shape[1:]
        window = Window(*(self._factor * n for n in (left, top, width, height)))
        window = window.intersection(self._grid.whole)
        if not tile.any():
            return np.zeros((len(tile), window.height, window.width), bool), window
        shift = 0.5 - self._factor / 2
        rows = area_taps(0, height, self._factor, shift, window.height).counted_from(0)
        columns = area_taps(0, width, self._factor, shift, window.width).counted_from(0)
        means, values = np.empty((height, width), np.float32), self._screened(self._full, window)
        for reduced, full in zip(tile, values, strict=True):
            resample(full, rows, columns, 0, means)
            reduced[:] = np.nan_to_num(means).round()
        return values, window

    def _read_full(self, window: Window) -> Array:
        values = self._screened(self._full, window)
        self._mark(values, window)
        return values

    def _screened(self, source: BandSet, window: Window) -> Array:
        names = [band.name for band in self._bands.values()]
        return screen(*source.read(window), source.tags, names, self._main, self._radiometry)

    def _mark(self, values: Array, window: Window) -> None:
        if self._holes:
            missing = np.zeros(values.shape[1:], bool)
            for stored, band in zip(values, self._bands.values(), strict=True):
                if band.required:
                    missing |= stored == 0
            self._holes.mark(missing, self._grid.crop(window))


class _Cirrus(_Group):
    """Sen2Cor's classes, as the share of each pixel that is thin cirrus."""

    halves = False  # which would mix the codes

    def _screened(self, source: BandSet, window: Window) -> Array:
        codes = source.read(window)[0]
        known = (codes >= 1) & (codes <= SCL_CLASSES)
        return np.add(known, codes == THIN_CIRRUS, dtype=np.uint16)
