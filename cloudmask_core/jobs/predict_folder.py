"""`predict` over many scenes into a folder: resumable, and not stopped by a bad scene."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cloudmask_core.calling import job
from cloudmask_core.declaring import CALLER
from cloudmask_core.engine import resuming
from cloudmask_core.engine.cluster import on_cluster
from cloudmask_core.engine.summary import SceneOutcome, write_summary
from cloudmask_core.errors import CloudmaskError, explain, without_secrets
from cloudmask_core.io.files import LAYER_MARK, PART_MARK, existing
from cloudmask_core.io.lists import listed
from cloudmask_core.io.output import LONGEST_NAME, on_disk
from cloudmask_core.io.remote import identity, name_of, shown
from cloudmask_core.io.stream import Progress, no_progress, part_of
from cloudmask_core.jobs.predict import PredictResult, predict
from cloudmask_core.models.model import load_model
from cloudmask_core.options import PredictFolder, PredictOptions, SceneOptions
from cloudmask_core.scene.band_files import MASK_ENDING
from cloudmask_core.scene.estimate import HINT, Hint
from cloudmask_core.scene.finding import SUFFIXES
from cloudmask_core.scene.listing import scenes_in
from cloudmask_core.scene.scene import where_unproved
from cloudmask_core.scene.series import REACH, from_neighbours
from cloudmask_core.sensors.identity import date_in

log = logging.getLogger(__name__)

LONGEST_STEM = LONGEST_NAME - len(f"_12345678{MASK_ENDING}")


@dataclass(frozen=True)
class PredictFolderResult:
    """`masked` counts the scenes that have a mask now, whichever run made it."""

    output: str
    summary: str
    masked: int
    failed: int
    scenes: list[SceneOutcome]


@job(PredictFolder)
def predict_folder(options: PredictFolder) -> PredictFolderResult:
    """Write NAME_mask.tif for each scene, and summary.csv.

    A mask is kept if its scene, its options and the file itself are as they were.
    """
    folder, shared, progress = on_disk(options.output), _settled(options), options.progress
    scenes = (scene for each in listed(options.scenes) for scene in scenes_in(each, folder))
    found = {identity(scene): scene for scene in scenes}
    if not found:
        raise CloudmaskError(
            "No scene was found: give .SAFE folders, zips, band folders or rasters."
        )
    with resuming.claimed(folder) as work:
        masks, settings = _mask_paths(list(found.values()), folder), resuming.fingerprint(shared)
        keys = {scene: settings + resuming.state(scene, options) for scene in masks}
        done = {
            scene: SceneOutcome(shown(scene), "kept", str(mask), percentages)
            for scene, mask in masks.items()
            if (percentages := resuming.recalled(mask, keys[scene]))
        }
        if done:
            log.info("Keeping %d masks from an earlier run.", len(done))
        caller, scheduler = CALLER.get(), options.scheduler
        hints = _hints(list(masks), options)
        left = {scene: mask for scene, mask in masks.items() if scene not in done}
        tasks = {s: (s, work / mask.name, shared, caller, hints[s]) for s, mask in left.items()}
        results = on_cluster(scheduler, _mask, tasks) if scheduler else _here(tasks, progress)
        with closing(results):
            for number, (scene, outcome) in enumerate(results, 1):
                done[scene] = _finished(scene, outcome, tasks[scene][1], keys[scene])
                progress(number / len(tasks))
        outcomes = [done[scene] for scene in masks]
        summary = write_summary(folder, dict(zip(masks.values(), outcomes, strict=True)))
    failures = [each for each in outcomes if each.error]
    if len(failures) == len(outcomes):
        raise CloudmaskError(f"No scene could be masked. The first: {failures[0].error}")
    masked = len(outcomes) - len(failures)
    return PredictFolderResult(str(folder), str(summary), masked, len(failures), outcomes)


def _settled(given: PredictFolder) -> dict[str, Any]:
    """Return the options for each scene, with paths that hold on any worker."""
    options = given.values_for(PredictOptions)
    del options["progress"]
    if options["model"] is not None:
        load_model(existing(options["model"]))
    for name in "model", "study_area":
        if options[name] is not None:
            file, mark, layer = str(options[name]).partition(LAYER_MARK)
            options[name] = f"{existing(file)}{mark}{layer}"
    return options


def _hints(scenes: Sequence[str], options: PredictFolder) -> dict[str, Callable[[], Hint]]:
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


def _mask_paths(scenes: Sequence[str], folder: Path) -> dict[str, Path]:
    """A name that is shared, or taken by a file that is not this scene's mask, gets a hash too."""
    stems, paths = {}, {}
    for scene in scenes:
        inside = re.fullmatch(r"MTD_MSIL.*\.xml|manifest\.safe", name_of(scene), re.IGNORECASE)
        name = name_of(os.path.dirname(scene) if inside else scene)
        name, _, part = name.partition(PART_MARK)
        name = re.sub(f"({'|'.join(map(re.escape, SUFFIXES))})+$", "", name, flags=re.IGNORECASE)
        name += f"_{part}" * bool(part)
        name = re.sub(r'[<>:"|?*\x00-\x1f\ud800-\udfff]', "_", name)
        stems[scene] = name.encode()[:LONGEST_STEM].decode(errors="ignore")
    counts = Counter(stem.casefold() for stem in stems.values())
    for scene, stem in stems.items():
        own = resuming.digest(identity(scene))
        plain, hashed = (folder / f"{stem}{part}{MASK_ENDING}" for part in ("", f"_{own[:8]}"))
        owner = resuming.owner(plain)
        free = owner is None and counts[stem.casefold()] == 1 and not hashed.exists()
        paths[scene] = plain if free or owner == own else hashed
    return paths


def _mask(
    scene: str,
    path: Path,
    options: Mapping[str, Any],
    caller: str,
    hint: Callable[[], Hint],
    progress: Progress = no_progress,
) -> dict[str, float | None] | str:
    """Return the percentages, or else what went wrong. This is what a worker runs."""

    def attempt(offset: str | int) -> PredictResult:
        return predict(scene, path, **{**options, "offset": offset}, progress=progress)

    try:
        with CALLER.set(caller), HINT.set(hint):
            result = where_unproved(attempt, options["offset"])
    except Exception as error:  # whatever one scene does, the others go on
        return explain(error)
    whole = {"cloud": result.cloud_percent, "nodata": result.nodata_percent}
    return result.percentages | whole


def _here(tasks: Mapping[str, tuple[Any, ...]], progress: Progress) -> Generator[Any]:
    for number, (scene, task) in enumerate(tasks.items()):
        yield scene, _mask(*task, progress=part_of(progress, number / len(tasks), 1 / len(tasks)))  # type: ignore[misc]


def _finished(scene: str, outcome: Any, staged: Path, key: str) -> SceneOutcome:
    mask = staged.parent.with_name(staged.name)
    if not isinstance(outcome, str):
        try:
            resuming.keep(staged, mask, scene, key, outcome)
            return SceneOutcome(shown(scene), "masked", str(mask), outcome)
        except (CloudmaskError, OSError) as error:
            outcome = explain(error)
    outcome += f" {mask.name} is from an earlier run." * bool(resuming.owner(mask))
    log.warning("%s failed: %s", without_secrets(name_of(scene)), outcome)
    return SceneOutcome(shown(scene), "failed", error=outcome)
