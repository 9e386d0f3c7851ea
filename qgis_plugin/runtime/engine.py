"""Runs the core's command in a child process, and relays what it says."""

import json
import shutil
import uuid
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..core import options, tr
from .child import Child
from .environments import Variables


def run(
    python: Path,
    variables: Variables,
    arguments: Sequence[str],
    outputs: Sequence[str],
    feedback: QgsProcessingFeedback,
) -> dict[str, Any]:
    """Return the command's result. However it ends, nothing unfinished stays beside `outputs`."""
    word = uuid.uuid4().hex[:8]
    command = [str(python), "-m", "cloudmask_core", "--json", "--form", *arguments]
    last: dict[str, Any] = {}
    stray: deque[str] = deque(maxlen=20)
    try:
        for line in Child(command, variables | {options.RUN_VARIABLE: word}, feedback):
            if (event := _event(line)) is None:
                stray.append(line)
            elif event["event"] == "progress":
                feedback.setProgress(event["percent"])
            elif event["event"] == "message":
                say = feedback.pushInfo if event["level"] == "info" else feedback.pushWarning
                say(event["text"])
            else:
                last = event
    finally:
        for path in (Path(output).resolve() for output in outputs):
            home = path if path.is_dir() else path.parent
            for folder in home.glob(f"{options.STAGING_PREFIX}{word}*"):
                shutil.rmtree(folder, ignore_errors=True)
    if last.get("event") == "result":
        return last
    raise QgsProcessingException(
        last.get("message") or tr("Cloudmask stopped unexpectedly: {}").format("".join(stray))
    )


def _event(line: str) -> dict[str, Any] | None:
    """Libraries may print lines of their own between the core's."""
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) and "event" in event else None
