"""GDAL's settings for a job, and the errors that it reports without failing the call."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from cloudmask_core.errors import without_secrets
from cloudmask_core.io import remote

CACHE_BYTES = 48 << 20  # readers keep their own strips, so GDAL's share can stay small
SETTINGS = {
    # Errors on GDAL's own threads are lost, and the pixels that failed come back as data.
    "GDAL_NUM_THREADS": 1,
    "VRT_NUM_THREADS": 1,
    "GDAL_OVERVIEW_OVERSAMPLING_THRESHOLD": 1e-9,  # or a VRT would read its sources' pyramids
    "GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS": "YES",  # xarray does not mark its x and y as such
    # Or a server that falls silent would hang a job.
    "GDAL_HTTP_CONNECTTIMEOUT": remote.TIMEOUT,
    "GDAL_HTTP_LOW_SPEED_TIME": remote.TIMEOUT,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": remote.PAUSES[0],
}


@contextmanager
def gdal_settings() -> Iterator[None]:
    """Bound GDAL's memory, and stop its threads, while a job runs."""
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, **SETTINGS),
    ):
        yield


def current_settings() -> dict[str, object]:
    """Return this thread's settings, for another thread: rasterio keeps them apart."""
    own = rasterio.env.getenv() if rasterio.env.hasenv() else {}
    return {name: value for name, value in own.items() if name != "GDAL_CACHEMAX"} | SETTINGS


class _Listener(logging.Filter, threading.local):
    """Hears the errors that rasterio only logs, on the thread that met them."""

    errors: list[str] | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = without_secrets(record.getMessage()), ()
        failure = re.match(r"GDAL signalled an error.*?msg=.(.*).", record.msg)
        # PROJ complains of a CRS that it then reads in another way.
        if failure and self.errors is not None and not failure[1].startswith("PROJ"):
            self.errors.append(failure[1].replace("\\n", " "))
        return logging.getLogger("rasterio").isEnabledFor(record.levelno)


_listener = _Listener()
for _logger in logging.getLogger("rasterio").getChildren():
    _logger.setLevel(min(_logger.getEffectiveLevel(), logging.INFO))
    _logger.addFilter(_listener)


@contextmanager
def as_rasterio_errors() -> Iterator[None]:
    """Raise GDAL's own errors as `RasterioError`: rasterio has no public class for them."""
    try:
        yield
    except Exception as error:
        if isinstance(error, RasterioError) or not type(error).__module__.startswith("rasterio"):
            raise
        raise RasterioError(str(error)) from None


@contextmanager
def strictly() -> Iterator[None]:
    """Raise for any error that GDAL reports on this thread, even if its call went on."""
    errors = _listener.errors = []
    try:
        with as_rasterio_errors():
            yield
    finally:
        _listener.errors = None
    if errors:
        raise RasterioError(errors[0])
