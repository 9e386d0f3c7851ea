"""Spectral indices, and statistics of wide neighbourhoods made cheap by working on coarse cells."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cloudmask_core.arrays import Plane
from cloudmask_core.compiling import kernel
from cloudmask_core.features.windows import slide, trim
from cloudmask_core.sensors.missions import BLUE, CIRRUS, GREEN, NIR, RED, SWIR1, SWIR2

DARKEST_SUM = np.float32(0.02)  # keeps a ratio from blowing up over dark water


def _contrast(a: Plane, b: Plane) -> Plane:
    return (a - b) / np.maximum(a + b, DARKEST_SUM)


def _haze(blue: Plane, red: Plane) -> Plane:
    return blue - np.float32(0.5) * red


def _colourfulness(blue: Plane, green: Plane, red: Plane) -> Plane:
    mean = (blue + green + red) / np.float32(3)
    return (abs(blue - mean) + abs(green - mean) + abs(red - mean)) / np.maximum(mean, DARKEST_SUM)


INDICES: dict[str, tuple[tuple[str, ...], Callable[..., Plane]]] = {
    "ndvi": ((NIR, RED), _contrast),
    "ndwi": ((GREEN, NIR), _contrast),
    "ndsi": ((GREEN, SWIR1), _contrast),
    "ndmi": ((NIR, SWIR1), _contrast),
    "swir_contrast": ((SWIR1, SWIR2), _contrast),
    "blue_green": ((BLUE, GREEN), _contrast),
    "blue_red": ((BLUE, RED), _contrast),
    "haze": ((BLUE, RED), _haze),
    "colourfulness": ((BLUE, GREEN, RED), _colourfulness),
}
SUBJECTS = (BLUE, NIR, CIRRUS, SWIR1, "haze")  # the planes whose surroundings are described
STATISTICS = ("mean", "min", "max", "roughness")


class Scale(NamedTuple):
    """A square of `cells` by `cells` cells, each `cell` pixels wide."""

    cell: int
    cells: int

    @property
    def pixels(self) -> int:
        """The side of the square."""
        return self.cell * self.cells

    @property
    def halo(self) -> int:
        """Whole cells: half the square, one to interpolate from, and one for the gradient."""
        return self.cell * (self.cells // 2 + 1 + (self.cell > 1))


SCALES = (Scale(1, 5), Scale(4, 5), Scale(8, 9))


def surroundings(plane: Plane, statistic: str, scale: Scale) -> Plane:
    """Return a statistic of the valid pixels around each pixel.

    `plane` has a margin of `scale.halo`, and begins on a cell's corner. Roughness is the mean of
    |difference to the right| + |difference below|.
    """
    inner = trim(plane, scale.cell)
    if statistic == "roughness":
        right, below = (trim(np.roll(plane, -1, axis), scale.cell) for axis in (1, 0))
        inner = abs(right - inner) + abs(below - inner)

    def reduce(combine: np.ufunc, values: Plane) -> Plane:
        cells = slide(combine, values, scale.cell, scale.cell) if scale.cell > 1 else values
        return slide(combine, cells, scale.cells)

    if statistic in ("min", "max"):
        coarse = reduce(np.fmin if statistic == "min" else np.fmax, inner)
    elif (missing := np.isnan(inner)).any():
        count = reduce(np.add, (~missing).astype(np.float32))
        count[count == 0] = np.nan
        coarse = reduce(np.add, np.where(missing, np.float32(0), inner)) / count
    else:
        coarse = reduce(np.add, inner) / np.float32(scale.pixels**2)
    return _enlarge(np.ascontiguousarray(coarse), scale.cell) if scale.cell > 1 else coarse


@kernel
def _enlarge(coarse: Plane, cell: int) -> Plane:
    """Interpolate linearly between cell centres; the outermost cells are only interpolated from."""
    height, width = (coarse.shape[0] - 2) * cell, (coarse.shape[1] - 2) * cell
    place = (np.arange(max(height, width)) + 0.5) / cell + 0.5
    before = place.astype(np.uint32)
    share = (place - before).astype(np.float32)
    wide = np.empty((len(coarse), width), np.float32)
    for y in range(len(coarse)):
        for x in range(width):
            first = coarse[y, before[x]]
            wide[y, x] = first + share[x] * (coarse[y, before[x] + 1] - first)
    out = np.empty((height, width), np.float32)
    for y in range(height):
        above, below, weight = wide[before[y]], wide[before[y] + 1], share[y]
        for x in range(width):
            out[y, x] = above[x] + weight * (below[x] - above[x])
    return out
