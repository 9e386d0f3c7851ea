"""Names of inputs: paths, addresses and GDAL's own."""

import os
from os import PathLike
from pathlib import Path

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.raster import remote

PathName = str | PathLike[str]

LAYER_MARK = "|layername="  # QGIS's way to name one layer of a file


def located(source: PathName) -> str:
    """Return GDAL's name for a path that exists, an address, or a name that is GDAL's already."""
    if url := remote.address(source):
        return remote.gdal_name(url, remote.serves_ranges(url))
    return str(source) if str(source).startswith("/vsi") else str(existing(source))


def existing(path: PathName) -> Path:
    """Return the absolute path of an input that exists."""
    if remote.address(path):
        raise CloudmaskError(f"{path} is an address, and a file is needed here: download it first.")
    if not os.path.exists(path):
        raise CloudmaskError(f"{str(path) or 'An empty path'} does not exist.")
    return Path(path).absolute()


def check_encoding(path: PathName) -> None:
    """Refuse a path that GDAL cannot be given."""
    try:
        str(path).encode()
    except UnicodeEncodeError:
        raise CloudmaskError(f"The path {path} is not in UTF-8: rename it.") from None
