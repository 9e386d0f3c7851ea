"""The planes of a training example, and the store that holds the examples."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cloudmask_core.arrays import Planes

BANDS = ("B02", "B03", "B04", "B08", "B10", "B11", "B12")
BLUE, GREEN, RED, NIR, CIRRUS, SWIR1, SWIR2, SCL = range(8)  # the last is SCL's share of cirrus
# Targets run from 0 to 1, and are NaN where unknown. The first five are the network's outputs.
# FAINT is 1 for cloud that is asked of the network only if it is given the cirrus band or SCL.
CLOUD, SHADOW, HIGH, WATER, SNOW, FAINT = range(6)
FLOORS = np.array([0.04, 0.04, 0.04, 0.04, 0.004, 0.04, 0.04, 0.25], np.float32)
STEPS, TARGET_STEPS = 160, 10  # the store's, for a unit of the fourth root; and from 0 to 1


@dataclass(frozen=True)
class Example:
    """Reflectance with its targets. `size` is that of a pixel, in metres."""

    name: str
    site: str
    level: str
    size: float
    wintry: bool
    image: Planes
    targets: Planes


def save(examples: Sequence[Example], path: Path) -> None:
    """Write the examples in whole numbers, to about 1 % of their reflectance; -1 is NaN."""
    arrays = {}
    for number, example in enumerate(examples):
        roots = (1 + np.maximum(example.image, 0) / FLOORS[:, None, None]) ** 0.25 - 1
        planes = np.concatenate([roots * STEPS, example.targets * TARGET_STEPS])
        arrays[str(number)] = np.nan_to_num(planes.round(), nan=-1).astype(np.int16)
    facts = [[e.name, e.site, e.level, e.size, e.wintry] for e in examples]
    np.savez_compressed(path, allow_pickle=False, facts=json.dumps(facts), **arrays)


def load(path: Path) -> list[Example]:
    """Read the examples. Noise within each step keeps the steps from showing."""
    rng, examples = np.random.default_rng(0), []
    with np.load(path) as stored:
        for number, (name, site, level, size, wintry) in enumerate(
            json.loads(str(stored["facts"]))
        ):
            planes = stored[str(number)].astype(np.float32)
            planes[planes < 0] = np.nan
            planes[:SCL] += rng.random(planes[:SCL].shape, np.float32) - 0.5
            image = ((planes[: SCL + 1] / STEPS + 1) ** 4 - 1) * FLOORS[:, None, None]
            targets = planes[SCL + 1 :] / TARGET_STEPS
            examples.append(Example(name, site, level, size, wintry, image, targets))
    return examples
