"""`predict` over many scenes into a folder: resumable, and not stopped by a bad scene."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cloudmask_core.calling import job
from cloudmask_core.engine import resuming
from cloudmask_core.engine.folders import failures_among, fill_folder
from cloudmask_core.engine.masked import Box, Masked
from cloudmask_core.engine.masker import settled
from cloudmask_core.engine.season import Season
from cloudmask_core.engine.summary import SceneOutcome, write_summary, write_zones
from cloudmask_core.engine.tasks import run_tasks
from cloudmask_core.io.output import on_disk
from cloudmask_core.io.raster import keeping_open
from cloudmask_core.io.stream import Progress, part_of
from cloudmask_core.jobs.predict import PredictResult, predict, written
from cloudmask_core.masks.codes import Code
from cloudmask_core.options import Predict, PredictFolder, PredictOptions
from cloudmask_core.scene.band_files import MASK_ENDING
from cloudmask_core.scene.estimate import HINT, Hint
from cloudmask_core.scene.listing import every_scene
from cloudmask_core.scene.neighbours import hints_for
from cloudmask_core.scene.scene import where_unproved


@dataclass(frozen=True)
class PredictFolderResult:
    """`masked` counts the scenes that have a mask now, whichever run made it.

    `zones` is the table of clear shares by polygon, if there is a study area.
    """

    output: str
    summary: str
    masked: int
    failed: int
    scenes: list[SceneOutcome]
    zones: str | None = None


@job(PredictFolder)
def predict_folder(options: PredictFolder) -> PredictFolderResult:
    """Write NAME_mask.tif for each scene, and summary.csv.

    A mask is kept if its scene, its options and the file itself are as they were.
    """
    folder, shared = on_disk(options.output), settled(options, PredictOptions)
    scenes, names = every_scene(options.scenes, folder), _zone_names(options)
    with resuming.claimed(folder) as work:
        settings = resuming.fingerprint(shared.values_for(PredictOptions))
        keys = {scene: settings + resuming.state(scene, options) for scene in scenes}
        if options.across_dates:  # by which any scene may change any mask
            keys = dict.fromkeys(scenes, resuming.digest(sorted(keys.values())))
        make = partial(_together if options.across_dates else _apart, scenes, options, shared)
        outcomes = fill_folder(work, MASK_ENDING, keys, make)
        summary = write_summary(folder, outcomes)
        zones = str(write_zones(folder, outcomes, names)) if names else None
    failed = failures_among(each := list(outcomes.values()))
    return PredictFolderResult(str(folder), str(summary), len(each) - failed, failed, each, zones)


def _zone_names(options: PredictFolder) -> list[str]:
    if not options.study_area:
        return []
    from cloudmask_core.engine.zones import as_texts, identifiers  # noqa: PLC0415 - slow to load
    from cloudmask_core.io.vectors import read_layer  # noqa: PLC0415

    return as_texts(identifiers(read_layer(options.study_area), options.id_field))


def _apart(
    scenes: Sequence[str], options: PredictFolder, shared: PredictOptions, left: Mapping[str, Path]
) -> Generator[tuple[str, Any]]:
    hints = hints_for(scenes, options)
    tasks = {s: partial(_mask, s, path, shared, hints[s]) for s, path in left.items()}
    return run_tasks(tasks, options, options.progress)


def _together(
    scenes: Sequence[str], options: PredictFolder, shared: PredictOptions, left: Mapping[str, Path]
) -> Generator[tuple[str, Any]]:
    """Mask every scene and check it across dates; then write those that are left."""
    (work := next(iter(left.values())).parent).mkdir(exist_ok=True)
    season = Season(scenes, options, quiet=True)
    season.masking = season.masking.but(resolution=options.resolution)
    season.mask(Box(extent=options.extent), (), work, part_of(options.progress, 0, 0.85))
    masked = {each.listed.source: each for each in season.masked}
    for scene in left.keys() - masked.keys():
        yield scene, season.uses[scene].error or "It holds nothing but nodata."
    tasks = {s: partial(_write, masked[s], p, shared) for s, p in left.items() if s in masked}
    yield from run_tasks(tasks, options, part_of(options.progress, 0.85, 0.15), season.small)


@keeping_open()
def _mask(
    scene: str, path: Path, options: PredictOptions, hint: Callable[[], Hint], progress: Progress
) -> dict[str, Any]:
    def attempt(offset: str | int) -> PredictResult:
        given = options.but(offset=offset, progress=progress).values_for(PredictOptions)
        return predict(scene, path, **given)

    with HINT.set(hint):
        return _shares(where_unproved(attempt, options.offset))


def _write(masked: Masked, path: Path, options: PredictOptions, _: Progress) -> dict[str, Any]:
    given = Predict(masked.listed.source, path, **options.values_for(PredictOptions))
    return _shares(written(masked.finished(options), given))


def _shares(result: PredictResult) -> dict[str, Any]:
    clear = [name for code, name in result.classes.items() if code >= Code.GROUND]
    zones = [
        None if None in each.values() else round(sum(each[name] or 0.0 for name in clear), 3)
        for each in result.polygons
    ]
    whole = {"cloud": result.cloud_percent, "nodata": result.nodata_percent}
    return result.percentages | whole | {"zones": zones}
