"""`series`: scenes and polygons to a table of each zone's indices on each date."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.engine.canvas import spanning
from cloudmask_core.engine.days import Day, days_of, require_values
from cloudmask_core.engine.season import SceneUse, Season, workspace
from cloudmask_core.engine.tasks import run_tasks
from cloudmask_core.engine.zone_means import Means, average_day, bands_of
from cloudmask_core.engine.zones import Zones, as_texts, identifiers
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.output import PAGES, Outputs, on_disk
from cloudmask_core.io.stream import Progress, part_of
from cloudmask_core.io.vectors import read_layer
from cloudmask_core.options import Series
from cloudmask_core.reports.sheets import cell, write_cells
from cloudmask_core.scene.listing import every_scene
from cloudmask_core.sensors.bands import band_in, split_names
from cloudmask_core.timeseries.indices import INDICES

log = logging.getLogger(__name__)

COLUMNS = ("zone", "date", "scene", "clear_percent")
WHOLE = "all"  # the zone where there are none
MOST_VALUES = 100_000_000  # in a table
ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class SeriesResult:
    """`filled_percent` is the share of the rows that have values."""

    output: str
    report: str | None
    indices: list[str]
    zones: int
    dates: int
    filled_percent: float
    failed: int
    scenes: list[SceneUse]
    numbered: bool  # whether the zones' identifiers are whole numbers, which a join must know


@job(Series)
def series(options: Series) -> SeriesResult:
    """Write a row for each zone and date, with the mean of each index over its clear pixels."""
    bands = bands_of(indices := _indices(options.index))
    layer = read_layer(options.zones) if options.zones else None
    if options.id_field and not layer:
        raise CloudmaskError(f"{spell('id_field')} needs {spell('zones')}.")
    ids = identifiers(layer, options.id_field) if layer else np.array([WHOLE])
    zones = Zones(layer, as_texts(ids)) if layer else None
    season = Season(every_scene(options.scenes), options)
    season.require_dates()
    season.require_placed()
    zones = zones or Zones.whole(spanning([each.grid for each in season.listed]), WHOLE)
    season.keep_inside(zones, "the zones")
    wanted = season.keep_between(options.start, options.end)
    season.require_one_level()
    dated = {each.source: str(each.date) for each in season.listed if wanted(each)}
    if (size := len(zones.names) * len({*dated.values()}) * (1 + len(indices))) > MOST_VALUES:
        raise CloudmaskError(f"The table would have {size:,} values, past {MOST_VALUES:,}.")
    with Outputs([*season.files, options.zones]) as outputs:
        path = outputs.add(options.output, (".csv",))
        report = outputs.add(options.report, PAGES) if options.report else None
        with workspace(on_disk(options.output)) as work:
            season.mask(zones, bands, work, part_of(options.progress, 0, 0.6))
            require_values(season, bands)
            task = partial(average_day, zones, indices, not layer, work)
            days, means = _averaged(season, dated, task, part_of(options.progress, 0.6, 0.4))
            dates = sorted({date for s, date in dated.items() if season.uses[s].status != "failed"})
            table = _table(dates, means, len(zones.names), len(indices), options.min_clear)
            rows = _rows(zones, dates, days, means, table)
            write_cells(path, chain([(*COLUMNS, *indices)], rows))
            if report:
                from cloudmask_core.engine.curves import write_curves  # noqa: PLC0415

                write_curves(report, zones, dates, indices, table, days, season)
    _warn_of_the_unseen(zones, means)
    filled = round(100 * float(np.mean(~np.isnan(table[..., 1]))), 1)
    counts = len(zones.names), len(dates), filled, season.failed, season.outcomes(dated)
    files = outputs.final(path), outputs.final_if(report), indices
    return SeriesResult(*(*files, *counts, ids.dtype.kind in "iu"))


def _indices(given: str | Sequence[str]) -> list[str]:
    names = []
    for word in split_names(given):
        if not (name := word.lower() if word.lower() in INDICES else band_in(word)):
            raise CloudmaskError(
                f"{spell('index')} names '{word}', which is none of {', '.join(INDICES)}, "
                "nor a band such as B04."
            )
        names.append(name.lower())
    if not names:
        raise CloudmaskError(f"{spell('index')} names no index.")
    return list(dict.fromkeys(names))


def _averaged(
    season: Season, wanted: Mapping[str, str], task: partial, progress: Progress
) -> tuple[dict[str, Day], dict[str, Means]]:
    """A day with a scene that cannot be read is done again without it."""
    means: dict[str, Means] = {}
    while True:
        scenes = (each for each in season.masked if each.listed.source in wanted)
        days = {str(day[0].listed.date): day for day in days_of(scenes)}
        tasks = {date: partial(task, day) for date, day in days.items() if date not in means}
        if not tasks:
            return days, means
        with closing(run_tasks(tasks, season.options, progress, season.small)) as results:
            for date, result in results:
                if isinstance(result, Means):
                    means[date] = result
                elif isinstance(result, str):
                    raise CloudmaskError(f"The means of {date} failed: {result}")
                else:
                    season.drop(result.args[0], "failed", result.args[1])
        season.require_some()


def _table(
    dates: Sequence[str], means: Mapping[str, Means], zones: int, indices: int, least: float
) -> Array:
    """Return (zones, dates, values): the clear percentage, and each index or NaN."""
    table = np.zeros((zones, len(dates), 1 + indices), np.float32)
    for number, date in enumerate(dates):
        rows = np.load(means[date].file) if date in means else table[:, number]
        rows[:, 0] = (100 * rows[:, 0]).round(2)
        rows[(rows[:, 0] < least) | (date not in means), 1:] = np.nan
        table[:, number] = rows
    return table


def _scene_names(day: Day, met: Array) -> Array:
    """Return for each zone the names of the scenes that reach it."""
    packed = np.packbits(met, axis=0).T.copy().view(f"V{-(-len(met) // 8)}").ravel()
    _, first, which = np.unique(packed, return_index=True, return_inverse=True)
    names = np.array([scene.listed.product.name for scene in day])
    return np.array([cell("; ".join(names[met[:, zone]])) for zone in first], object)[which]


def _rows(
    zones: Zones,
    dates: Sequence[str],
    days: Mapping[str, Day],
    means: Mapping[str, Means],
    table: Array,
) -> Iterator[list[object]]:
    scenes = {n: _scene_names(days[d], means[d].met) for n, d in enumerate(dates) if d in days}
    step = max(ROWS_AT_ONCE // len(dates), 1)
    for start in range(0, len(table), step):
        some = np.s_[start : start + step]
        values = table[some].astype(float).round(6)
        values[..., 0] = values[..., 0].round(2)
        rows = np.empty((*values.shape[:2], len(COLUMNS) - 1 + values.shape[2]), object)
        rows[..., 0], rows[..., 1] = [[cell(name)] for name in zones.names[some]], dates
        for number, names in scenes.items():
            rows[:, number, 2] = names[some]
        np.copyto(rows[..., 3:], values, where=~np.isnan(values))
        yield from rows.reshape(-1, rows.shape[2]).tolist()


def _warn_of_the_unseen(zones: Zones, means: Mapping[str, Means]) -> None:
    seen = np.zeros(len(zones.names), bool)
    for each in means.values():
        seen |= each.met.any(axis=0)
    if not seen.all():
        log.warning(
            "Zones that lie in no scene: %d, such as %s.", np.sum(~seen), zones.names[seen.argmin()]
        )
