"""Which source pixels make each target pixel along one axis, and with what weights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Array


class Taps(NamedTuple):
    """Source positions and weights, both (targets, taps). Unused taps weigh nothing."""

    index: Array  # type: ignore[assignment]
    weight: Array

    @property
    def span(self) -> tuple[int, int]:
        """The range of source positions in use."""
        return int(self.index.min()), int(self.index.max()) + 1

    def counted_from(self, origin: int) -> Taps:
        """Return the taps for a piece of the source that begins at `origin`."""
        return Taps((self.index - origin).astype(np.uint32), self.weight)


type TapMaker = Callable[[int, int, float, float, int], Taps]


def area_taps(start: int, stop: int, scale: float, shift: float, size: int) -> Taps:
    """Weigh by overlap. Target i covers `scale * i + shift` onwards in a source `size` long."""
    edges = np.round(np.arange(start, stop + 1) * scale + shift, 6)
    low, high = edges[:-1, None], edges[1:, None]
    whole = float(scale).is_integer() and float(shift).is_integer()
    index = np.floor(low) + np.arange(math.ceil(scale) + (not whole))
    return _inside(index, (np.minimum(high, index + 1) - np.maximum(low, index)) / scale, size)


def smooth_taps(start: int, stop: int, scale: float, shift: float, size: int) -> Taps:
    """As `area_taps`, but interpolate linearly where the target is finer than the source."""
    if scale >= 1:
        return area_taps(start, stop, scale, shift, size)
    centre = np.round((np.arange(start, stop)[:, None] + 0.5) * scale + shift - 0.5, 6)
    index = np.floor(centre) + np.arange(2)
    return _inside(index, 1 - np.abs(centre - index), size)


def nearest(start: int, stop: int, scale: float, shift: float) -> Array:
    """Return the source position under each target's centre."""
    return np.floor((np.arange(start, stop) + 0.5) * scale + shift).astype(np.int64)


def _inside(index: Array, weight: Array, size: int) -> Taps:
    used = (weight > 0) & (index >= 0) & (index < size)
    index = np.where(used, index, index[:, :1]).clip(0, size - 1)
    return Taps(index.astype(np.int64), np.where(used, weight, 0).astype(np.float32))
