"""Finding the seam in a mosaic of scenes with and without the offset.

It is a straight line across much of the scene. The visible bands all step up there by about 1000,
and beyond it no pixel is dark. Coasts and fields have such steps too, but are not so straight.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.sensors.missions import NIR, RED, VISIBLE

LINES, FEWEST_LINES = 64, 32  # rows that are looked along, and as many columns
STEEPEST = 0.5  # tiles and swaths lie near a grid's axes
# In ten-thousandths of reflectance, with no offset taken off:
DARK, CLEAR, STEP, FLAT = 880, 1700, (600, 1500), 250
# The shares of the lines that must meet the seam: with an even step, where both parts show the
# same day, or with any step up from a dark pixel, which counts only in a scene of some size.
EVEN_SHARE, ANY_SHARE, ANY_SIDE = 0.35, 0.6, 128
CORNER_SHARE, CORNER_SIDE = 0.15, 80


class Seams:
    """Keeps some rows and columns of the strips that it is shown, and then looks along them."""

    def __init__(self, name: str, height: int, width: int) -> None:
        self._name, self._height = name, height
        self._steps = max(height // LINES, 1), max(width // LINES, 1)
        self._rows = np.full((4, -(-height // self._steps[0]), width), np.nan, np.float32)
        self._columns = np.full((4, height, -(-width // self._steps[1])), np.nan, np.float32)

    def see(self, top: int, planes: Mapping[str, Array], scale: float, offset: float = 0) -> None:
        """Take rows from `top` on, in which `value * scale - offset` is ESA's digital number."""
        if not planes.keys() >= set(VISIBLE):
            return
        down, across = self._steps
        for index, band in enumerate([*VISIBLE, NIR if NIR in planes else RED]):
            plane, first = planes[band][max(-top, 0) : max(self._height - top, 0)], max(top, 0)
            rows = plane[-first % down :: down]
            self._rows[index, -(-first // down) :][: len(rows)] = rows * scale - offset
            self._columns[index, first:][: len(plane)] = plane[:, ::across] * scale - offset

    @property
    def saw_dark(self) -> bool:
        """Whether some of the pixels are too dark to carry the offset."""
        return bool(np.count_nonzero(self._rows < DARK) > 0.01 * self._rows[0].size)

    def check(self) -> None:
        """Refuse a scene with a seam."""
        views = zip((self._rows, self._columns.swapaxes(1, 2)), self._steps, strict=True)
        if any(_has_seam(way, step) for lines, step in views for way in (lines, lines[..., ::-1])):
            raise CloudmaskError(
                f"{self._name} looks like a mosaic that mixes scenes with and without the +1000 "
                "offset: mask its parts one by one, or take the offset off before merging them. "
                f"If it does not, mask it alone and give its offset with {spell('offset')}."
            )


def _has_seam(lines: Array, spacing: int) -> bool:
    """Whether steps up to the right lie on one straight line."""
    count, length = np.count_nonzero(np.isfinite(lines[0]).any(axis=1)), lines.shape[1] * spacing
    if count < FEWEST_LINES or lines.shape[2] < FEWEST_LINES:
        return False
    shares = [EVEN_SHARE, ANY_SHARE] if length >= ANY_SIDE else [EVEN_SHARE]
    for share, hits in zip(shares, _steps(lines), strict=False):
        needed = float(share * count)
        if share == EVEN_SHARE:  # a long even step need not cross the scene, as around a corner
            needed = min(needed, max(CORNER_SHARE * count, CORNER_SIDE / spacing))
        if np.count_nonzero(hits.any(axis=1)) < needed:
            continue
        y, x = np.nonzero(hits)
        for slope in np.linspace(-STEEPEST, STEEPEST, length // 4 * 2 + 1):
            starts = np.rint(x - slope * spacing * y + length).astype(np.intp)
            if np.bincount(starts).max() >= needed:
                return True
    return False


def _steps(lines: Array) -> Iterator[Array]:
    """Mark both kinds of step. Each spans two pixels, as resampling may have spread it."""
    blue, green, red = lines[:3, :, 2:] - lines[:3, :, :-2]
    floor, width = np.fmin.reduce(lines), lines.shape[2]
    ends = np.minimum(np.arange(2, width) + max(width // 4, 16), width - 1)

    def none_beyond(limit: int) -> Array:
        so_far = np.cumsum(floor < limit, axis=1, dtype=np.int32)
        return np.asarray(so_far[:, ends] == so_far[:, 1:-1])

    rises = (blue > STEP[0]) & none_beyond(DARK)
    slopes = np.pad(np.abs(np.diff(lines[0])), ((0, 0), (1, 1)))
    even = (blue < STEP[1]) & (abs(green - blue) < FLAT) & (abs(red - blue) < 2 * FLAT)
    yield rises & even & (slopes[:, :-3] < FLAT) & (slopes[:, 3:] < FLAT)
    yield rises & (floor[:, :-2] < DARK) & ~none_beyond(CLEAR)  # or it is only an overcast part
