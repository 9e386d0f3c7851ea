"""Names of inputs: paths, addresses and GDAL's own."""

import os
import sys
import uuid
from collections.abc import Collection, Iterable
from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from rasterio.io import DatasetReader, DatasetReaderBase

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote

PathName = str | PathLike[str]

LAYER_MARK = "|layername="  # QGIS's way to name one layer of a file
PART_MARK = "|scene="  # and ours, to name one date of a cube or one item of a collection
LONGEST_WINDOWS_PATH, SAFE_DEPTH = 259, 85  # a band's path is so much longer than the XML's
LENT_PREFIX = "/vsiopen/"  # of the name that a caller's open dataset goes by
LENT: WeakValueDictionary[str, Any] = WeakValueDictionary()


def named(option: str, given: Any) -> Any:
    """Return an input, or nested lists of them, with each open raster replaced by a name for it."""
    if isinstance(given, str | PathLike):
        return given
    if isinstance(given, DatasetReaderBase) and not given.closed:
        if type(given) is DatasetReader and not given.options:
            return given.name  # which leads to the files beside it too
        LENT[name := f"{LENT_PREFIX}{uuid.uuid4().hex}/{remote.name_of(given.name)}"] = given
        return name
    if isinstance(given, Iterable) and not (isinstance(given, bytes) or hasattr(given, "shape")):
        return [named(option, each) for each in given]
    raise CloudmaskError(
        f"{spell(option)} takes a path, an address or an open raster, not a "
        f"{type(given).__name__}. "
        "For pixels in memory, use mask_array or mask_xarray."
    )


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


def one_part(source: PathName, part: str | None, parts: Collection[str]) -> str:
    """Return the scene that is asked for, of those in a file, or else its only one."""
    if part in parts or (part is None and len(parts) == 1):
        return part or next(iter(parts))
    name = remote.name_of(source)
    raise CloudmaskError(
        f"{name} holds {len(parts)} scenes{f', but not {part}' * bool(part)}: mask them all into a "
        f'folder, or name one, such as "{name}{PART_MARK}{next(iter(parts), "")}".'
    )


def check_encoding(path: PathName) -> None:
    """Refuse a path that GDAL cannot be given."""
    try:
        str(path).encode()
    except UnicodeEncodeError:
        raise CloudmaskError(f"The path {path} is not in UTF-8: rename it.") from None


def too_deep(metadata: PathName) -> bool:
    """Whether Windows may be unable to reach the bands of a SAFE, given its XML file."""
    return sys.platform == "win32" and len(str(metadata)) > LONGEST_WINDOWS_PATH - SAFE_DEPTH
