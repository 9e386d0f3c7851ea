"""A file for each of many scenes, in one folder: resumable, and not stopped by a bad scene."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from cloudmask_core.engine import resuming
from cloudmask_core.engine.summary import SceneOutcome
from cloudmask_core.errors import CloudmaskError, explain, without_secrets
from cloudmask_core.io.files import PART_MARK
from cloudmask_core.io.output import LONGEST_NAME
from cloudmask_core.io.remote import identity, name_of, shown
from cloudmask_core.scene.finding import SUFFIXES
from cloudmask_core.sensors.safe import INSIDE_A_PRODUCT

log = logging.getLogger(__name__)

# Given where each scene's file is to be written, yields its percentages or what went wrong.
type Maker = Callable[[Mapping[str, Path]], Generator[tuple[str, Any]]]


def output_paths(
    scenes: Sequence[str], folder: Path, ending: str, others: bool = False
) -> dict[str, Path]:
    """A name that is shared, or taken by a file that is not this scene's own, gets a hash too.

    With `others`, for reading, a file is the scene's own if it has its name.
    """
    stems, paths, longest = {}, {}, LONGEST_NAME - len(f"_12345678{ending}")
    for scene in scenes:
        inside = INSIDE_A_PRODUCT.fullmatch(name_of(scene))
        name = name_of(os.path.dirname(scene) if inside else scene)
        name, _, part = name.partition(PART_MARK)
        name = re.sub(f"({'|'.join(map(re.escape, SUFFIXES))})+$", "", name, flags=re.IGNORECASE)
        name += f"_{part}" * bool(part)
        name = re.sub(r'[<>:"|?*\x00-\x1f\ud800-\udfff]', "_", name)
        stems[scene] = name.encode()[:longest].decode(errors="ignore")
    counts = Counter(stem.casefold() for stem in stems.values())
    for scene, stem in stems.items():
        own = resuming.digest(identity(scene))
        plain, hashed = (folder / f"{stem}{part}{ending}" for part in ("", f"_{own[:8]}"))
        owner = resuming.owner(plain)
        free = (owner is None or others) and counts[stem.casefold()] == 1 and not hashed.exists()
        paths[scene] = plain if free or owner == own else hashed
    return paths


def fill_folder(
    work: Path, ending: str, keys: Mapping[str, str], make: Maker
) -> dict[Path, SceneOutcome]:
    """Make each scene's file in `work`, and move it up, unless one with its key is there."""
    paths = output_paths(list(keys), work.parent, ending)
    done = {
        scene: SceneOutcome.of(shown(scene), "kept", path, percentages)
        for scene, path in paths.items()
        if (percentages := resuming.recalled(path, keys[scene]))
    }
    if done:
        log.info("Keeping %d files from an earlier run.", len(done))
    if left := {scene: work / path.name for scene, path in paths.items() if scene not in done}:
        with closing(make(left)) as results:
            for scene, outcome in results:
                done[scene] = _finished(scene, outcome, left[scene], keys[scene])
    return {path: done[scene] for scene, path in paths.items()}


def failures_among(outcomes: Sequence[SceneOutcome]) -> int:
    """Return how many scenes failed, unless all did."""
    failures = [each for each in outcomes if each.error]
    if len(failures) == len(outcomes):
        raise CloudmaskError(f"No scene could be masked. The first: {failures[0].error}")
    return len(failures)


def _finished(scene: str, outcome: Any, staged: Path, key: str) -> SceneOutcome:
    path = staged.parent.with_name(staged.name)
    if not isinstance(outcome, str):
        try:
            resuming.keep(staged, path, scene, key, outcome)
            return SceneOutcome.of(shown(scene), "masked", path, outcome)
        except (CloudmaskError, OSError) as error:
            outcome = explain(error)
    outcome += f" {path.name} is from an earlier run." * bool(resuming.owner(path))
    log.warning("%s failed: %s", without_secrets(name_of(scene)), outcome)
    return SceneOutcome(shown(scene), "failed", error=outcome)
