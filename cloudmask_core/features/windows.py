"""Sliding square windows. A result is smaller than its input by the window's reach."""

from typing import Any

import numpy as np

from cloudmask_core.arrays import Array, Plane
from cloudmask_core.compiling import inline, kernel

RADIUS = 2  # the paper's 5 x 5
SIZE = 2 * RADIUS + 1
SPATIAL_SIGMA = 1.5  # pixels
RANGE_SIGMA = 0.05  # reflectance


def trim(plane: Array, margin: int) -> Array:
    """Drop `margin` pixels from each side of the last two axes."""
    return plane[..., margin : plane.shape[-2] - margin, margin : plane.shape[-1] - margin]


def slide(combine: np.ufunc, plane: Plane, size: int = SIZE, step: int = 1) -> Plane:
    """Reduce every `step`th window with `np.add`, `np.fmin` or `np.fmax`.

    The order of operations is fixed, so a sum does not depend on where the block begins.
    """
    for _ in range(2):
        reach = len(plane) - size + 1
        result = combine(plane[:reach:step], plane[1 : reach + 1 : step])
        for start in range(2, size):
            combine(result, plane[start : reach + start : step], out=result)
        plane = result.T
    return plane


def opening(band: Plane) -> Plane:
    """Remove bright details narrower than the window; nodata neighbours are ignored."""
    return _twice(np.fmin, np.fmax, band)


def closing(band: Plane) -> Plane:
    """Fill dark details narrower than the window; nodata neighbours are ignored."""
    return _twice(np.fmax, np.fmin, band)


def _twice(first: np.ufunc, second: np.ufunc, band: Plane) -> Plane:
    once = slide(first, band)
    once[np.isnan(trim(band, RADIUS))] = np.nan
    return slide(second, once)


@inline
def decay(x: Any) -> Any:
    """Return exp(-x) as (exp(-x / 64)) ** 64 by its series: `math.exp` does not vectorise."""
    one = np.float32(1)
    t = min(x, np.float32(30)) * np.float32(1 / 64)
    y = one - t * (one - t * (np.float32(1 / 2) - t * (np.float32(1 / 6) - t * np.float32(1 / 24))))
    for _ in range(6):
        y *= y
    return y


@kernel
def bilateral(band: Plane) -> Plane:
    """Return the mean of valid neighbours, weighted by exp(-d^2 / 2 s^2 - (v - v0)^2 / 2 r^2)."""
    height, width = band.shape[0] - 2 * RADIUS, band.shape[1] - 2 * RADIUS
    out = np.zeros((height, width), np.float32)
    mass = np.empty(width, np.float32)
    steepness = np.float32(0.5 / RANGE_SIGMA**2)
    for y in range(height):
        centre, total = band[y + RADIUS, RADIUS:], out[y]
        mass[:] = 0
        for dy in range(SIZE):
            for dx in range(SIZE):
                line = band[y + dy, dx:]
                far = np.float32(((dy - RADIUS) ** 2 + (dx - RADIUS) ** 2) / (2 * SPATIAL_SIGMA**2))
                for x in range(width):
                    step = line[x] - centre[x]
                    weight = decay(far + steepness * step * step)
                    total[x] += weight * step if step == step else np.float32(0)
                    mass[x] += weight if step == step else np.float32(0)
        for x in range(width):
            total[x] = centre[x] + total[x] / mass[x]
    return out
