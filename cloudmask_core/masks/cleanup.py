"""Buffering a mask and removing its specks."""

import math
from dataclasses import dataclass

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.declaring import check_range, spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.masks.codes import Code

MAX_REACH = 2000  # pixels
CODES = 8


@dataclass(frozen=True)
class Cleanup:
    """Remove patches under `min_area` square metres, then buffer by `buffer` metres."""

    pixel: tuple[float, float]
    buffer: float = 0
    min_area: float = 0

    def __post_init__(self) -> None:
        check_range("buffer", self.buffer, 0, round(MAX_REACH * min(self.pixel)))
        if not 0 <= self.min_area <= MAX_REACH * math.prod(self.pixel):
            raise CloudmaskError(
                f"{spell('min_area')} must be between 0 and "
                f"{MAX_REACH * math.prod(self.pixel):.0f} square "
                "metres at this resolution."
            )

    @property
    def halo(self) -> int:
        """How far a pixel's result looks."""
        return 2 * self._min_pixels + int(self.buffer / min(self.pixel) + 1e-6)

    @property
    def _min_pixels(self) -> int:
        return math.ceil(self.min_area / math.prod(self.pixel) - 1e-6)

    def __call__(self, mask: Array) -> Array:
        """Return the cleaned mask. A buffer covers only clear pixels, low cloud's first."""
        if self._min_pixels > 1:
            mask = remove_specks(mask, self._min_pixels)
        if not self.buffer:
            return mask
        out, clear = mask.copy(), mask >= Code.GROUND.value
        for code in Code.SHADOW.value, Code.HIGH_CLOUD.value, Code.LOW_CLOUD.value:
            if (source := mask == code).any():
                np.copyto(out, code, where=within(source, self.buffer, self.pixel) & clear)
        return out


def remove_specks(mask: Array, min_pixels: int) -> Array:
    """Give small contaminated patches, and small clear gaps, the commonest class at their edge."""
    from scipy import ndimage  # noqa: PLC0415 - slow to load, and only this option needs it

    mask = mask.copy()
    for clear in False, True:  # in turn, or the gap in a removed patch would become a new speck
        around = np.pad(mask, 1)
        inside = (mask != Code.NODATA.value) & ((mask >= Code.GROUND.value) == clear)
        patches, _ = ndimage.label(inside, np.ones((3, 3)))
        small = np.bincount(patches.ravel()) < min_pixels
        rows, columns = np.nonzero(small[patches] & inside)
        _, speck = np.unique(patches[rows, columns], return_inverse=True)
        votes = np.zeros((speck.max(initial=0) + 1, CODES), np.int32)
        for dy, dx in (0, 1), (2, 1), (1, 0), (1, 2):
            np.add.at(votes, (speck, around[rows + dy, columns + dx]), 1)
        votes[:, (np.arange(CODES) >= Code.GROUND.value) == clear] = votes[:, Code.NODATA.value] = 0
        chosen = votes.argmax(axis=1)[speck]
        mask[rows, columns] = np.where(chosen == Code.NODATA.value, mask[rows, columns], chosen)
    return mask


def within(source: Array, metres: float, pixel: tuple[float, float]) -> Array:
    """Mark the pixels whose centre is at most `metres` from that of a true pixel."""
    up = np.arange(int(metres / pixel[1] + 1e-6) + 1) * pixel[1]
    across = np.sqrt(np.maximum(metres**2 - up**2, 0)) / pixel[0]
    return _within(source, np.append(np.floor(across + 1e-6), -1).astype(np.int32))


@kernel
def _within(source: Array, reach: Array) -> Array:
    """`reach[n]` is the disc's half width n rows from its centre. It does not affect the time."""
    height, width = source.shape
    far = np.uint16(len(reach) - 1)
    above = np.full((height + 1, width), far, np.uint16)
    for y in range(height):
        for x in range(width):
            above[y + 1, x] = 0 if source[y, x] else min(above[y, x] + 1, far)
    out = np.empty((height, width), np.bool_)
    rows_away = np.full(width, far, np.uint16)
    for y in range(height - 1, -1, -1):
        for x in range(width):
            rows_away[x] = min(rows_away[x] + 1, above[y + 1, x])
        left = right = -1
        for x in range(width):
            left = max(left - 1, reach[rows_away[x]])
            out[y, x] = left >= 0
        for x in range(width - 1, -1, -1):
            right = max(right - 1, reach[rows_away[x]])
            out[y, x] |= right >= 0
    return out
