"""What the bundled model knows, as typical pixels of each class: learning holds on to these.

`scripts/build_reference.py` makes them. Each is the mean of many pixels that are alike.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.masks.codes import CLASS_NAMES, Meaning
from cloudmask_core.models.logits import LOGITS, Logits
from cloudmask_core.models.starter import FOLDER

FILE = FOLDER / "reference.npz"
KINDS = (Meaning.CLOUD, Meaning.CLEAR, Meaning.NOT_CLOUD)  # the narrowest first


class Reference(NamedTuple):
    """`planes` are (names, pixels), with NaN where a scene had no such band."""

    names: tuple[str, ...]
    planes: Array
    codes: Array
    digest: str  # of the network whose scores are among the planes

    @property
    def probabilities(self) -> Array:
        """The bundled model's, as (classes, pixels)."""
        positions = [self.names.index(f"network_{name}") for name in LOGITS]
        return Logits(np.array(positions), np.zeros(len(LOGITS))).scores(self.planes)

    def under(self, recipe: Recipe) -> Array:
        """Return a recipe's planes, with NaN for those that are not known."""
        same = recipe.network and recipe.network.digest == self.digest
        planes = np.full((len(recipe.names), len(self.codes)), np.nan, np.float32)
        for plane, name in zip(planes, recipe.names, strict=True):
            if name in self.names and (same or not name.startswith("network_")):
                plane[:] = self.planes[self.names.index(name)]
        return planes


@cache
def reference() -> Reference:
    """Load the bundled pixels once."""
    with np.load(FILE) as stored:
        names, digest = tuple(stored["names"].tolist()), str(stored["digest"])
        return Reference(names, stored["planes"].astype(np.float32), stored["codes"], digest)


def nearest_classes(kinds: Sequence[int]) -> Array:
    """Return for each of our codes the position of the set of classes that has it, or else is akin.

    Water goes with ground, say, where a user labelled no water. It is -1 where nothing fits.
    """
    found = np.full(max(CLASS_NAMES) + 1, -1)
    for code in CLASS_NAMES:
        wider = (1 << code, *(kind for kind in KINDS if kind >> code & 1))
        fitting = (
            sorted(
                (n for n, kind in enumerate(kinds) if kind & members),
                key=lambda n: not kinds[n] & Meaning.GROUND,
            )
            for members in wider
        )
        found[code] = next((some[0] for some in fitting if some), -1)
    return found
