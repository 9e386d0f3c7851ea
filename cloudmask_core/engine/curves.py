"""What the report of a time series shows: zones in groups, each with its pictures."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.engine.canvas import spanning
from cloudmask_core.engine.days import Day, state_of
from cloudmask_core.engine.season import Season
from cloudmask_core.engine.zone_means import CLEAR_CODES
from cloudmask_core.engine.zones import Zones, clusters
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.stream import Workers
from cloudmask_core.reports.page import Html, table, tag, write_page
from cloudmask_core.reports.series import THUMBNAIL, curves, thumbnail
from cloudmask_core.sensors.missions import BLUE, GREEN, RED
from cloudmask_core.timeseries.zonal import HIDDEN

MOST_CURVES, MOST_PLACES, MOST_LINES = 200, 5, 2000
AROUND = 200  # metres that a thumbnail shows beyond the zones


def write_curves(
    path: Path,
    zones: Zones,
    dates: Sequence[str],
    indices: Sequence[str],
    values: Array,
    days: Mapping[str, Day],
    season: Season,
) -> None:
    """Write the page. `values` are (zones, dates, the clear percentage and each index)."""
    kept = ~np.isnan(values[..., 1])
    intro = (
        f"Each point is the mean of a zone's clear pixels. A red cross is a date that was rejected "
        f"for too few of those. {100 * kept.mean():.0f} % of all the dates have a value."
    )
    parts = [tag("p", intro)]
    if failed := [use for use in season.uses.values() if use.error]:
        parts.append(table(["Scenes that failed", ""], ([u.scene, u.error] for u in failed)))
    parts += map(partial(curves, dates, indices), zones.names[:MOST_CURVES], values, strict=False)
    if len(zones.names) > MOST_CURVES:
        parts.append(tag("p", f"The table has the zones after these {MOST_CURVES}.", class_="note"))
    grid = spanning([each.whole for each in season.masked])
    groups = clusters(zones.boxes(grid, round(AROUND / grid.pixel_size)), grid)
    for window, members in sorted(groups, key=lambda group: group[1][0])[:MOST_PLACES]:
        names = ", ".join(zones.names[n] for n in members[:6]) + ", …" * (len(members) > 6)
        parts += [tag("h2", f"Each date around {names}"), tag("p", "Dots mark what is not clear.")]
        captions = {date: f"{date}: {_verdict(kept[members, n])}" for n, date in enumerate(dates)}
        parts.append(_sheet(zones, members, grid, window, days, captions))
    write_page(path, "Time series", parts)


def _verdict(kept: Array) -> str:
    return (
        "kept" if kept.all() else f"{kept.sum()} of {len(kept)} kept" if kept.any() else "rejected"
    )


def _sheet(
    zones: Zones,
    members: Array,
    grid: Grid,
    window: Window,
    days: Mapping[str, Day],
    captions: Mapping[str, str],
) -> Html:
    grid = grid.crop(window)
    grid, laid = grid.coarsened(grid.pixel_size * max(grid.shape) / THUMBNAIL), zones.on(grid)
    edges = np.concatenate([laid.edges[laid.starts[n] : laid.starts[n + 1]] for n in members])
    ends = (~grid.transform * tuple(edges[:, n : n + 2].T) for n in (0, 2))
    outlines = np.column_stack([part for end in ends for part in end])[
        : MOST_LINES * (len(edges) <= MOST_LINES)
    ]

    def picture(date: str) -> Html:
        colours, hidden = np.full((3, *grid.shape), np.nan, np.float32), np.zeros(grid.shape, bool)
        for each in (each for each in days[date] if each.grid.cover(grid.bounds, grid.crs)):
            try:
                own = each.scene.read(
                    [b if b in each.scene.bands else GREEN for b in (RED, GREEN, BLUE)], grid
                )
            except CloudmaskError:  # in a part of the scene that no zone needs
                continue
            empty = np.isnan(colours[0])
            hidden |= empty & (state_of(each, grid, CLEAR_CODES, "nearest") == HIDDEN)
            np.copyto(colours, own, where=empty)
        return (
            Html()
            if np.isnan(colours).all()
            else thumbnail(colours, hidden, outlines, captions[date])
        )

    with Workers(2) as workers:
        return tag(
            "div", *workers.in_order(partial(picture, date) for date in days), class_="sheet"
        )
