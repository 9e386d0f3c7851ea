"""Stored values, and which of them are data (docs/inputs.md, "Nodata and grids")."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.io.raster import Raster
from cloudmask_core.sensors.product import BandFile, Radiometry

THEIA_NODATA = -10_000
# In reflectance:
LOWEST, SATURATED, HIGHEST = -0.45, 3.0, 100.0  # beyond the first and the last lies only fill
WHITE = 1.4  # what a pixel that is saturated in every band becomes: the brightest of cloud
BRIGHT = 0.3  # where every other band passes this, a zero is a gap in its band
NOTHING_HIDDEN: Array = np.zeros((0, 0, 0), bool)


class BandSet(ExitStack):
    """Bands on one grid, from any number of files. `level` is as in `Raster`."""

    def __init__(self, files: Sequence[BandFile], level: int = 0) -> None:
        super().__init__()
        self.files = files
        paths = dict.fromkeys(file.path for file in files)
        self.rasters = {path: self.enter_context(Raster(path, level)) for path in paths}
        self.first = self.rasters[files[0].path]
        self.dtype = np.result_type(*(self.rasters[f.path].dtypes[f.index - 1] for f in files))
        tags = [self.rasters[file.path].nodatavals[file.index - 1] for file in files]
        self.tags = as_floats(np.array([tag or np.nan for tag in tags]))  # a tag of 0 adds nothing

    @property
    def wavelet_levels(self) -> int:
        """How many times every file can be halved."""
        return min(raster.wavelet_levels for raster in self.rasters.values())

    def read(self, window: Window) -> tuple[Array, Array]:
        """Return the values (bands, rows, columns), and what masks hide of them, if anything."""
        values = np.empty((len(self.files), window.height, window.width), self.dtype)
        hidden = NOTHING_HIDDEN
        for path, raster in self.rasters.items():
            here = [position for position, file in enumerate(self.files) if file.path == path]
            indexes, run = [self.files[p].index for p in here], slice(here[0], here[-1] + 1)
            if run.stop - run.start == len(here):
                raster.read(indexes, window, values[run])
            else:
                values[here] = raster.read(indexes, window)
            if (own := raster.hidden(indexes, window)) is not None:
                hidden = hidden if hidden.size else np.zeros(values.shape, bool)
                hidden[here] = own
        return values, hidden


def as_floats(values: Array) -> Array:
    """Convert to float32, in which the largest fill values become infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def screen(
    values: Array,
    hidden: Array,
    tags: Array,
    bands: Sequence[str],
    main: Sequence[bool],
    radiometry: Radiometry,
) -> Array:
    """In place, make nodata 0, a dark zero the least value above it, and saturation bright.

    The `main` bands say whether a pixel is fill. `tags` are the nodata tags, or NaN.
    """
    _screen(
        values,
        hidden,
        tags,
        np.array(main),
        np.array([band in radiometry.gaps or radiometry.offsets[band] < 0 for band in bands]),
        np.array([-radiometry.offsets[band] for band in bands], np.float32),
        np.float32(radiometry.quantification),
        np.float32(np.nan if radiometry.fill is None else radiometry.fill),
        np.float32(1e-6 if values.dtype.kind == "f" else 1),
        radiometry.zero_is_valid,
        radiometry.certain,
        sum(main) >= 3,
        *np.empty((2, values.shape[2]), bool),
    )
    return values


@kernel
def _screen(
    values: Array,
    hidden: Array,
    tags: Array,
    main: Array,
    gaps: Array,
    black: Array,
    unit: float,
    fill: float,
    least: float,
    zero_is_valid: bool,
    marks_saturation: bool,
    quorum: bool,
    odd: Array,
    used: Array,
) -> None:
    """The first loop vectorises, and finds the few pixels that need the second.

    `odd` and `used` are a row each, to work in.
    """
    bands, height, width = values.shape
    for y in range(height):
        for x in range(width):
            odd[x], used[x] = False, zero_is_valid
        for b in range(bands):
            line, tag = values[b, y], tags[b]
            low = black[b] if black[b] > 0 else np.float32(0)
            high = np.float32(black[b] + SATURATED * unit)
            for x in range(width):
                value = np.float32(line[x])
                odd[x] |= (not value > low) | (value >= high) | (value == tag) | (value == fill)
                used[x] |= value != 0
            for x in range(width if hidden.size else 0):
                odd[x] |= hidden[b, y, x]
        for x in range(width):
            if not (used[x] and odd[x]):
                continue
            first, alike, light = np.float32(np.nan), True, 0.0
            darkest, brightest = np.inf, -np.inf  # of the ordinary values
            for b in range(bands):
                value = np.float32(values[b, y, x])
                reflectance = (value - black[b]) / unit
                if main[b]:
                    if first != first:
                        first, light = value, reflectance
                    alike &= value == first
                    if value != 0 and value != tags[b] and LOWEST < reflectance < SATURATED:
                        darkest = reflectance if reflectance < darkest else darkest
                        brightest = reflectance if reflectance > brightest else brightest
            blank = not zero_is_valid if first == 0 else first == fill or (quorum and light <= 0)
            blank = alike and (blank or (light >= SATURATED and not marks_saturation))
            for b in range(bands):
                value = np.float32(values[b, y, x])
                reflectance = (value - black[b]) / unit
                if blank or not LOWEST < reflectance < HIGHEST or (hidden.size and hidden[b, y, x]):
                    values[b, y, x] = 0
                elif reflectance >= SATURATED and (value != tags[b] or brightest > BRIGHT):
                    values[b, y, x] = black[b] + unit * (brightest if brightest > 0 else WHITE)
                elif value == tags[b]:
                    values[b, y, x] = 0
                elif value == 0 and not gaps[b] and not BRIGHT < darkest < np.inf:
                    values[b, y, x] = least


def eroded(flags: Array) -> Array:
    """Keep the flags whose eight neighbours are set too, or lie outside."""
    padded = np.pad(flags, 1, constant_values=True)
    rows = padded[:-2] & padded[1:-1] & padded[2:]
    inner: Array = rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]
    return inner
