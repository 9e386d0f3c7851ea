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
from cloudmask_core.raster import remote

PathName = str | PathLike[str]

LAYER_MARK = "|layername="  # QGIS's way to name one layer of a file
GDAL_ERRORS = (RasterioError, CPLE_BaseError)
GDAL_CACHE_BYTES = 48 << 20  # readers keep their own strips, so GDAL's share can stay small
PATIENCE = {  # or a server that falls silent would hang a job
    "GDAL_HTTP_CONNECTTIMEOUT": remote.TIMEOUT,
    "GDAL_HTTP_LOW_SPEED_TIME": remote.TIMEOUT,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
}


@contextmanager
def gdal_settings(threads: int) -> Iterator[None]:
    """Bound GDAL's memory and threads while a job runs."""
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES, GDAL_NUM_THREADS=str(threads), **PATIENCE),
    ):
        yield


@contextmanager
def reading(path: PathName) -> Iterator[None]:
    """Blame GDAL's errors on one file."""
    try:
        yield
    except GDAL_ERRORS as error:
        cause = " ".join(str(error.__cause__ or error).split()).rstrip(".")
        if remote.address(path):  # GDAL's words would repeat the address, with any key in it
            raise CloudmaskError(
                f"{remote.name_of(path)} cannot be read from its server: check the connection, "
                "and that the file is there, whole, and open to you."
            ) from None
        raise CloudmaskError(
            f"{remote.name_of(path)} cannot be read: it is damaged or not a raster ({cause})."
        ) from error


def open_raster(path: PathName, **options: Any) -> Any:
    """Open a raster for reading."""
    if not str(path).startswith("/vsi"):
        existing(path)
    with reading(path):
        return rasterio.open(path, **options)


def located(source: PathName) -> str:
    """Return GDAL's name for a path that exists, an address, or a name that is GDAL's already."""
    if url := remote.address(source):
        return remote.gdal_name(url, remote.serves_ranges(url))
    return str(source) if str(source).startswith("/vsi") else str(existing(source))


def existing(path: PathName) -> Path:
    """Return the absolute path of an input that exists."""
    if not str(path) or not Path(path).exists():
        raise CloudmaskError(f"{str(path) or 'An empty path'} does not exist.")
    return Path(path).absolute()
