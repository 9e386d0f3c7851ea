"""What a folder of masks remembers, so that a run can go on where another stopped."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cloudmask_core import __version__
from cloudmask_core.engine.stacks import find_input
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import LAYER_MARK, LENT
from cloudmask_core.io.gdal import gdal_settings
from cloudmask_core.io.origins import files_behind
from cloudmask_core.io.output import is_ours, publish
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.remote import address, identity, shown
from cloudmask_core.options import RUN_VARIABLE, STAGING_PREFIX, SceneOptions
from cloudmask_core.scene.band_files import is_raster
from cloudmask_core.scene.metadata import OFFSET_TAG

RECORDS = ".cloudmask"
HARMLESS = (".aux.xml", ".ovr", ".aux", ".rrd")


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Keep other runs out of the folder, and give a place in it for unfinished masks."""
    work = folder / f"{STAGING_PREFIX}{os.environ.get(RUN_VARIABLE, '')}scenes"
    try:
        (folder / RECORDS).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / RECORDS / "lock").acquire(timeout=0)
    except Timeout as error:
        raise CloudmaskError(f"Another run is writing in {folder}: wait for it.") from error
    except OSError as error:
        raise CloudmaskError(f"Cannot write in {folder}: {error.strerror}.") from error
    with lock:
        for left in folder.glob(f"{STAGING_PREFIX}*scenes"):  # by a run that was killed
            shutil.rmtree(left, ignore_errors=True)
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)


def digest(value: object) -> str:
    """Return a hash of a value's text."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def state(scene: str, options: SceneOptions) -> str:
    """Return what changes when a scene's files do, or what is said about them."""
    if scene in LENT:
        return uuid.uuid4().hex  # nothing tells whether it has changed
    if address(scene):
        return digest(identity(scene))
    try:
        with gdal_settings():
            found = find_input(scene, options)
            files = sorted(set(files_behind(found.files)))
            # QGIS writes statistics and pyramids when it merely shows a file, so what counts is
            # what an .aux.xml makes of its raster.
            described = [_description(f) for f in files if is_raster(f)]
        stats = [(f, f.stat()) for f in files if not f.name.lower().endswith(HARMLESS)]
    except CloudmaskError, OSError:
        return ""  # masking it will say why
    facts = (getattr(found, name, None) for name in ("bands", "level", "declared", "stamp"))
    said = (*facts, described)
    return digest([said, *((str(f), stat.st_size, stat.st_mtime_ns) for f, stat in stats)])


def _description(path: Path) -> object:
    with Raster(path) as r:
        place = r.crs and r.crs.wkt, tuple(r.transform)
        return place, r.nodatavals, r.scales, r.offsets, r.alpha, r.tags().get(OFFSET_TAG)


def fingerprint(options: Mapping[str, Any]) -> str:
    """Return what changes when the options would give other masks."""
    settings: dict[str, Any] = {
        k: float(v) if isinstance(v, int) else v for k, v in options.items()
    }
    for name in filter(options.get, ("model", "study_area")):
        file, _, layer = options[name].partition(LAYER_MARK)
        parts = filter(Path.is_file, (Path(file), Path(file).with_suffix(".prj")))
        settings[name] = layer, [hashlib.sha256(part.read_bytes()).hexdigest() for part in parts]
    return digest([__version__, settings | {"threads": None, "progress": None}])


def _record_of(mask: Path) -> Path:
    return mask.parent / RECORDS / f"{mask.stem}.json"


def _stamp(mask: Path, key: str) -> str:
    return digest([key, mask.stat().st_size, mask.stat().st_mtime_ns])


def _record(mask: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_record_of(mask).read_bytes()))
    return {}


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _untouched(mask: Path, record: Mapping[str, Any]) -> bool:
    """A record of format 1 has no hash, so there the mask's own tags must do."""
    return record["content"] == _content(mask) if "content" in record else is_ours(mask)


def owner(mask: Path) -> str | None:
    """Return the digest of the scene that a file is our mask of: "" if of none, None if absent."""
    if not mask.exists():
        return None
    record = _record(mask)
    return str(record.get("owner", "")) if record and _untouched(mask, record) else ""


def recalled(mask: Path, key: str) -> dict[str, float | None] | None:
    """Return an earlier run's percentages, if it had this key and its mask is untouched."""
    record = _record(mask)
    return (
        record.get("shares") if mask.exists() and record.get("stamp") == _stamp(mask, key) else None
    )


def keep(staged: Path, mask: Path, scene: str, key: str, shares: Mapping[str, object]) -> None:
    """Give a finished mask its name. The record goes first, so that no mask is ever without one."""
    record: dict[str, object] = {
        "owner": digest(identity(scene)),
        "stamp": _stamp(staged, key),
        "shares": shares,
    }
    record |= {"scene": shown(scene), "content": _content(staged)}
    if owner(mask) == "":
        raise CloudmaskError(f"{mask.name} is not as Cloudmask left it: move it away.")
    _record_of(mask).write_text(json.dumps(record))
    publish(staged, mask)


def noted(mask: Path) -> tuple[str | None, dict[str, float | None] | None]:
    """Return a mask's scene and percentages, if it is as a run left it."""
    record = _record(mask)
    untouched = "content" in record and _untouched(mask, record)
    return (record.get("scene"), record.get("shares")) if untouched else (None, None)


def remember_table(staged: Path, table: Path) -> None:
    """Record the summary that is about to appear, beside the one that it replaces."""
    known = [digest(path.read_bytes()) for path in (staged, table) if path.exists()]
    _record_of(table).write_text(json.dumps({"contents": known}))


def table_is_untouched(table: Path) -> bool | None:
    """Whether a summary is as a run left it; None if there is no record of it."""
    known = _record(table).get("contents")
    return digest(table.read_bytes()) in known if isinstance(known, list) else None
