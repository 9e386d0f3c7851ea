"""What a correction must leave as it is: the pixels around the drawn ones, and the reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.engine.sources import Source
from cloudmask_core.masks.codes import CLASS_NAMES, Meaning
from cloudmask_core.models.model import Model
from cloudmask_core.models.reference import nearest_classes, reference
from cloudmask_core.models.refinement import Evidence, anchored
from cloudmask_core.training.samples import Samples

AROUND, REACH = 2000, 128  # pixels that are taken, and how far from a drawn one
NEIGHBOURS, KNOWN = 20, 1.5  # in observations: all of those together, and each reference pixel


def around(drawn: Samples, sources: Sequence[Source], rng: np.random.Generator) -> Samples:
    """Return pixels near the drawn ones."""
    near = drawn[rng.integers(len(drawn), size=AROUND)]
    sizes = np.array([source.work.shape for source in sources])[near.scenes].T
    places = np.array([near.rows, near.columns])
    rows, columns = rng.integers(np.maximum(places - REACH, 0), np.minimum(places + REACH, sizes))
    return replace(near, rows=rows, columns=columns)


def anchors(model: Model, meanings: Array, planes: Array) -> tuple[Evidence, Evidence]:
    """`meanings` are those of the model's classes, and `planes` (planes, pixels) are `around`."""
    kinds = np.select([meanings & Meaning.CLOUD > 0, meanings == Meaning.SHADOW], [0, 1], 2)
    nearby = anchored(planes, model.probabilities(planes[model.used]), kinds, NEIGHBOURS / AROUND)
    known = reference()
    members = (
        nearest_classes(meanings.tolist())[list(CLASS_NAMES)] == np.arange(len(kinds))[:, None]
    )
    probabilities = members @ known.probabilities
    return nearby, anchored(known.under(model.recipe), probabilities, kinds, KNOWN)
