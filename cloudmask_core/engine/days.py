"""The clear pixels of one day, on any grid. Its scenes count once where they overlap."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from itertools import groupby

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.compiling import kernel
from cloudmask_core.declaring import spell
from cloudmask_core.engine import unknown_offset
from cloudmask_core.engine.masked import Masked
from cloudmask_core.engine.season import Season
from cloudmask_core.errors import CloudmaskError, explain
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.regrid import regridded
from cloudmask_core.masks.codes import Code
from cloudmask_core.sensors.missions import QUANTIFICATION
from cloudmask_core.timeseries.compositing import MISSING
from cloudmask_core.timeseries.zonal import CLEAR, HIDDEN, UNSEEN

type Day = Sequence[Masked]


class SceneFaultError(Exception):
    """A scene that was masked cannot be read. The arguments are its source and the cause."""


def days_of(scenes: Iterable[Masked]) -> list[Day]:
    """Group scenes that are in order of date. One with no date is a day of its own."""
    return [list(day) for _, day in groupby(scenes, lambda s: s.listed.date or s.listed.source)]


def require_values(season: Season, bands: Sequence[str]) -> None:
    """Give up the scenes whose masks are right, but whose values might not be."""
    for each in season.masked:
        name, source = each.listed.product.name, each.listed.source
        if missing := [band for band in bands if band not in each.scene.bands]:
            season.drop(source, "failed", f"The band {missing[0]} of {name} holds no picture.")
        elif each.scene.radiometry.source == unknown_offset.SOURCE:
            if not each.has_overview or np.mean(each.overview().planes[-1] > 0) > 0.01:
                advice = f"give {spell('offset', -1000)} if it does, or {spell('offset', 0)}"
                season.drop(source, "failed", f"{name} may carry ESA's offset or not: {advice}.")
            else:
                season.drop(source, "empty")
    season.require_some("No scene has a clear pixel.")


def state_of(scene: Masked, grid: Grid, clear: Collection[int], how: str = "max") -> Array:
    """Return what each pixel is. With max, one that takes in any cloud is hidden."""
    if not (window := scene.grid.cover(grid.bounds, grid.crs, margin=1)):
        return np.full(grid.shape, UNSEEN, np.uint8)
    (codes,) = scene.codes([window])
    table = np.array([UNSEEN, *(CLEAR if n in clear else HIDDEN for n in range(1, max(Code) + 1))])
    return regridded(table.astype(np.uint8)[codes], scene.grid.crop(window), grid, how)


def read_day(
    day: Day, bands: Sequence[str], grid: Grid, clear: Collection[int]
) -> tuple[Array, Array]:
    """Return each pixel's state, and its bands in ten-thousandths where its class is `clear`.

    Only the box around a scene's clear pixels is read.
    """
    state = np.full(grid.shape, UNSEEN, np.uint8)
    values = np.full((len(bands), *grid.shape), MISSING, np.int16)
    for scene in day:
        own = state_of(scene, grid, clear)
        state[(state == UNSEEN) & (own == HIDDEN)] = HIDDEN
        wanted = (own == CLEAR) & (state != CLEAR)
        rows, columns = (np.flatnonzero(wanted.any(axis)).tolist() for axis in (1, 0))
        if rows:
            box = Window.from_slices((rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1))
            try:
                with closing(scene.scene.strips(bands, grid.crop(box))) as strips:
                    for top, planes in strips:
                        _take(planes, wanted, box.row_off + top, box.col_off, state, values)
            except (CloudmaskError, OSError) as error:
                raise SceneFaultError(scene.listed.source, explain(error)) from None
    return state, values


@kernel
def _take(planes: Planes, wanted: Array, top: int, left: int, state: Array, values: Array) -> None:
    """A pixel is taken only with all its bands."""
    bands, height, width = planes.shape
    for y in range(height):
        good, states = wanted[top + y, left : left + width].copy(), state[top + y, left:]
        for band in range(bands):
            for x in range(width):
                good[x] &= planes[band, y, x] == planes[band, y, x]
        for band in range(bands):
            line, out = planes[band, y], values[band, top + y, left:]
            for x in range(width):
                value = min(max(np.rint(line[x] * np.float32(QUANTIFICATION)), -9999), MISSING - 1)
                out[x] = np.int16(value) if good[x] else out[x]
        for x in range(width):
            states[x] = CLEAR if good[x] else states[x]
