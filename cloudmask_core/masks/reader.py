"""A mask or label raster, read as meanings on any grid."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from rasterio.enums import MaskFlags, Resampling
from rasterio.warp import reproject
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.masks.legends import MAX_VALUE, NONE, UNDEFINED, Legend
from cloudmask_core.raster.files import PathName, open_raster, reading
from cloudmask_core.raster.grid import Grid, tiles
from cloudmask_core.raster.taps import nearest
from cloudmask_core.simd import kernel

MAX_READ_PIXELS = 16 << 20


class MaskReader(ExitStack):
    """Meanings are sets of classes, as in `legends`; outside the raster they are `NONE`."""

    def __init__(self, path: PathName, legend: Legend, pixel_size: float | None = None) -> None:
        super().__init__()
        self.name, self.legend = Path(path).name, legend
        self._dataset = dataset = self.enter_context(open_raster(path))
        self.grid = Grid.of(dataset, pixel_size)
        self.files: list[PathName] = list(dataset.files)
        self._lock = threading.Lock()  # a dataset serves one thread at a time
        nodata = dataset.nodata  # as an int, it is compared without widening every pixel
        self._nodata = int(nodata) if nodata is not None and nodata.is_integer() else nodata
        self._masked = MaskFlags.per_dataset in dataset.mask_flag_enums[0]
        if dataset.count - (MaskFlags.alpha in dataset.mask_flag_enums[0]) != legend.bands:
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
        dataset = self._dataset
        with self._lock, reading(dataset.name):
            stored = dataset.read(list(range(1, self.legend.bands + 1)), window=window)
            hidden = dataset.read_masks(1, window=window) == 0 if self._masked else None
        values = stored[0]
        if len(stored) > 1:
            values = np.packbits(stored > 0, axis=0, bitorder="little")[0]
        if values.dtype in (np.uint8, np.uint16):
            meanings: Array = _look_up(self.legend.table, values)
        else:
            whole = (values >= 0) & (values <= MAX_VALUE) & (values == np.round(values))
            meanings = _look_up(self.legend.table, np.where(whole, values, 0).astype(np.uint16))
            meanings[~whole] = UNDEFINED
            meanings[np.isnan(values)] = NONE
        if self._nodata is not None:
            meanings *= stored[0] != self._nodata
        if hidden is not None:
            meanings[hidden] = NONE
        if (strange := meanings == UNDEFINED).any():
            raise CloudmaskError(
                f"{self.name} holds the value {values[strange][0]:g}, which the legend "
                f"'{self.legend.name}' does not have: name the file's own legend."
            )
        return meanings

    def read_on(self, grid: Grid, majority: bool = False) -> Array:
        """Return the meaning under each pixel's centre, or with `majority` the commonest in it."""
        out = np.zeros((grid.height, grid.width), np.uint8)
        for piece, source in self._pieces(grid, grid.whole):
            target, here = grid.crop(piece), self.grid.crop(source)
            _regrid(self.read(source), here, out[piece.toslices()], target, majority)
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


def _regrid(values: Array, source: Grid, out: Array, target: Grid, majority: bool) -> None:
    to = target.pixels_in(source)
    aligned = source.crs == target.crs and not (to.b or to.d)
    if aligned and (to.a, to.e) == (1, 1) and to.c % 1 == to.f % 1 == 0:
        out[-int(to.f) :, -int(to.c) :][: source.height, : source.width] = values
    elif aligned and not (majority and to.a > 1):
        rows, columns = nearest(0, target.height, to.e, to.f), nearest(0, target.width, to.a, to.c)
        padded = np.pad(values, 1)
        out[:] = padded.take(rows + 1, 0, mode="clip").take(columns + 1, 1, mode="clip")
    else:
        # GDAL wants a CRS even where none is needed, and takes a bare identity for no transform.
        out[:] = reproject(
            values,
            np.zeros(out.shape, np.uint8),
            src_transform=source.transform,
            src_crs=source.crs or "EPSG:3857",
            dst_transform=target.transform,
            dst_crs=target.crs or "EPSG:3857",
            src_nodata=NONE,
            resampling=Resampling.mode if majority else Resampling.nearest,
        )[0]
