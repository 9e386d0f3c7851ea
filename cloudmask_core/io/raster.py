"""Reading a raster so that its pixels are right, or else the job fails with a sentence."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import rasterio
import rasterio.cache
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import gdal, remote, zips
from cloudmask_core.io.files import LENT, PathName, check_encoding, existing
from cloudmask_core.io.stream import THREADS, Workers

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".img", ".bsq", ".bil", ".bip")
ALPHA_NAMES = ("alpha", "datamask")  # the second is Sentinel Hub's
SLOW_DRIVERS = ("JP2", "VRT")  # whose reading is shared out over our threads
RAW = (".img", ".dat", ".bsq", ".bil", ".bip", ".envi", ".vrt")  # which may be, or lead to, ENVI
SPECIAL = re.compile('/vsi|(NETCDF|ZARR):"')  # names that are GDAL's own, and no paths
PIECE = 1024  # columns that one thread takes
_LENT_LOCK = threading.Lock()  # a caller's dataset cannot be opened again for each thread
_KEPT: ContextVar[tuple[ExitStack, dict[Any, Any]] | None] = ContextVar("KEPT", default=None)


@contextmanager
def keeping_open() -> Iterator[None]:
    """Let rasters of one file share its datasets: a small one takes longer to open than to read."""
    with ExitStack() as closer, _KEPT.set((closer, {})):
        yield


class Raster(ExitStack):
    """An open raster, with the attributes of rasterio's. Any thread may read it.

    No pyramid is ever used. `level` halves a JPEG 2000 that many times, by its own wavelet.
    """

    def __init__(self, path: PathName, level: int = 0) -> None:
        super().__init__()
        self.path, self._level = str(path), level
        if not SPECIAL.match(self.path):
            existing(path)
        check_encoding(path)
        self._settings = gdal.current_settings()
        self._remote = remote.is_remote(self.path)
        self._closer, kept = _KEPT.get() or (self.enter_context(ExitStack()), {})
        # A dataset serves one thread at a time.
        self._idle: SimpleQueue[Any] = kept.setdefault((self.path, level), SimpleQueue())
        self._dataset = self._guarded(lambda dataset: dataset.mask_flag_enums and dataset)
        if not self._dataset:
            self.close()
            raise CloudmaskError(
                f"{remote.name_of(path)} holds no band that can be read: export its bands as "
                "GeoTIFF."
            )
        if self.driver == "VRT":
            self._remote |= any(map(remote.is_remote, self.files))
        self._checked = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dataset, name)

    @property
    def wavelet_levels(self) -> int:
        """How many times a JPEG 2000 can be halved; 0 for any other raster."""
        if not self.driver.startswith("JP2") or self.path in LENT or self._has_mask(self.indexes):
            return 0
        with self._environment(), self._open(alone=True) as dataset:
            return len(dataset.overviews(1))

    @property
    def alpha(self) -> list[int]:
        """The bands that say where the others are transparent."""
        bands = zip(self.indexes, self.colorinterp, self.descriptions, strict=True)
        return [
            index
            for index, kind, name in bands
            if (name.lower() in ALPHA_NAMES if name else False) or kind == ColorInterp.alpha
        ]

    def read(self, indexes: Sequence[int], window: Window, out: Array | None = None) -> Array:
        """Return pixels (bands, rows, columns), converted to the type of `out` if that is given."""
        if not self._checked:
            self._check_whole()
        if out is None:
            kind = np.result_type(*(self.dtypes[index - 1] for index in indexes))
            out = np.empty((len(indexes), window.height, window.width), kind)

        def fill(left: int, right: int, dataset: Any) -> None:
            piece = Window(left, window.row_off, right - left, window.height)
            part = out[..., left - window.col_off : right - window.col_off]
            if len(set(dataset.dtypes)) == 1:
                dataset.read(list(indexes), window=piece, out=part)
            else:
                for index, plane in zip(indexes, part, strict=True):
                    dataset.read(index, window=piece, out=plane)

        tasks = [partial(self._guarded, partial(fill, *span)) for span in self._spans(window)]
        if tasks[1:]:
            with Workers() as workers:
                list(workers.in_order(tasks, len(tasks)))
        else:
            tasks[0]()
        return out

    def hidden(self, indexes: Sequence[int], window: Window) -> Array | None:
        """Mark what a mask band or an alpha band hides; None if the raster has neither."""
        layers = [self.read([index], window)[0] for index in self.alpha if index not in indexes]
        if self._has_mask(indexes):
            shared = MaskFlags.per_dataset in self.mask_flag_enums[indexes[0] - 1]
            own = list(indexes[:1] if shared else indexes)
            layers += list(self._guarded(lambda dataset: dataset.read_masks(own, window=window)))
        return np.logical_not(np.all(layers, axis=0)) if layers else None

    def _has_mask(self, indexes: Sequence[int]) -> bool:
        plain = {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata}
        flags = [set(self.mask_flag_enums[index - 1]) for index in indexes]
        return any(
            plain.isdisjoint(f) or f == {MaskFlags.per_dataset, MaskFlags.nodata} for f in flags
        )

    def _spans(self, window: Window) -> list[tuple[int, int]]:
        """Cut a window's columns along the edges of stored tiles."""
        left, right = window.toranges()[1]
        tile = self.block_shapes[0][1]
        step = max(PIECE >> self._level, tile) // tile * tile
        if THREADS.get() == 1 or not self.driver.startswith(SLOW_DRIVERS):
            return [(left, right)]
        return [
            (max(x, left), min(x + step, right)) for x in range(left - left % step, right, step)
        ]

    def _check_whole(self) -> None:
        """Look for the damage that GDAL passes over: it fills a short ENVI file up with zeros."""
        for file in self.files:
            zips.check_member(file)
            if self.driver == "VRT" and file.lower().endswith(RAW) and file != self.files[0]:
                with Raster(file) as source:
                    source._check_whole()
        if self.driver == "ENVI" and os.path.isfile(self.path):
            size = self.count * self.width * self.height * np.dtype(self.dtypes[0]).itemsize
            packed = self.tags(ns="ENVI").get("file_compression", "0") != "0"
            if os.path.getsize(self.path) < size and not packed:
                raise self._unreadable("it is shorter than its header says")
        self._checked = True

    def _environment(self) -> Any:
        return nullcontext() if rasterio.env.hasenv() else rasterio.Env(**self._settings)

    def _open(self, alone: bool) -> Any:
        """With `alone`, no file beside it is seen: a pyramid would replace the wavelet's levels."""
        options: dict[str, Any] = {"overview_level": self._level - 1} if self._level else {}
        if not self._remote and self.path.lower().endswith((".tif", ".tiff")):
            options["num_threads"] = THREADS.get()  # this driver does pass its threads' errors on
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR") if alone else nullcontext():
            return rasterio.open(self.path, **options)

    def _guarded[T](self, action: Callable[[Any], T]) -> T:
        """Run an action on an idle dataset. Over a network, try again on a fresh one."""
        pauses, lent = list(remote.PAUSES) if self._remote else [], LENT.get(self.path)
        while True:
            try:
                with self._environment(), gdal.strictly(), _LENT_LOCK if lent else nullcontext():
                    try:
                        dataset = lent or self._idle.get_nowait()
                    except Empty:
                        dataset = self._open(alone=self._level > 0)
                        self._closer.callback(dataset.close)
                    result = action(dataset)
            except RasterioError as error:
                if not pauses:
                    raise self._unreadable(str(error.__cause__ or error)) from None
                time.sleep(pauses.pop(0))
                rasterio.cache.invalidate_all()  # which may hold a short answer
            else:
                self._idle.put(dataset)
                return result

    def _unreadable(self, cause: str) -> CloudmaskError:
        name, cause = remote.name_of(self.path), " ".join(cause.split()).rstrip(".")
        if self._remote:
            return CloudmaskError(
                f"{name} cannot be read from its server: check the connection, "
                "and that the file is there, whole, and open to you."
            )
        return _unreadable(name, cause)


def _unreadable(name: str, cause: str) -> CloudmaskError:
    if "not recognized as" in cause and not name.lower().endswith(RASTER_SUFFIXES):
        return CloudmaskError(
            f"{name} is not a raster that Cloudmask can read: convert it to GeoTIFF."
        )
    return CloudmaskError(f"{name} cannot be read: it is damaged or not a raster ({cause}).")


def middle_of(raster: Raster, side: int = 512) -> Window:
    """Return a square at a raster's centre, or all of a small one."""
    width, height = min(side, raster.width), min(side, raster.height)
    return Window((raster.width - width) // 2, (raster.height - height) // 2, width, height)


def subdatasets(path: PathName) -> list[str]:
    """Return GDAL's names for the rasters inside a file of several."""
    check_encoding(path)
    try:
        with gdal.strictly(), rasterio.open(existing(path)) as dataset:
            return [name for key, name in dataset.tags(ns="SUBDATASETS").items() if "NAME" in key]
    except RasterioError as error:
        raise _unreadable(remote.name_of(path), str(error).rstrip(".")) from None
