"""Files inside a zip, which GDAL reads in place."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from cloudmask_core.errors import CloudmaskError


@contextmanager
def _unzipped(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except PermissionError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise CloudmaskError(f"{path.name} is a damaged zip: download it again.") from error


def members(path: Path) -> list[str]:
    """Return the names in a zip."""
    with _unzipped(path) as archive:
        return archive.namelist()


def start_of(path: Path, member: str, size: int) -> bytes:
    """Return the first bytes of a file in a zip."""
    with _unzipped(path) as archive:
        if archive.getinfo(member).compress_type > zipfile.ZIP_DEFLATED:  # which has no bound
            raise CloudmaskError(f"{path.name} is not compressed with deflate: unzip it first.")
        with archive.open(member) as file:
            return file.read(size)


def gdal_name(path: Path, member: str) -> str:
    """Return GDAL's name for a file in a zip. Braces mark the zip, unless its path has its own."""
    text = path.as_posix()
    return f"/vsizip/{text}/{member}" if re.search("[{}]", text) else f"/vsizip/{{{text}}}/{member}"


def holder_of(name: str) -> tuple[Path, str] | None:
    """Return the archive on this disk that one of GDAL's names leads into, and the rest of it."""
    if not (found := re.fullmatch(r"(?:/vsi(?:zip|tar|gzip|7z|rar)/)+(.*)", name)):
        return None
    inner = Path(re.sub(r"^\{(.*?)\}(?=[/\\])", r"\1", found[1]))
    archive = next(filter(os.path.isfile, (inner, *inner.parents)), None)
    return (archive, inner.relative_to(archive).as_posix()) if archive else None


def check_member(name: str) -> None:
    """Refuse a file in a zip whose checksum is wrong. GDAL does not look at it."""
    if name.startswith("/vsizip/") and (found := holder_of(name)):
        _check(*found, found[0].stat().st_mtime_ns)


@lru_cache(maxsize=256)
def _check(path: Path, member: str, version: int) -> None:
    with _unzipped(path) as archive:
        # Python lacks the Deflate64 that Windows uses for large files.
        if member in archive.NameToInfo and archive.getinfo(member).compress_type != 9:
            with archive.open(member) as file:
                while file.read(1 << 20):
                    pass
