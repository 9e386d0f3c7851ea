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
from cloudmask_core.models.starter import FOLDER

FILE = FOLDER / "reference.npz"
KINDS = (Meaning.CLOUD, Meaning.CLEAR, Meaning.NOT_CLOUD)  # the narrowest first


class Reference(NamedTuple):
    """`planes` are (names, pixels), with NaN where a scene had no such band."""

    names: tuple[str, ...]
    planes: Array
    codes: Array
    digest: str  # of the network whose scores are among the planes

    def suits(self, recipe: Recipe, names: Sequence[str]) -> bool:
        """Whether it has these planes, as a recipe would make them."""
        scores = recipe.network and any(name.startswith("network_") for name in names)
        same = not scores or (recipe.network and recipe.network.digest) == self.digest
        return same and recipe.correction == "none" and set(names) <= set(self.names)

    def some(self, names: Sequence[str]) -> Array:
        """Return the named planes."""
        return self.planes[[self.names.index(name) for name in names]]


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
