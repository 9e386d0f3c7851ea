"""The check across dates on grids: gathering each date's overview, and judging it by the others."""

import datetime
import logging
import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Plane
from cloudmask_core.io.grid import SIZE_TOLERANCE, Grid, tiles
from cloudmask_core.io.regrid import regridded
from cloudmask_core.masks.cleanup import Cleanup
from cloudmask_core.masks.codes import Code
from cloudmask_core.timeseries import check
from cloudmask_core.timeseries.check import BANDS, CELL, FEWEST_DATES, HALO

log = logging.getLogger(__name__)

SIDE = 512  # of the blocks in which cells are judged

type Day = datetime.date | None


class Overview(NamedTuple):
    """A date's cells, as `timeseries.check` takes them."""

    grid: Grid
    planes: Array

    @classmethod
    def under(cls, part: Grid, work: Grid) -> Overview:
        """Return an empty one around part of a scene, whose cells are whole pixels of `work`."""
        factor = 1 << max(math.floor(math.log2(CELL * SIZE_TOLERANCE / work.pixel_size)), 0)
        x, y = (factor * side for side in work.pixel_metres)
        size = -(-work.width // factor), -(-work.height // factor)
        whole = Grid(work.crs, work.transform * Affine.scale(factor), *size, (x, y))
        grid = whole.crop(whole.cover(part.bounds) or whole.whole)
        return cls(grid, np.zeros((len(BANDS) + 1, *grid.shape), np.int16))

    def add(self, block: Grid, bands: Mapping[str, Plane], codes: Array) -> None:
        """Take in a block of the working grid. A model that lacks one of `BANDS` adds nothing."""
        to = self.grid.pixels_in(block)
        if bands.keys() >= set(BANDS) and min(block.shape) >= (factor := round(to.a)):
            cells = check.overview_of([bands[band] for band in BANDS], codes, factor)
            top, left = round(to.f / factor), round(to.c / factor)
            cells = cells[:, max(top, 0) :, max(left, 0) :]
            place = self.planes[:, max(-top, 0) :, max(-left, 0) :]
            rows, columns = np.minimum(cells.shape[1:], place.shape[1:])
            place[:, :rows, :columns] = cells[:, :rows, :columns]


class Flags(NamedTuple):
    """The code that the check gives each cell, or 0."""

    grid: Grid
    codes: Array

    def over(self, mask: Array, grid: Grid) -> Array:
        """Return part of a mask, with its ground and water flagged where the cells are."""
        flags = regridded(self.codes, self.grid, grid)
        return np.where((flags > 0) & (mask >= Code.GROUND) & (mask != Code.SNOW), flags, mask)


def margin(grid: Grid, buffer: float) -> int:
    """Return the pixels around a place that the check needs, to judge it as in the whole scene."""
    return math.ceil(((HALO + 2) * max(CELL, grid.pixel_size) + buffer) / min(grid.pixel_metres))


def enough(days: Collection[Day]) -> bool:
    """Whether there are so many dates that the check can be made."""
    if (count := len(set(days) - {None})) < FEWEST_DATES:
        log.info("The check across dates is left out: it needs %d, not %d.", FEWEST_DATES, count)
    return count >= FEWEST_DATES


def nearby(day: Day, others: Mapping[int, Day]) -> dict[int, int]:
    """Return the keys of the dates that may speak of one, with how many days later each is."""
    gaps = {key: (other - day).days for key, other in others.items() if other and day}
    near = sorted({gap for gap in gaps.values() if 0 < abs(gap) <= check.MOST_DAYS}, key=abs)
    sides = [gap for gap in near if gap < 0], [gap for gap in near if gap > 0]
    kept = {gap for side in sides for gap in side[: check.MOST_DATES]}
    return {key: gap for key, gap in gaps.items() if gap in kept}


def judged(
    own: Overview, others: Sequence[tuple[int, Overview]], classes: Collection[int], buffer: float
) -> Flags:
    """Return a date's flags, given the overviews of others and how many days later each is."""
    days = sorted({gap for gap, _ in others}, key=lambda gap: (abs(gap), gap))
    haze = Code.HIGH_CLOUD if Code.HIGH_CLOUD in classes else Code.LOW_CLOUD
    codes = np.full(own.grid.shape, Code.GROUND, np.uint8)
    for block in tiles(own.grid.whole, SIDE, SIDE):
        left, top, width, height = block.flatten()
        wide = own.grid.crop(Window(left - HALO, top - HALO, width + 2 * HALO, height + 2 * HALO))
        if not (cells := regridded(own.planes, own.grid, wide))[-1].any():
            continue
        around = np.zeros((len(days), *cells.shape), cells.dtype)
        for gap, other in others:  # two tiles of one day count once
            day = around[days.index(gap)]
            np.copyto(day, regridded(other.planes, other.grid, wide), where=day[-1] == 0)
        hazy, shaded = check.haze_and_shadow(cells, around, np.array(days, np.int32))
        codes[block.toslices()][shaded & (Code.SHADOW in classes)] = Code.SHADOW
        codes[block.toslices()][hazy & (haze in classes)] = haze
    codes = Cleanup(own.grid.pixel_metres, buffer)(codes)
    return Flags(own.grid, codes * (codes != Code.GROUND))
