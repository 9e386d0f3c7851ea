"""Which of some chips were cut from one scene, and so must be held out together."""

from collections.abc import Sequence

import numpy as np
from rasterio.warp import transform

from cloudmask_core.arrays import Array
from cloudmask_core.engine.sources import Source
from cloudmask_core.io.grid import EARTH_RADIUS

SWATH, TILE = 300_000, 160_000  # metres: across one overpass, and along a tile's diagonal
SAME_PLACE = 0.1  # of a chip's side: two that lie nearer than this are two dates


def acquisitions(sources: Sequence[Source]) -> Array:
    """Number the scenes that chips are of.

    Chips of one day are of one scene, unless they lie far apart. With no date, so are neighbours.
    """
    dates = np.array([source.tags.get("CLOUDMASK_DATE", "") for source in sources])
    files = np.array([repr(sorted(map(str, source.files))) + source.name for source in sources])
    places, numbers = np.array(list(map(_place, sources))), np.arange(len(sources))
    for own, source in enumerate(sources):
        apart = np.linalg.norm(places - places[own], axis=1)  # NaN with no CRS
        side = max(source.grid.shape) * source.grid.pixel_size
        near = ~(apart > SWATH) if dates[own] else (apart < TILE) & (apart > SAME_PLACE * side)
        together = (dates == dates[own]) & near | (files == files[own])
        numbers[np.isin(numbers, numbers[together])] = numbers[own]
    return np.unique(numbers, return_inverse=True)[1]


def _place(source: Source) -> Array:
    """Return a scene's centre in space."""
    if not (grid := source.grid).crs:
        return np.full(3, np.nan)
    x, y = grid.transform @ (grid.width / 2, grid.height / 2)
    (east,), (north,) = np.radians(transform(grid.crs, "EPSG:4326", [x], [y]))
    flat = np.cos(north)
    return EARTH_RADIUS * np.array([flat * np.cos(east), flat * np.sin(east), np.sin(north)])
