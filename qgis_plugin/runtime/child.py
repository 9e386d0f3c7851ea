"""A child process whose lines are read as they come, and which Cancel ends with all its own."""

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

from ..core import tr
from .environments import Variables

POLL_SECONDS = 0.05
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Child:
    """Iterate over it for the program's lines; `status` is then its exit status."""

    def __init__(
        self, command: Sequence[str | Path], variables: Variables, feedback: QgsProcessingFeedback
    ) -> None:
        self._command, self._variables, self._feedback = command, variables, feedback
        self.status: int | None = None

    def __iter__(self) -> Iterator[str]:
        # Its temporary files go in a folder of ours: a killed program cannot remove them.
        scratch = tempfile.mkdtemp(prefix="cloudmask-")
        try:
            yield from self._lines(self._start(scratch))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _start(self, scratch: str) -> "subprocess.Popen[str]":
        try:
            return subprocess.Popen(  # nosec B603: a list of arguments, and no shell
                self._command,
                env=self._variables | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch),
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                creationflags=NO_WINDOW,
                start_new_session=True,
            )
        except OSError as error:
            message = tr("Cannot start {}: {}").format(self._command[0], error)
            raise QgsProcessingException(message) from error

    def _lines(self, process: "subprocess.Popen[str]") -> Iterator[str]:
        lines: Queue[str | None] = Queue()

        def listen() -> None:
            with process:
                for line in process.stdout or ():
                    lines.put(line)
            lines.put(None)

        threading.Thread(target=listen, daemon=True).start()
        try:
            while not self._feedback.isCanceled():
                with suppress(Empty):
                    if (line := lines.get(timeout=POLL_SECONDS)) is None:
                        return
                    yield line
            raise QgsProcessingException(tr("Cancelled."))
        finally:
            if process.poll() is None:
                _kill_tree(process.pid)
            self.status = process.wait()


def _kill_tree(pid: int) -> None:
    if sys.platform == "win32":  # where a virtual environment's python.exe is only a launcher
        taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        command = [taskkill, "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, creationflags=NO_WINDOW)  # nosec B603
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
