"""Dark-object subtraction (DOS1), which takes a scene's darkest pixels to reflect 1 %."""

from collections.abc import Iterable

import numpy as np

from cloudmask_core.arrays import Array, Planes
from cloudmask_core.sensors.missions import QUANTIFICATION

DARK_SHARE, DARK_REFLECTANCE = 0.0001, 0.01
LOWEST, LEVELS = -10_000, 80_000  # the histogram's range, in digital numbers


def dark_objects(strips: Iterable[Planes], bands: int) -> Array:
    """Return the reflectance at which each band's count from below reaches `DARK_SHARE`."""
    counts = np.zeros((bands, LEVELS), np.int64)
    for strip in strips:
        for histogram, plane in zip(counts, strip, strict=True):
            numbers = np.rint(plane[~np.isnan(plane)] * QUANTIFICATION - LOWEST)
            histogram += np.bincount(numbers.clip(0, LEVELS - 1).astype(int), minlength=LEVELS)
    totals = counts.cumsum(axis=1)
    first = np.argmax(totals >= DARK_SHARE * totals[:, -1:], axis=1)
    return np.asarray((first + LOWEST) / QUANTIFICATION, np.float32)


def subtract(reflectance: Planes, dark: Array) -> Planes:
    """Correct planes in place, given each one's dark object."""
    reflectance += (np.float32(DARK_REFLECTANCE) - dark)[:, None, None]
    return np.clip(reflectance, 0, 1, out=reflectance)
