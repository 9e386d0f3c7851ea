"""A composite, a block at a time. Each block waits in a file, and so can be resumed."""

import datetime
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.engine import resuming
from cloudmask_core.engine.days import Day, SceneFaultError, read_day
from cloudmask_core.engine.masked import appearing
from cloudmask_core.io.cog import NODATA, CogBand
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.output import create_raster
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.stream import Progress, Workers
from cloudmask_core.masks.codes import Code
from cloudmask_core.sensors.missions import BLUE, GREEN, QUANTIFICATION, RED
from cloudmask_core.timeseries.compositing import Dates
from cloudmask_core.timeseries.methods import METHODS
from cloudmask_core.timeseries.zonal import CLEAR, UNSEEN

CLEAR_CODES = (Code.GROUND, Code.WATER, Code.SNOW)
COLOURS = {RED: "Red", GREEN: "Green", BLUE: "Blue"}
EPOCH = datetime.date(1970, 1, 1)
SIDES = (2048, 1024)  # of a block: whole tiles of a SAFE. The larger serves up to `MOST_PLANES`.
MOST_PLANES = 256  # days times bands
IN_MEMORY = 128 << 20  # bytes of a block's dates; more wait on disk
DAYS_AT_ONCE, VALUES_AT_ONCE = 2, 4_000_000


class Blend(NamedTuple):
    """What is asked for: the bands to write, in order, and the name of a method."""

    bands: tuple[str, ...]
    method: str

    @property
    def read(self) -> tuple[str, ...]:
        """The bands to read."""
        return tuple(dict.fromkeys((*self.bands, *METHODS[self.method].needs)))

    @property
    def written(self) -> list[CogBand]:
        """The bands of the file."""
        colours = COLOURS if COLOURS.keys() <= set(self.bands) else {}
        own = [CogBand(b, 1 / QUANTIFICATION, "", colours.get(b, "Undefined")) for b in self.bands]
        date = [CogBand("date", unit=f"days since {EPOCH}")] if METHODS[self.method].merit else []
        return [*own, CogBand("clear_dates"), *date]

    def blocks(self, grid: Grid, days: int) -> list[Window]:
        """Cut a grid up."""
        side = SIDES[days * len(self.read) > MOST_PLANES]
        return list(tiles(grid.whole, side, side))


class Block(NamedTuple):
    """A finished block, and its pixels that some scene saw, and that were ever clear."""

    file: Path
    seen: int
    filled: int


def blend_block(
    days: Sequence[Day], grid: Grid, blend: Blend, work: Path, progress: Progress
) -> Block | SceneFaultError:
    """Make a block, unless `work` has it from an earlier run."""
    name = resuming.digest([[[scene.key for scene in day] for day in days], grid, blend])
    if not (file := work / f"{name[:32]}.tif").exists():
        with SpooledTemporaryFile(IN_MEMORY, dir=str(work)) as store:
            try:
                stored, seen = _gather(days, grid, blend, store, progress)
            except SceneFaultError as fault:
                return fault
            out = _reduce(stored, grid, blend, store)
        tags = {"SEEN": str(seen), "FILLED": str(np.count_nonzero(out[len(blend.bands)]))}
        names = [band.name for band in blend.written]
        with (
            appearing(file) as draft,
            create_raster(draft, grid, names, "int16", None, tags, compress="none") as raster,
        ):
            raster.write(out)
    with Raster(file) as raster:
        return Block(file, int(raster.tags()["SEEN"]), int(raster.tags()["FILLED"]))


def _gather(
    days: Sequence[Day], grid: Grid, blend: Blend, store: IO[bytes], progress: Progress
) -> tuple[list[int], int]:
    """Store each day that has a clear pixel. Return their dates, and how many pixels were seen."""
    stored, seen = [], np.zeros(grid.shape, bool)
    with Workers(DAYS_AT_ONCE) as workers:
        results = workers.in_order(
            partial(read_day, d, blend.read, grid, CLEAR_CODES) for d in days
        )
        for done, (day, (state, values)) in enumerate(zip(days, results, strict=True), 1):
            seen |= state != UNSEEN
            if (state == CLEAR).any():
                store.write(values.data)
                stored.append((date - EPOCH).days if (date := day[0].listed.date) else NODATA)
            progress(done / (len(days) + 1))
    return stored, int(np.count_nonzero(seen))


def _reduce(dates: Sequence[int], grid: Grid, blend: Blend, store: IO[bytes]) -> Array:
    pixels, count, planes = math.prod(grid.shape), len(blend.bands), len(dates) * len(blend.read)
    out = np.full((len(blend.written), pixels), NODATA, np.int16)
    out[count] = 0

    def loaded(start: int, stop: int) -> Array:
        values = np.empty((planes, stop - start), np.int16)
        for number, plane in enumerate(values):
            store.seek((number * pixels + start) * values.itemsize)
            store.readinto(plane.data)  # type: ignore[attr-defined]
        return values.reshape(len(dates), len(blend.read), -1)

    def fill(values: Array, place: Array) -> None:
        stack = Dates(values, blend.read)
        bands, chosen = stack.composite(METHODS[blend.method])
        np.copyto(place[:count], bands[:count], where=stack.count > 0)
        place[count] = stack.count
        if chosen is not None:
            np.copyto(place[-1], np.array(dates, np.int16)[chosen], where=stack.count > 0)

    if dates:
        step = max(VALUES_AT_ONCE // planes, 1024)
        spans = ((start, min(start + step, pixels)) for start in range(0, pixels, step))
        with Workers() as workers:
            list(workers.in_order(partial(fill, loaded(a, b), out[:, a:b]) for a, b in spans))
    return out.reshape(-1, *grid.shape)
