"""Random square pieces of the examples, at varied scale."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.scene.simulated import fractal

SIDE = 128


class Dice:
    """Seeded random choices, and a stock of noise fields."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self._fields = {
            slope: [fractal((512, 512), self.rng, slope, size) for size in (24, 48, 96, 200, 400)]
            for slope in (1.2, 1.8, 2.4, 3.0)
        }

    def chance(self, probability: float) -> bool:
        """Return True that often."""
        return bool(self.rng.random() < probability)

    def one_of(self, *values: float) -> float:
        """Draw one of these."""
        return values[self.rng.integers(len(values))]

    def between(self, low: float, high: float) -> float:
        """Draw uniformly."""
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Draw uniformly in the logarithm."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def tint(self, spread: float) -> Array:
        """Return a gain near 1 for each band, alike for neighbouring bands."""
        walk = np.cumsum(self.rng.normal(0, spread, 7) * [0, 0.5, 0.6, 1, 0, 2, 1])
        return np.exp(walk - walk[1]).astype(np.float32)[:, None, None]

    def noise(self, slope: float, side: int = SIDE) -> Plane:
        """Return a piece of a fractal field; a greater slope is smoother."""
        return self.crop(self._fields[slope][self.rng.integers(5)][None], side, True)[0]

    def crop(
        self, planes: Planes, side: int = SIDE, turn: bool = False, pad: bool = False
    ) -> Planes:
        """Take a square. Beyond the edges it is mirrored, or with `pad` it is NaN.

        North and south may swap, but east stays east unless `turn`: Sentinel-2 passes in the
        morning, so real shadows fall westwards.
        """
        spans, margins = [], [(0, 0)]
        for size in planes.shape[1:]:
            start = int(self.rng.integers(abs(size - side) + 1))
            spans.append(slice(start, start + side) if size >= side else slice(None))
            margins.append((0, 0) if size >= side else (start, side - size - start))
        piece = planes[:, *spans]
        if piece.shape[1:] != (side, side):
            beyond: Any = {"constant_values": np.nan} if pad else {"mode": "symmetric"}
            piece = np.pad(piece, margins, **beyond)
        rows, columns = (-1 if self.chance(p) else 1 for p in (0.5, 0.5 if turn else 0.04))
        piece = piece[:, ::rows, ::columns]
        return piece.transpose(0, 2, 1) if turn and self.chance(0.5) else piece


class Shelf[T]:
    """Things to draw from. A large source counts for more, but far less than its size.

    Each comes with the name of its chip, its number of pixels, and a weight.
    """

    def __init__(self, entries: Sequence[tuple[T, str, float, float]]) -> None:
        self._things, names, pixels, weights = zip(*entries, strict=True)
        sources = [name.rpartition("/")[0] for name in names]
        sizes, totals = np.array(pixels) ** 0.6, Counter[str]()
        for source, size in zip(sources, sizes, strict=True):
            totals[source] += size
        shares = sizes / [totals[source] ** 0.4 for source in sources] * weights
        self._edges = np.cumsum(shares / shares.sum())

    def draw(self, dice: Dice) -> T:
        """Return one of them."""
        return cast(T, self._things[np.searchsorted(self._edges[:-1], dice.rng.random())])


def shrunk(planes: Planes, factor: float) -> Planes:
    """Average to pixels `factor` times as wide. One that is partly NaN is NaN."""
    if factor == 1:
        return planes
    for axis in 1, 2:
        halves = planes.repeat(2, axis)  # a factor may end in a half
        wide, count = round(2 * factor), int(planes.shape[axis] / factor)
        parts = (halves.take(np.arange(count) * wide + n, axis) for n in range(wide))
        planes = np.asarray(sum(parts) / np.float32(wide))
    return planes


def blur(planes: Array, sigma: float) -> Array:
    """Blur the last two axes."""
    return np.asarray(ndimage.gaussian_filter(planes, sigma, axes=(-2, -1), truncate=2.5))
