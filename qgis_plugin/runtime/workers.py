"""The core's processes. One waits after a quick job, so that the next starts at once."""

from __future__ import annotations

import threading
import uuid
from pathlib import Path

from qgis.PyQt.QtCore import QLockFile

from .child import Child
from .environments import Variables

IDLE_SECONDS = 300
IN_USE = "in-use-"  # begins the name of a lock in a private environment's folder

_lock = threading.Lock()
_idle: list[Worker] = []


class Worker(Child):
    """While it lives, a lock tells set-up, in any QGIS, that its environment is in use."""

    def __init__(self, python: Path, variables: Variables) -> None:
        self.key = python, variables
        self.timer: threading.Timer | None = None
        self._claim = None
        if len(python.parents) > 2 and python.parents[1].name == "env":
            self._claim = QLockFile(str(python.parents[2] / f"{IN_USE}{uuid.uuid4().hex[:8]}"))
            self._claim.tryLock(0)
        super().__init__([python, "-m", "cloudmask_core.worker"], variables)

    def stop(self) -> int:
        """End it, and give up its environment."""
        status = super().stop()
        if self._claim:
            self._claim.unlock()
        return status


def take(python: Path, variables: Variables) -> Worker:
    """Return the waiting worker if it is of this Python, or else a new one."""
    with _lock:
        worker = _idle.pop() if _idle else None
    if worker and worker.timer:
        worker.timer.cancel()
    if worker and worker.alive and worker.key == (python, variables):
        return worker
    if worker:
        worker.stop()
    return Worker(python, variables)


def keep(worker: Worker) -> None:
    """Let a worker wait, in the place of any other."""
    worker.timer = threading.Timer(IDLE_SECONDS, stop_idle, [worker])
    worker.timer.daemon = True
    with _lock:
        others, _idle[:] = _idle[:], [worker]
    worker.timer.start()
    for other in others:
        other.stop()


def stop_idle(only: Worker | None = None) -> None:
    """End the waiting worker, which gives all its memory back."""
    with _lock:
        worker = _idle.pop() if _idle and only in (None, _idle[0]) else None
    if worker:
        worker.stop()


def in_use(folder: Path) -> bool:
    """Whether a worker of any QGIS runs in a private environment."""
    for path in folder.glob(f"{IN_USE}*"):
        claim = QLockFile(str(path))
        claim.setStaleLockTime(0)  # so that only the death of its QGIS frees it
        if not claim.tryLock(0):
            return True
        claim.unlock()
    return False
