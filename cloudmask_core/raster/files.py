"""Opening rasters, with GDAL's failures turned into sentences."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from cloudmask_core.errors import CloudmaskError

PathName = str | PathLike[str]

LAYER_MARK = "|layername="  # QGIS's way to name one layer of a file
GDAL_ERRORS = (RasterioError, CPLE_BaseError)
GDAL_CACHE_BYTES = 128 << 20  # readers keep their own strips, so GDAL's share can stay small


@contextmanager
def gdal_settings(threads: int) -> Iterator[None]:
    """Bound GDAL's memory and threads while a job runs."""
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES, GDAL_NUM_THREADS=str(threads)),
    ):
        yield


@contextmanager
def reading(path: PathName) -> Iterator[None]:
    """Blame GDAL's errors on one file."""
    try:
        yield
    except GDAL_ERRORS as error:
        cause = " ".join(str(error.__cause__ or error).split()).rstrip(".")
        raise CloudmaskError(
            f"{Path(path).name} cannot be read: it is damaged or not a raster ({cause})."
        ) from error


def open_raster(path: PathName, **options: Any) -> Any:
    """Open a raster for reading."""
    if not str(path).startswith("/vsi"):
        existing(path)
    with reading(path):
        return rasterio.open(path, **options)


def existing(path: PathName) -> Path:
    """Return the absolute path of an input that exists."""
    if not str(path) or not Path(path).exists():
        raise CloudmaskError(f"{str(path) or 'An empty path'} does not exist.")
    return Path(path).absolute()
