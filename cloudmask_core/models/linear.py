"""Scores that are linear in the planes: the SVM's, and those of the ResNet's last layer."""

from dataclasses import dataclass, replace

import numpy as np

from cloudmask_core.arrays import Array, coerce
from cloudmask_core.compiling import kernel

CHUNK = 1024  # pixels


@dataclass(frozen=True)
class Linear:
    """A class's score is `bias` plus `weight` times each plane less its `centre`.

    A missing value adds nothing.
    """

    planes: Array  # (inputs), positions in the recipe
    centre: Array  # (inputs)
    weight: Array  # (inputs, classes)
    bias: Array  # (classes)

    def __post_init__(self) -> None:
        coerce(self, "i4 f4 f4 f4")

    def check(self, planes: int, classes: int) -> None:
        """Raise ValueError unless every index is in range: the kernel does not look."""
        (inputs,) = self.planes.shape
        shapes = self.centre.shape, self.weight.shape, self.bias.shape
        if not (
            shapes == ((inputs,), (inputs, classes), (classes,))
            and 0 <= self.planes.min() <= self.planes.max() < planes
            and all(np.isfinite(a).all() for a in (self.centre, self.weight, self.bias))
        ):
            raise ValueError("its weights are not well formed")

    def renumbered(self, numbers: Array) -> Linear:
        """Return the same scores with `numbers[plane]` for each plane."""
        return replace(self, planes=numbers[self.planes])

    def scores(self, planes: Array) -> Array:
        """Return scores (classes, pixels) for float32 planes (planes, pixels)."""
        if len(planes) <= self.planes.max():
            raise ValueError("the weights use more planes than were given")
        scores = np.repeat(self.bias[:, None], planes.shape[1], axis=1)
        _add(
            np.ascontiguousarray(planes, np.float32), self.planes, self.centre, self.weight, scores
        )
        return scores


@kernel
def _add(planes: Array, used: Array, centre: Array, weight: Array, scores: Array) -> None:
    """BLAS would not skip missing values, and its sums may depend on the size of the block."""
    for start in range(0, planes.shape[1], CHUNK):
        for i, plane in enumerate(used):
            line, middle = planes[plane, start : start + CHUNK], centre[i]
            for c in range(len(scores)):
                into, factor = scores[c, start:], weight[i, c]
                for x in range(len(line)):
                    into[x] += factor * (line[x] - middle) if line[x] == line[x] else np.float32(0)
