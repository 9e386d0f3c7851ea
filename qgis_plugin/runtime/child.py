"""A child process whose lines are read as they come, and which Cancel ends with all its own."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess  # nosec B404
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..core import options, tr
from .environments import Variables

POLL_SECONDS = 0.05
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Child:
    """A running program. Whoever starts one stops it."""

    def __init__(self, command: Sequence[str | Path], variables: Variables) -> None:
        # Its temporary files go in a folder of ours: a killed program cannot remove them.
        self._scratch = tempfile.mkdtemp(prefix=options.SCRATCH_PREFIX)
        self._lines: Queue[str | None] = Queue()
        try:
            self._process = subprocess.Popen(  # nosec B603: a list of arguments, and no shell
                command,
                env=variables | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), self._scratch),
                cwd=self._scratch,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                creationflags=NO_WINDOW,
                start_new_session=True,
            )
        except OSError as error:
            shutil.rmtree(self._scratch, ignore_errors=True)
            message = tr("Cannot start {}: {}").format(command[0], error)
            raise QgsProcessingException(message) from error
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self._lines.put(line)
        self._process.wait()
        self._lines.put(None)

    @property
    def alive(self) -> bool:
        """Whether it still runs."""
        return self._process.poll() is None

    def tell(self, line: str | None) -> None:
        """Give it a line of input, or with None the end of that."""
        with suppress(OSError):  # it has died, and its own lines will say why
            if (pipe := self._process.stdin) and line is None:
                pipe.close()
            elif pipe:
                print(line, file=pipe, flush=True)

    def lines(self, feedback: QgsProcessingFeedback) -> Iterator[str]:
        """Yield what it prints, until it ends or the user cancels."""
        while not feedback.isCanceled():
            with suppress(Empty):
                if (line := self._lines.get(timeout=POLL_SECONDS)) is None:
                    return
                yield line
        raise QgsProcessingException(tr("Cancelled."))

    def stop(self) -> int:
        """End it if it has not ended, and return its exit status."""
        if self.alive:
            _kill_tree(self._process.pid)
        self.tell(None)
        status = self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)
        return status


def _kill_tree(pid: int) -> None:
    if sys.platform == "win32":  # where a virtual environment's python.exe is only a launcher
        taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        command = [taskkill, "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, creationflags=NO_WINDOW)  # nosec B603
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
