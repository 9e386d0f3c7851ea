"""The grid on which many scenes are joined."""

import math
from collections import Counter
from collections.abc import Sequence

from affine import Affine
from rasterio.crs import CRS

from cloudmask_core.declaring import spell
from cloudmask_core.engine.masker import parse_extent
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import METRES_PER_DEGREE, Grid


def spanning(
    grids: Sequence[Grid],
    crs: object = None,
    resolution: float | None = None,
    extent: str | Sequence[float] | None = None,
) -> Grid:
    """Return a grid over an extent, or else over all of `grids`, on the pixels that most have."""
    kinds = [(str(grid.crs), round(math.log(grid.pixel_size), 1)) for grid in grids]
    usual = grids[kinds.index(Counter(kinds).most_common(1)[0][0])]
    try:
        chosen = CRS.from_user_input(crs) if crs else usual.crs
    except ValueError as error:
        raise CloudmaskError(
            f"{spell('crs')} takes a CRS such as EPSG:32631, not '{crs}'."
        ) from error
    if crs and chosen and not (chosen.is_geographic or chosen.is_projected):
        raise CloudmaskError(f"{spell('crs')} takes the CRS of a map, which '{crs}' is not.")
    box = parse_extent(extent) if extent is not None else None
    if not usual.crs and (chosen or (box and box[1])):
        raise CloudmaskError("A CRS is asked for, but the scenes have none.")
    size = resolution or usual.pixel_size
    if chosen and chosen != usual.crs:
        step = size / (METRES_PER_DEGREE if chosen.is_geographic else chosen.units_factor[1])
        lattice = Grid(chosen, Affine.scale(step, -step), 1, 1, (size, size))
    else:
        lattice = usual.at(size) if resolution else usual
    return lattice.around([box] if box else [(each.bounds, each.crs) for each in grids])
