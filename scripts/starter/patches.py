"""Random square pieces of the examples, at varied scale, light and haze."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from cloudmask_core.arrays import Array, Plane, Planes
from cloudmask_core.scene.simulated import fractal
from scripts.starter.targets import Example

SIDE = 128
RAYLEIGH = np.array([0.062, 0.036, 0.02, 0.008, 0, 0.001, 0], np.float32)[:, None, None]
WAVELENGTH = np.array([0.49, 0.56, 0.665, 0.84, 1.375, 1.61, 2.19], np.float32)[:, None, None]
# Optical depths straight down. Ozone leaves a dip in green under a low sun.
OZONE = np.array([0.009, 0.03, 0.019, 0, 0, 0, 0], np.float32)[:, None, None]
VAPOUR = np.array([0, 0, 0.002, 0.012, 0, 0.012, 0.025], np.float32)[:, None, None]
WINDOW = np.array([1, 1, 1, 1, 0, 1, 1], np.float32)[:, None, None]  # 1375 nm misses the low air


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
        return self.crop(self._fields[slope][self.rng.integers(5)][None], 1, side, True)[0]

    def crop(self, planes: Planes, step: float, side: int, turn: bool = False) -> Planes:
        """Take `side` pixels `step` apart each way, mirroring at the edges.

        North and south may swap, but east stays east unless `turn`: Sentinel-2 passes in the
        morning, so real shadows fall westwards.
        """
        if step > 1.4:
            factor = min(round(step), *planes.shape[1:])
            wide = self.crop(planes, 1, side * factor, turn)
            parts = [wide[:, y::factor, x::factor] for y in range(factor) for x in range(factor)]
            return np.asarray(sum(parts) / np.float32(len(parts)))
        places = []
        for size in planes.shape[1:]:
            start = self.rng.integers(
                min(0, size - int(side * step)), max(0, size - int(side * step)) + 1
            )
            place = (start + np.arange(side) * step).astype(int) % (2 * size)
            places.append(np.minimum(place, 2 * size - 1 - place))
        rows = places[0][:: -1 if self.chance(0.5) else 1]
        columns = places[1][:: -1 if self.chance(0.5 if turn else 0.08) else 1]
        piece = planes[:, rows[:, None], columns]
        return piece.transpose(0, 2, 1) if turn and self.chance(0.5) else piece


class Shelf:
    """Stacks of planes to draw from. A large source counts for more, but far less than its size."""

    def __init__(self, named: Sequence[tuple[str, Planes, float]]) -> None:
        self._planes = [planes for _, planes, _ in named]
        sources = [name.rpartition("/")[0] for name, _, _ in named]
        sizes = np.array([planes[0].size ** 0.6 for planes in self._planes])
        totals: Counter[str] = Counter()
        for source, size in zip(sources, sizes, strict=True):
            totals[source] += size
        weights = sizes / [totals[source] ** 0.4 for source in sources] * [n[2] for n in named]
        self._edges = np.cumsum(weights / weights.sum())

    def draw(self, dice: Dice) -> Planes:
        """Return one of the stacks."""
        return self._planes[int(np.searchsorted(self._edges[:-1], dice.rng.random()))]


def surface_of(example: Example) -> Planes:
    """Return reflectance with the clear air's own glow roughly taken off."""
    if example.level != "l1c":
        return example.image
    darkest = np.nanpercentile(example.image[0], 0.5)
    return example.image - RAYLEIGH * np.float32(min(1.15, darkest / 0.075))


def through_air(image: Planes, dice: Dice, low_sun: float = 0.25) -> Planes:
    """Add what top-of-atmosphere data has and corrected data lacks, or some uncorrected haze.

    `low_sun` is the chance of a long path through the air.
    """
    aerosol = dice.scale(0.002, 0.03) * (WAVELENGTH / 0.49) ** -dice.between(0.8, 2) * WINDOW
    if dice.chance(0.55):
        glow = aerosol * dice.between(-0.5, 0.7)
        return np.asarray(image * (1 - 1.3 * glow) + glow, np.float32)
    path = dice.scale(2.8, 8) if dice.chance(low_sun) else dice.between(2, 2.8)
    glow = RAYLEIGH * dice.between(0.85, 1.2) * (path / 2) ** 0.8 + aerosol
    passed = np.exp(-OZONE * path * dice.between(0.7, 1.2) - VAPOUR * dice.between(0, 4))
    return np.asarray((image * (1 - dice.between(1, 1.3) * glow) + glow) * passed, np.float32)


def blur(planes: Array, sigma: float) -> Array:
    """Blur the last two axes."""
    return np.asarray(ndimage.gaussian_filter(planes, sigma, axes=(-2, -1), truncate=2.5))
