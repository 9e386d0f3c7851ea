"""Runs the core's command in a child process, and relays what it says."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from queue import Empty, Queue
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from .core import choices, tr
from .interpreter import find_python

POLL_SECONDS = 0.05


def run(
    arguments: Sequence[str], outputs: Sequence[str], feedback: QgsProcessingFeedback
) -> dict[str, Any]:
    """Return the command's result. However it ends, nothing unfinished stays beside `outputs`."""
    python, environment = find_python()
    word = environment[choices.RUN_VARIABLE] = uuid.uuid4().hex[:8]
    command = [str(python), "-m", "cloudmask_core", "--json", *arguments]
    last: dict[str, Any] = {}
    stray: deque[str] = deque(maxlen=20)
    try:
        for line in output_of(command, environment, feedback):
            if (event := _event(line)) is None:
                stray.append(line)
            elif event["event"] == "progress":
                feedback.setProgress(event["percent"])
            elif event["event"] == "message":
                (feedback.pushInfo if event["level"] == "info" else feedback.pushWarning)(
                    event["text"]
                )
            else:
                last = event
    finally:
        for output in outputs:
            for folder in Path(output).resolve().parent.glob(f"{choices.STAGING_PREFIX}{word}*"):
                shutil.rmtree(folder, ignore_errors=True)
    if last.get("event") == "result":
        return last
    raise QgsProcessingException(
        last.get("message") or tr("Cloudmask stopped unexpectedly: {}").format("".join(stray))
    )


def output_of(
    command: Sequence[str], environment: dict[str, str], feedback: QgsProcessingFeedback
) -> Iterator[str]:
    """Yield a program's lines. Cancel ends it at once, even while it prints nothing."""
    try:
        child = subprocess.Popen(
            command,
            env=environment,
            cwd=tempfile.gettempdir(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(tr("Cannot start {}: {}").format(command[0], error)) from error
    lines: Queue[str | None] = Queue()

    def listen() -> None:
        for line in child.stdout or ():
            lines.put(line)
        lines.put(None)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        while not feedback.isCanceled():
            try:
                line = lines.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if line is None:
                return
            yield line
        raise QgsProcessingException(tr("Cancelled."))
    finally:
        _end(child)
        listener.join(1)
        if child.stdout and not listener.is_alive():
            child.stdout.close()


def _end(child: "subprocess.Popen[str]") -> None:
    if sys.platform == "win32" and child.poll() is None:
        # A virtual environment's python.exe is only a launcher: end its child too.
        taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        subprocess.run(
            [taskkill, "/F", "/T", "/PID", str(child.pid)],
            capture_output=True,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
    child.kill()
    child.wait()


def _event(line: str) -> dict[str, Any] | None:
    """Libraries may print lines of their own between the core's."""
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) and "event" in event else None
