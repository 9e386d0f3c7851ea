"""One picture from the clear pixels of many dates."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.sensors.missions import QUANTIFICATION
from cloudmask_core.timeseries.methods import Method

MISSING = np.iinfo(np.int16).max  # which sorts last
CHUNK = 512  # pixels whose dates are sorted together, in the processor's cache


class Dates:
    """`values` (dates, bands, pixels) are in ten-thousandths, oldest first, or else `MISSING`."""

    def __init__(self, values: Array, bands: Sequence[str]) -> None:
        self.values, self._bands = values, list(bands)
        self.clear = values[:, 0] != MISSING
        self.count = self.clear.sum(axis=0, dtype=np.int16)
        self.order: Array = np.arange(len(values), dtype=np.float32)[:, None]

    def reflectance(self, band: str) -> Array:
        """Return one band (dates, pixels)."""
        return np.asarray(self.values[:, self._bands.index(band)] / np.float32(QUANTIFICATION))

    def median(self) -> Array:
        """Return each band's median (bands, pixels)."""
        return np.asarray(_median(self.values, self.count, _sorting_network(len(self.values))))

    def from_median(self) -> Array:
        """Return each date's squared distance from the median, over all bands."""
        away = np.subtract(self.values, self.median(), dtype=np.float32)
        return np.asarray(np.einsum("dbp,dbp->dp", away, away))

    def composite(self, method: Method) -> tuple[Array, Array | None]:
        """Return the bands, and the position of each pixel's date if the method chooses one."""
        if method.merit is None:
            return self.median(), None
        chosen = np.where(self.clear, method.merit(self), np.float32(-np.inf)).argmax(axis=0)
        return np.take_along_axis(self.values, chosen[None, None], axis=0)[0], chosen


@cache
def _sorting_network(size: int) -> Array:
    """Return the pairs that Batcher's odd-even merge sort compares."""
    pairs = []
    for run in (1 << power for power in range((size - 1).bit_length())):
        for gap in (run >> power for power in range(run.bit_length())):
            for start in range(gap % run, size - gap, 2 * gap):
                lows = range(start, min(start + gap, size - gap))
                pairs += [(n, n + gap) for n in lows if n // (2 * run) == (n + gap) // (2 * run)]
    return np.array(pairs, np.int32).reshape(-1, 2)


@kernel
def _median(values: Array, count: Array, pairs: Array) -> Array:
    """A fixed sequence of swaps sorts many pixels at once, where `np.nanmedian` sorts each."""
    dates, bands, pixels = values.shape
    out, rows = np.empty((bands, pixels), np.int16), np.zeros((dates, CHUNK), np.int16)
    for band in range(bands):
        for start in range(0, pixels, CHUNK):
            width = min(CHUNK, pixels - start)
            for date in range(dates):
                line = values[date, band, start:]
                for x in range(width):
                    rows[date, x] = line[x]
            for pair in range(len(pairs)):
                low, high = rows[pairs[pair, 0]], rows[pairs[pair, 1]]
                for x in range(len(low)):
                    low[x], high[x] = min(low[x], high[x]), max(low[x], high[x])
            for x in range(width):
                n = count[start + x]
                out[band, start + x] = (rows[max(n - 1, 0) // 2, x] + rows[n // 2, x]) >> 1
    return out
