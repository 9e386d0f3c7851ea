"""What the other dates of a series say of a scene's offset."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from cloudmask_core.errors import CloudmaskError, OffsetUnknownError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.job_cache import cached_for_job
from cloudmask_core.io.remote import name_of
from cloudmask_core.options import SceneOptions
from cloudmask_core.quiet import quietly
from cloudmask_core.scene.estimate import HINT, Hint, from_series
from cloudmask_core.scene.finding import SceneName, find_product
from cloudmask_core.scene.scene import band_grids, open_scene
from cloudmask_core.sensors.identity import date_in
from cloudmask_core.sensors.missions import OFFSET

REACH = 6  # dates on either side


def own_odds(scene: SceneName, options: SceneOptions) -> float:
    """Return a number that is sure if a scene settles its offset alone: above 0 for ESA's."""
    try:
        with quietly(), HINT.set(Hint):
            product = find_product(scene, options)
            opened = open_scene(product, [], list(product.bands), options)
    except OffsetUnknownError as unknown:
        return unknown.odds or 0
    except CloudmaskError, OSError:
        return 0
    return {0: -math.inf, OFFSET: math.inf}.get(
        opened.radiometry.offset_of(next(iter(product.bands))), 0
    )


def hints_for(scenes: Sequence[str], options: SceneOptions) -> dict[str, Callable[[], Hint]]:
    """Return for each scene a way to ask its neighbours in time, which few will need to."""
    reading = options.values_for(SceneOptions) | {"progress": None}
    hints: dict[str, Callable[[], Hint]] = {}
    order = sorted(
        scenes, key=lambda s: (re.sub(r"\d+|S2[A-D]", "", s), str(date_in(name_of(s))), s)
    )
    for n, scene in enumerate(order):
        before, after = order[max(n - REACH, 0) : n][::-1], order[n + 1 : n + 1 + REACH]
        hints[scene] = partial(from_neighbours, before, scene, after, reading)
    return hints


def from_neighbours(
    before: Sequence[str], scene: str, after: Sequence[str], reading: Mapping[str, Any]
) -> Hint:
    """Weigh those scenes on either side, nearest first, that have the same bands and place."""
    settings = tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in reading.items())
    ours = _layout(scene, settings)

    def alike(others: Sequence[str]) -> Iterator[float]:
        for other in others:
            theirs = _layout(other, settings)
            if (
                ours
                and theirs
                and theirs[0] == ours[0]
                and ours[1].cover(theirs[1].bounds, theirs[1].crs)
            ):
                yield _odds(other, settings)

    return from_series(alike(before), alike(after))


@cached_for_job
def _layout(scene: str, settings: Any) -> tuple[object, Grid] | None:
    options = SceneOptions(**dict(settings))
    try:
        with quietly():
            product = find_product(scene, options)
            grid = next(iter(band_grids(product, list(product.bands), options).values()))
    except CloudmaskError, OSError, StopIteration:
        return None
    # Files of one export are named alike, but for their numbers.
    kind = tuple(product.bands), grid.crs, re.sub(r"\d+|S2[A-D]", "", product.name)
    return (kind, grid) if product.date else None


@cached_for_job
def _odds(scene: str, settings: Any) -> float:
    return own_odds(scene, SceneOptions(**dict(settings)))
