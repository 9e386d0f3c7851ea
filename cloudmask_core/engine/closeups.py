"""The places where masks disagree most, with the scene's own picture of them."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError, OffsetUnknownError
from cloudmask_core.io.files import PathName
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.raster import Raster
from cloudmask_core.labels.overlay import Overlay
from cloudmask_core.masks.groupings import FLAG
from cloudmask_core.options import SceneOptions
from cloudmask_core.quiet import quietly
from cloudmask_core.reports.comparison import Closeup
from cloudmask_core.scene.finding import find_product
from cloudmask_core.scene.scene import Scene, open_scene
from cloudmask_core.sensors.missions import BLUE, GREEN, RED

log = logging.getLogger(__name__)

PLACES, SIDE = 3, 256  # pixels
COLOURS = (RED, GREEN, BLUE)


def scene_behind(
    sources: Sequence[PathName], given: PathName | None, size: float | None
) -> Scene | None:
    """Open the given scene; or else a product among the masks, or the scene by a mask of ours."""
    if given:
        return _opened(given, size)
    for candidate in (*sources, *(found for source in sources for found in _named_by(source))):
        with suppress(CloudmaskError, OSError):
            return _opened(candidate, size)
    return None


def _named_by(mask: PathName) -> Iterator[Path]:
    with suppress(CloudmaskError), Raster(mask) as raster:
        if name := os.path.basename(raster.tags().get("CLOUDMASK_SCENE", "")):
            places = (folder / name for folder in Path(mask).absolute().parents[:2])
            yield from filter(os.path.exists, places)


def _opened(source: PathName, size: float | None) -> Scene:
    """A wrong offset would only make the picture paler, so none is asked for."""
    options = SceneOptions(pixel_size=size)
    with quietly():
        product = find_product(source, options)
        try:
            return open_scene(product, (GREEN, RED), (BLUE,), options)
        except OffsetUnknownError:
            return open_scene(product, (GREEN, RED), (BLUE,), options.but(offset=0))


def closeups(overlay: Overlay, pictures: Array, scene: Scene) -> list[Closeup]:
    """Return the squares with most disagreement. `pictures` are the overlay's thinned planes."""
    differing = (((pictures[1:] ^ pictures[0]) & FLAG).any(axis=0) & (pictures[0] > 0)).astype(int)
    grid, step = overlay.grid, overlay.step

    def weight(window: Window) -> int:
        (top, bottom), (left, right) = window.toranges()
        return int(
            differing[
                -(-top // step) : -(-bottom // step), -(-left // step) : -(-right // step)
            ].sum()
        )

    found: list[Closeup] = []
    for part in sorted(tiles(grid.whole, SIDE, SIDE), key=weight, reverse=True)[:PLACES]:
        if found and not weight(part):
            break
        width, height = min(SIDE, grid.width), min(SIDE, grid.height)
        left, top = min(part.col_off, grid.width - width), min(part.row_off, grid.height - height)
        window = Window(left, top, width, height)
        x, y = grid.transform @ (left + width / 2, top + height / 2)
        if (colours := _colours(scene, grid, window)) is not None:
            found.append(Closeup(f"{x:.8g}, {y:.8g}", colours, overlay.planes(window)))
    return found


def _colours(scene: Scene, grid: Grid, window: Window) -> Array | None:
    if not (grid.crs and scene.grid.crs):
        if grid.shape != scene.grid.shape:
            return None
        grid = scene.grid
    try:
        colours = scene.read([b if b in scene.bands else GREEN for b in COLOURS], grid.crop(window))
    except CloudmaskError as error:
        log.warning("The report lacks a picture of the scene. %s", error)
        return None
    return None if np.isnan(colours).all() else colours
