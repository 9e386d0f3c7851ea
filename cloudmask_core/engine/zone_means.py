"""Each zone's means on one day. They wait in a file, and so can be resumed."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.engine import resuming
from cloudmask_core.engine.days import Day, SceneFaultError, read_day
from cloudmask_core.engine.masked import appearing
from cloudmask_core.engine.zones import Laid, Zones, clusters
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.stream import Progress, Workers
from cloudmask_core.masks.codes import Code
from cloudmask_core.sensors.missions import QUANTIFICATION
from cloudmask_core.timeseries.indices import index_named
from cloudmask_core.timeseries.zonal import CLEAR_AREA, SEEN_AREA, VALUE, add_sums

CLEAR_CODES = (Code.GROUND, Code.WATER)
SIDE, BLOCKS_AT_ONCE = 2048, 3  # a block is whole tiles of a SAFE


class Means(NamedTuple):
    """`file` has a row for each zone: its clear share, and its means. `met` is (scenes, zones)."""

    file: Path
    met: Array


def bands_of(indices: Sequence[str]) -> list[str]:
    """Return the bands that some indices are made from."""
    return list(dict.fromkeys(band for name in indices for band in index_named(name).bands))


def average_day(
    zones: Zones, indices: Sequence[str], of_data: bool, work: Path, day: Day, progress: Progress
) -> Means | SceneFaultError:
    """A zone is read on the pixels of the scene that has most of it, and the others fill in.

    Its clear share is of its whole area, or with `of_data` of the part that has data.
    """
    boxes = np.array([zones.boxes(scene.whole) for scene in day])
    sizes = np.prod(boxes[..., 2:] - boxes[..., :2], axis=2)
    lead = (sizes * [[scene.whole.pixel_size**2] for scene in day]).argmax(axis=0)
    name = resuming.digest([[scene.key for scene in day], zones.key, indices, of_data])
    if not (file := work / f"{name[:32]}.npy").exists():
        rows = np.full((len(zones.names), 1 + len(indices)), np.nan, np.float32)
        rows[:, 0] = 0
        for number, scene in enumerate(day):
            if not (own := (lead == number) & (sizes[number] > 0)).any():
                continue
            order = [scene, *(s for s, met in zip(day, sizes[:, own], strict=True) if met.any())]
            order = list({id(each): each for each in order}.values())
            grid = scene.whole.around([(each.whole.bounds, each.whole.crs) for each in order])
            try:
                sums = _sums(order, grid, zones, own, indices)[own]
            except SceneFaultError as fault:
                return fault
            area = shapely.area(zones.on(grid).shapes[own]) / abs(grid.transform.determinant)
            with np.errstate(invalid="ignore"):
                share = sums[:, CLEAR_AREA] / (sums[:, SEEN_AREA] if of_data else area)
                rows[own, 1:] = sums[:, VALUE:] / sums[:, CLEAR_AREA, None]
            rows[own, 0] = np.nan_to_num(share).clip(0, 1)
            progress((number + 1) / len(day))
        with appearing(file) as draft:
            np.save(draft, rows)
    return Means(file, sizes > 0)


def _sums(day: Day, grid: Grid, zones: Zones, own: Array, indices: Sequence[str]) -> Array:
    boxes, tasks = zones.boxes(grid) * own[:, None], []
    for window, members in clusters(boxes, grid):
        left, top = window.col_off // SIDE * SIDE, window.row_off // SIDE * SIDE
        (_, bottom), (_, right) = window.toranges()
        for block in tiles(Window(left, top, right - left, bottom - top), SIDE, SIDE):
            (y0, y1), (x0, x1) = block.toranges()
            cut = boxes[members].clip([x0, y0, x0, y0], [x1, y1, x1, y1])
            if (inside := (cut[:, 2:] > cut[:, :2]).all(axis=1)).any():
                (x0, y0), (x1, y1) = (
                    cut[inside, :2].min(0).tolist(),
                    cut[inside, 2:].max(0).tolist(),
                )
                part = grid.crop(Window(x0, y0, x1 - x0, y1 - y0))
                tasks.append(partial(_block, day, part, zones.on(grid), members[inside], indices))
    sums = np.zeros((len(boxes), VALUE + len(indices)))
    with Workers(BLOCKS_AT_ONCE) as workers:
        for members, found in workers.in_order(tasks):
            sums[members] += found
    return sums


def _block(
    day: Day, grid: Grid, laid: Laid, members: Array, indices: Sequence[str]
) -> tuple[Array, Array]:
    bands = bands_of(indices)
    state, stored = read_day(day, bands, grid, CLEAR_CODES)
    sums = np.zeros((len(laid.shapes), VALUE + len(indices)))
    matrix = np.reshape((~grid.transform)[:6], (2, 3))
    for column, index in enumerate(map(index_named, indices), VALUE):
        own = np.zeros((len(sums), VALUE + 1))
        plane = index.formula(
            *(stored[bands.index(b)] / np.float32(QUANTIFICATION) for b in index.bands)
        )
        add_sums(laid.edges, laid.starts, members, matrix, state, plane, own)
        sums[:, :VALUE], sums[:, column] = own[:, :VALUE], own[:, VALUE]
    return members, sums[members]
