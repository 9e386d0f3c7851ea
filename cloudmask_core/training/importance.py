"""How much a model relies on each plane, measured in the same way for every classifier."""

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.models.model import Model

MOST_SAMPLES = 4000


def importance(model: Model, planes: Array, labels: Array) -> dict[str, float]:
    """Return what shuffling a plane takes from the probability of the true class.

    `planes` are (samples, `model.plane_names`). Classes count alike, and group Deep as one plane.
    """
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(labels))[:MOST_SAMPLES]
    planes, labels = np.ascontiguousarray(planes[chosen].T), labels[chosen]
    weights = 1 / np.bincount(labels)[labels]

    def merit(values: Array) -> float:
        probabilities = model.probabilities(values)[labels, np.arange(len(labels))]
        return float(np.average(probabilities, weights=weights))

    names = np.array(["Deep" if n.startswith("deep_") else n for n in model.plane_names])
    whole, losses = merit(planes), {}
    for name in dict.fromkeys(names.tolist()):
        shuffled = planes.copy()
        shuffled[names == name] = rng.permutation(planes[names == name], axis=1)
        losses[name] = whole - merit(shuffled)
    return losses
