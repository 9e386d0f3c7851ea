"""`apply` over many scenes into a folder: resumable, and not stopped by a bad scene."""

import os
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cloudmask_core.calling import job
from cloudmask_core.declaring import spell
from cloudmask_core.engine import resuming
from cloudmask_core.engine.folders import failures_among, fill_folder, output_paths
from cloudmask_core.engine.masker import settled
from cloudmask_core.engine.tasks import run_tasks
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import existing
from cloudmask_core.io.output import on_disk
from cloudmask_core.io.stream import Progress
from cloudmask_core.jobs.apply import ApplyResult, apply
from cloudmask_core.options import ApplyFolder, ApplyOptions
from cloudmask_core.scene.band_files import MASK_ENDING
from cloudmask_core.scene.estimate import HINT, Hint
from cloudmask_core.scene.listing import every_scene
from cloudmask_core.scene.neighbours import hints_for
from cloudmask_core.scene.scene import where_unproved

ENDING = "_masked.tif"


@dataclass(frozen=True)
class Applied:
    """`status` is masked, kept (from an earlier run) or failed."""

    scene: str
    status: str
    output: str | None
    masked_percent: float | None
    error: str | None


@dataclass(frozen=True)
class ApplyFolderResult:
    """`masked` counts the scenes that have a copy now, whichever run made it."""

    output: str
    masked: int
    failed: int
    scenes: list[Applied]


@job(ApplyFolder)
def apply_folder(options: ApplyFolder) -> ApplyFolderResult:
    """Write NAME_masked.tif for each scene, with its mask from a folder, or else a new one."""
    folder, shared = on_disk(options.output), settled(options, ApplyOptions)
    scenes = every_scene(options.scenes, folder, (ENDING, MASK_ENDING))
    masks, hints = _masks(scenes, options), hints_for(scenes, options)

    def make(left: Mapping[str, Path]) -> Generator[tuple[str, Any]]:
        tasks = {s: partial(_copy, s, path, masks[s], shared, hints[s]) for s, path in left.items()}
        return run_tasks(tasks, options, options.progress)

    with resuming.claimed(folder) as work:
        settings = resuming.fingerprint(shared.values_for(ApplyOptions))
        keys = {s: settings + resuming.state(s, options) + _state(masks[s]) for s in scenes}
        outcomes = list(fill_folder(work, ENDING, keys, make).values())
    failed = failures_among(outcomes)
    each = [
        Applied(o.scene, o.status, o.mask, o.percentages.get("masked"), o.error) for o in outcomes
    ]
    return ApplyFolderResult(str(folder), len(each) - failed, failed, each)


def _masks(scenes: Sequence[str], options: ApplyFolder) -> Mapping[str, Path | None]:
    if not options.mask:
        return dict.fromkeys(scenes)
    if not (given := existing(options.mask)).is_dir():
        raise CloudmaskError(
            f"With many scenes, {spell('mask')} is a folder that has each one's NAME{MASK_ENDING}."
        )
    return output_paths(scenes, given, MASK_ENDING, others=True)


def _state(mask: Path | None) -> str:
    found = mask.stat() if mask and os.path.exists(mask) else None
    return resuming.digest([str(mask), found and (found.st_size, found.st_mtime_ns)])


def _copy(
    scene: str,
    path: Path,
    mask: Path | None,
    options: ApplyOptions,
    hint: Callable[[], Hint],
    progress: Progress,
) -> dict[str, float]:
    def attempt(offset: str | int) -> ApplyResult:
        given = options.but(offset=offset, progress=progress).values_for(ApplyOptions)
        return apply(scene, path, mask=mask, **given)

    with HINT.set(hint):
        return {"masked": where_unproved(attempt, options.offset).masked_percent}
