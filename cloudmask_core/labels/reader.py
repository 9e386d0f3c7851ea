"""A mask or label raster, read as meanings on any grid."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.compiling import kernel
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import PathName
from cloudmask_core.io.grid import Grid, tiles
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.regrid import regridded
from cloudmask_core.io.remote import name_of
from cloudmask_core.masks.legends import MAX_VALUE, NONE, UNDEFINED, Legend, narrowed, spelled

MAX_READ_PIXELS = 16 << 20


class MaskReader(ExitStack):
    """Meanings are sets of classes, as in `legends`; outside the raster they are `NONE`."""

    def __init__(
        self, path: PathName, legend: Legend, pixel_size: float | None = None, band: int = 0
    ) -> None:
        """`band` is the mask's place in a stack of other things."""
        super().__init__()
        self._indexes = [band] if band else range(1, legend.bands + 1)
        self._dataset = dataset = self.enter_context(Raster(path))
        self.name, self.legend = name_of(path), narrowed(legend, dataset.tags(1))
        self.grid = Grid.of(dataset, pixel_size)
        self.files: list[PathName] = list(dataset.files)
        nodata = dataset.nodatavals[
            self._indexes[0] - 1
        ]  # as an int, it is compared without widening every pixel
        self._nodata = int(nodata) if nodata is not None and nodata.is_integer() else nodata
        if self._nodata in legend.stated:
            self._nodata = None
        if not band and dataset.count - len(dataset.alpha) != legend.bands:
            raise CloudmaskError(
                f"{self.name} has {dataset.count} bands, "
                f"but a {legend.name} mask has {legend.bands}."
            )

    def place_on(self, grid: Grid, other: str) -> None:
        """Check that the raster can be laid over `grid`, that of the file named `other`.

        Where either lacks georeferencing they must have the same size, and are taken to coincide.
        """
        if not (self.grid.crs and grid.crs):
            if (self.grid.width, self.grid.height) != (grid.width, grid.height):
                raise CloudmaskError(
                    f"{self.name} and {other} differ in size, and "
                    f"{other if self.grid.crs else self.name} has no georeferencing to "
                    "align them by."
                )
            self.grid = grid
        elif grid.cover(self.grid.bounds, self.grid.crs) is None:
            raise CloudmaskError(f"{self.name} does not overlap {other}: check both files' CRS.")

    def read(self, window: Window) -> Array:
        """Return the meanings in a window of the raster's own grid."""
        indexes = self._indexes
        stored, hidden = self._dataset.read(indexes, window), self._dataset.hidden(indexes, window)
        values, table = stored[0], np.frombuffer(self.legend.table, np.uint8)
        if len(stored) > 1:
            values = np.packbits(stored > 0, axis=0, bitorder="little")[0]
        if self.legend.base == "probability" and values.dtype.kind == "f":
            values = np.floor(values * np.float64(100.00001))  # the legend is in per cent
        if values.dtype in (np.uint8, np.uint16):
            meanings: Array = _look_up(table, values)
        else:
            whole = (values >= 0) & (values <= MAX_VALUE) & (values == np.round(values))
            meanings = _look_up(table, np.where(whole, values, 0).astype(np.uint16))
            meanings[~whole] = UNDEFINED
            meanings[np.isnan(values)] = NONE
        if hidden is not None:
            meanings[hidden] = NONE
        if self._nodata is not None:
            self._drop_tagged(meanings, stored[0] == self._nodata)
        if (strange := meanings == UNDEFINED).any():
            raise CloudmaskError(
                f"{self.name} holds the value "
                f"{(values if len(stored) > 1 else stored[0])[strange][0]:g}, which the legend "
                f"'{self.legend.name}' does not have: name the file's own legend."
            )
        return meanings

    def _drop_tagged(self, meanings: Array, tagged: Array) -> None:
        """Many tools tag 0 as nodata unasked, so a tag on a class leaves two readings."""
        value = self._nodata
        listed = isinstance(value, int) and 0 <= value <= MAX_VALUE
        meaning = int(self.legend.table[value]) if listed else NONE
        if meaning not in (NONE, UNDEFINED) and (tagged & (meanings != NONE)).any():
            name = self.legend.name
            raise CloudmaskError(
                f"{self.name} tags {value} as nodata, but its legend has it as {spelled(meaning)}: "
                f"say which is true, with the legend '{name},{value}={spelled(meaning)}' or "
                f"'{name},{value}=nodata'."
            )
        meanings *= ~tagged

    def count_valid(self) -> int:
        """Return the number of pixels that have a class."""
        rows = max(MAX_READ_PIXELS // self.grid.width, 1)
        strips = tiles(self.grid.whole, rows, self.grid.width)
        return sum(int(np.count_nonzero(self.read(strip))) for strip in strips)

    def read_on(self, grid: Grid, majority: bool = False) -> Array:
        """Return the meaning under each pixel's centre, or with `majority` the commonest in it."""
        out = np.zeros((grid.height, grid.width), np.uint8)
        for piece, source in self._pieces(grid, grid.whole):
            target, here = grid.crop(piece), self.grid.crop(source)
            how = "mode" if majority else "nearest"
            out[piece.toslices()] = regridded(self.read(source), here, target, how)
        return out

    def _pieces(self, grid: Grid, window: Window) -> Iterator[tuple[Window, Window]]:
        """Pair parts of a window with parts of the raster that are small enough to read."""
        source = self.grid.cover(grid.crop(window).bounds, grid.crs, int(grid.crs != self.grid.crs))
        if source is None:
            return
        if source.width * source.height <= MAX_READ_PIXELS or window.width * window.height == 1:
            yield window, source
            return
        side = -(-max(window.width, window.height) // 2)
        for part in tiles(window, side, side):
            yield from self._pieces(grid, part)


@kernel
def _look_up(table: Array, values: Array) -> Array:
    """NumPy's `take` would first widen every index to eight bytes."""
    out = np.empty(values.shape, np.uint8)
    for y in range(len(values)):
        for x in range(values.shape[1]):
            out[y, x] = table[values[y, x]]
    return out
