"""What a folder of masks remembers, so that a run can go on where another stopped."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cloudmask_core import __version__
from cloudmask_core.choices import RUN_VARIABLE, STAGING_PREFIX
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.raster.files import LAYER_MARK
from cloudmask_core.raster.remote import address, without_secrets

RECORDS, SUMMARY = ".cloudmask", "summary.csv"
NOT_THE_SCENE = rf"\.aux\.xml$|\.ovr$|_mask\.tif$|{SUMMARY}$|/\.cloudmask"


@dataclass(frozen=True)
class SceneOutcome:
    """`status` is masked, kept (from an earlier run) or failed; percentages are `predict`'s."""

    scene: str
    status: str
    mask: str | None = None
    percentages: dict[str, float | None] = field(default_factory=dict)
    error: str | None = None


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


def state(source: str) -> str:
    """Return what changes when a file, or any image or metadata in a folder, does."""
    if address(source):
        return digest(without_secrets(source))
    path = Path(source)
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    if path.suffix.lower() in (".xml", ".safe", ".json", ".vrt", ".shp") and path.is_file():
        files = sorted(path.parent.glob("*"))  # these stand for the files beside them
    own = (f for f in files if f.is_file() and not re.search(NOT_THE_SCENE, f.as_posix()))
    return digest([source, *((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in own)])


def fingerprint(options: Mapping[str, Any]) -> str:
    """Return what changes when the options would give other masks."""
    settings: dict[str, Any] = {
        k: float(v) if isinstance(v, int) else v for k, v in options.items()
    }
    for name in "model", "study_area":
        if settings[name]:  # by content, as QGIS saves a layer in memory anew for each run
            file, _, layer = options[name].partition(LAYER_MARK)
            settings[name] = hashlib.sha256(Path(file).read_bytes()).hexdigest(), layer
    return digest([__version__, settings | {"threads": None}])


def _record_of(mask: Path) -> Path:
    return mask.parent / RECORDS / f"{mask.stem}.json"


def _stamp(mask: Path, key: str) -> str:
    return digest([key, mask.stat().st_size, mask.stat().st_mtime_ns])


def recalled(mask: Path, key: str) -> SceneOutcome | None:
    """Return the outcome of an earlier run, if it had this key and its mask is untouched."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads(_record_of(mask).read_bytes())
        if record.pop("stamp") == _stamp(mask, key):
            return replace(SceneOutcome(**record), status="kept", mask=str(mask))
    return None


def remember(outcome: SceneOutcome, mask: Path, key: str) -> None:
    """Record a finished mask. A record that is cut short only costs a repeat."""
    _record_of(mask).write_text(json.dumps(asdict(outcome) | {"stamp": _stamp(mask, key)}))
