"""`predict` over many scenes into a folder: resumable, and not stopped by a bad scene."""

import logging
import os
import re
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from inspect import signature
from pathlib import Path
from typing import Any

from cloudmask_core.classify.model import load_model
from cloudmask_core.errors import CloudmaskError, explain, without_secrets
from cloudmask_core.jobs import resuming
from cloudmask_core.jobs.cluster import on_cluster
from cloudmask_core.jobs.lists import listed
from cloudmask_core.jobs.prediction import check_options, predict
from cloudmask_core.jobs.summary import SceneOutcome, write_summary
from cloudmask_core.raster.files import LAYER_MARK, PathName, existing
from cloudmask_core.raster.output import LONGEST_NAME, on_disk
from cloudmask_core.raster.remote import identity, name_of, shown
from cloudmask_core.raster.stream import Progress, no_progress, part_of
from cloudmask_core.scene.finding import MASK_ENDING, scenes_in
from cloudmask_core.scene.scene import SceneOptions, where_unproved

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


def predict_folder(
    scenes: PathName | Sequence[PathName],
    output: PathName,
    *,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> PredictFolderResult:
    """Write NAME_mask.tif for each scene, and summary.csv. `options` are those of `predict`.

    A folder or a pattern stands for the scenes in it. A mask is kept if its scene, its options and
    the file itself are as they were. `offset` serves the scenes whose own cannot be told.
    `scheduler` is the address of a Dask cluster.
    """
    folder, options = on_disk(output), _settled(options)
    reading = SceneOptions(*(options[each.name] for each in fields(SceneOptions)))
    found = {identity(scene): scene for each in listed(scenes) for scene in scenes_in(each, folder)}
    if not found:
        raise CloudmaskError(
            "No scene was found: give .SAFE folders, zips, band folders or rasters."
        )
    with resuming.claimed(folder) as work:
        masks, settings = _mask_paths(list(found.values()), folder), resuming.fingerprint(options)
        keys = {scene: settings + resuming.state(scene, reading) for scene in masks}
        done = {
            scene: SceneOutcome(shown(scene), "kept", str(mask), shares)
            for scene, mask in masks.items()
            if (shares := resuming.recalled(mask, keys[scene]))
        }
        if done:
            log.info("Keeping %d masks from an earlier run.", len(done))
        tasks = {s: (s, work / mask.name, options) for s, mask in masks.items() if s not in done}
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


def _settled(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return every option, checked once for all, with paths that hold on any worker."""
    if given.get("probabilities") or given.get("uncertainty"):
        raise CloudmaskError("--probabilities and --uncertainty are for one scene and -o MASK.tif.")
    bound = signature(predict).bind_partial(**given)
    bound.apply_defaults()
    options = {name: value for name, value in bound.arguments.items() if name != "progress"}
    check_options(options["resolution"], options["sensitivity"])
    if options["model"] is not None:
        load_model(existing(options["model"]))
    for name in "model", "study_area":
        if options[name] is not None:
            file, mark, layer = str(options[name]).partition(LAYER_MARK)
            options[name] = f"{existing(file)}{mark}{layer}"
    return options


def _mask_paths(scenes: Sequence[str], folder: Path) -> dict[str, Path]:
    """A name that is shared, or taken by a file that is not this scene's mask, gets a hash too."""
    stems, paths = {}, {}
    for scene in scenes:
        inside = re.fullmatch(r"MTD_MSIL.*\.xml|manifest\.safe", name_of(scene), re.IGNORECASE)
        name = name_of(os.path.dirname(scene) if inside else scene)
        name = re.sub(r"(\.(safe|zip|tiff?|jp2|vrt|img|(geo)?json))+$", "", name, flags=re.I)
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
    scene: str, path: Path, options: Mapping[str, Any], progress: Progress = no_progress
) -> dict[str, float | None] | str:
    """Return the percentages, or else what went wrong. This is what a worker runs."""
    try:
        result = where_unproved(
            lambda offset: predict(scene, path, **{**options, "offset": offset}, progress=progress),
            options["offset"],
        )
    except Exception as error:  # whatever one scene does, the others go on
        return explain(error)
    whole = {"cloud": result.cloud_percent, "nodata": result.nodata_percent}
    return result.percentages | whole


def _here(tasks: Mapping[str, tuple[Any, ...]], progress: Progress) -> Generator[Any]:
    for number, (scene, path, options) in enumerate(tasks.values()):
        yield (
            scene,
            _mask(scene, path, options, part_of(progress, number / len(tasks), 1 / len(tasks))),
        )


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
