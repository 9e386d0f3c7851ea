"""Class probabilities straight from a network's five logits, as the bundled models have them."""

from dataclasses import dataclass, replace

import numpy as np

from cloudmask_core.arrays import Array, coerce

# Each is asked only of what is left: is it cloud, and if so high; if not, shadow; snow; water.
LOGITS = ("cloud", "shadow", "high", "water", "snow")
CHUNK = 8192  # pixels, so that the steps between stay in cache


@dataclass(frozen=True)
class Logits:
    """`planes` are the positions of `LOGITS` in the recipe, and `bias` is added to them."""

    planes: Array
    bias: Array

    def __post_init__(self) -> None:
        coerce(self, "i4 f4")

    def check(self, planes: int, classes: int) -> None:
        """Raise ValueError unless there are five logits, for the six classes."""
        if not (
            self.planes.shape == self.bias.shape == (len(LOGITS),) == (classes - 1,)
            and 0 <= self.planes.min() <= self.planes.max() < planes
            and np.isfinite(self.bias).all()
        ):
            raise ValueError("its logits are not well formed")

    def renumbered(self, numbers: Array) -> Logits:
        """Return the same scorer with `numbers[plane]` for each plane."""
        return replace(self, planes=numbers[self.planes])

    def scores(self, planes: Array) -> Array:
        """Return probabilities (classes, pixels), in the order of the codes."""
        out = np.empty((len(LOGITS) + 1, planes.shape[1]), np.float32)
        for start in range(0, planes.shape[1], CHUNK):
            part = np.s_[start : start + CHUNK]
            odds = np.exp(np.fmin(-self.bias[:, None] - planes[self.planes, part], 30))
            cloud, shadow, high, water, snow = 1 / (1 + odds)
            out[1, part] = cloud * high
            out[0, part] = cloud - out[1, part]
            rest = 1 - cloud
            for row, share in (2, shadow), (5, snow), (4, water):
                rest -= np.multiply(rest, share, out=out[row, part])
            out[3, part] = rest
        return out
