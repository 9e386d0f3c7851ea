"""Lists of photos with their classes: from a folder a class, a table, or a layer."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import LAYER_MARK, PathName, existing
from cloudmask_core.io.tables import CLASS_FIELDS, TABLE_SUFFIXES, class_key, key, read_table

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff")
OTHER_PHOTOS = (".heic", ".heif", ".webp", ".bmp", ".gif", ".avif")  # listed, to be reported
NOT_PHOTOS = (".", "__MACOSX", "@eaDir")  # what systems leave among users' files
PATH_FIELDS = (
    *("file", "path", "photo", "filepath", "file_path", "filename", "file_name"),
    *("image", "image_path", "photo_path", "picture"),
)
MAX_PHOTOS = 1_000_000


@dataclass(frozen=True)
class PhotoList:
    """Each photo's class, or "" for none. `source` is the folder or file that lists them."""

    source: Path
    classes: dict[Path, str]


def read_photo_list(source: PathName, path_field: str | None, field: str | None) -> PhotoList:
    """List the photos. A relative path in a table or layer starts from that file's folder."""
    path = existing(str(source).partition(LAYER_MARK)[0])
    if path.is_dir():
        entries = _in_folder(path)
    elif path.suffix.lower() in PHOTO_SUFFIXES:
        entries = iter([(path, "")])
    else:
        entries = _in_columns(path, _columns(source, path, path_field), path_field, field)
    classes: dict[Path, str] = {}
    for photo, name in entries:
        known = classes[photo] = classes.get(photo) or name
        if name and class_key(known) != class_key(name):
            raise CloudmaskError(f"{path.name} lists {photo.name} as both {known} and {name}.")
        if len(classes) > MAX_PHOTOS:
            raise CloudmaskError(f"{path.name} is past the limit of {MAX_PHOTOS:,} photos.")
    if not classes:
        raise CloudmaskError(f"{path.name} holds no JPEG, PNG or TIFF photo.")
    return PhotoList(path, dict(sorted(classes.items(), key=lambda item: item[0].as_posix())))


def _in_folder(top: Path) -> Iterator[tuple[Path, str]]:
    def report(error: OSError) -> None:
        log.warning("Skipped %s: %s.", error.filename, error.strerror)

    for here, folders, files in os.walk(top, onerror=report, followlinks=True):
        real = Path(here).resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith(NOT_PHOTOS) and not real.is_relative_to((real / name).resolve())
        ]
        name = "".join(Path(here).relative_to(top).parts[:1])
        for file in files:
            if file.lower().endswith(PHOTO_SUFFIXES + OTHER_PHOTOS) and file[0] != ".":
                yield Path(here, file), name


def _columns(source: PathName, path: Path, path_field: str | None) -> Mapping[str, Sequence[Any]]:
    wanted = {key(path_field)} if path_field else set(PATH_FIELDS)
    if path.suffix.lower() in TABLE_SUFFIXES:
        needs = f"a column '{path_field or 'file'}' (or give its name with {spell('path_field')})"
        # A title may be a lone word such as "Photo", so a row of one cell is the last resort.
        try:
            return read_table(path, lambda n: bool(n[1:] and wanted & set(n)), needs).columns
        except CloudmaskError:
            if len((table := read_table(path, wanted.issuperset, needs)).columns) == 1:
                return table.columns
            raise
    from cloudmask_core.io.vectors import read_layer  # noqa: PLC0415 - slow to load

    fields = read_layer(source, spatial=False).fields
    return {key(name): values.tolist() for name, values in fields.items()}


def _in_columns(
    path: Path, columns: Mapping[str, Sequence[Any]], path_field: str | None, field: str | None
) -> Iterator[tuple[Path, str]]:
    def column(given: str | None, usual: Sequence[str], option: str, needed: bool) -> Any:
        found = [name for name in ([key(given)] if given else usual) if name in columns]
        if (not found and (given or needed)) or (found[1:] and found[0] != usual[0]):
            raise CloudmaskError(
                f"{path.name} has no column '{given or usual[0]}': "
                f"give {spell(option)} one of {', '.join(columns)}."
            )
        return columns[found[0]] if found else None

    files = column(path_field, PATH_FIELDS, "path_field", needed=True)
    names = column(field, (*CLASS_FIELDS, "cloud_type", "cloud"), "field", needed=False)
    for file, name in zip(map(_text, files), names or [""] * len(files), strict=True):
        if file:
            yield Path(os.path.abspath(path.parent / file.replace("\\", "/"))), _text(name)


def _text(value: Any) -> str:
    if isinstance(value, float):  # as a layer gives whole numbers where some are missing
        return "" if value != value else f"{value:.15g}"
    return "" if value is None else str(value).strip()
