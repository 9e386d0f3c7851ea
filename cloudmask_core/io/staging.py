"""Hidden folders for unfinished outputs. A lock tells those in use from those of a killed job."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.options import RUN_VARIABLE, STAGING_PREFIX

LOCK, HELD = ".cloudmask.lock", ".cloudmask.held"  # the second appears once the first is taken


@contextmanager
def staging_folder(home: Path) -> Iterator[Path]:
    """Give a new hidden folder in `home`, and remove those that killed jobs left there."""
    # Not `mkdtemp`: on Windows, its files would stay closed to other users after the move.
    folder = home / (STAGING_PREFIX + os.environ.get(RUN_VARIABLE, "") + uuid.uuid4().hex[:8])
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise CloudmaskError(f"Cannot write in {home}: {error.strerror}.") from error
    lock = FileLock(folder / LOCK)
    try:
        with suppress(OSError, NotImplementedError):  # some network drives have no locks
            lock.acquire(timeout=0)
            (folder / HELD).touch()
            for held in home.glob(f"{STAGING_PREFIX}*/{HELD}"):
                _remove_if_abandoned(held.parent)
        yield folder
    finally:
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):  # which a lock that is held raises too
        with FileLock(folder / LOCK, timeout=0):
            pass
        shutil.rmtree(folder, ignore_errors=True)
