"""Runs a job in one of the core's processes, and relays what it says."""

from __future__ import annotations

import json
import shutil
import time
import uuid
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..core import options, tr
from . import workers
from .environments import Variables

# Jobs that may share a process: the others load torch or XGBoost, which must never meet.
LIGHT_JOBS = (
    "predict",
    "refine",
    "apply",
    "binarize",
    "polygons",
    "compare",
    "series",
    "composite",
)
QUICK_SECONDS = 10  # after a longer job, much memory is held, and a new start hardly counts


def run(
    python: Path,
    variables: Variables,
    arguments: Sequence[str],
    outputs: Sequence[str],
    feedback: QgsProcessingFeedback,
) -> dict[str, Any]:
    """Return the command's result. However it ends, nothing unfinished stays beside `outputs`."""
    word, began = uuid.uuid4().hex[:8], time.monotonic()
    last: dict[str, Any] = {}
    stray: deque[str] = deque(maxlen=20)
    light, ended = arguments[0] in LIGHT_JOBS, False
    worker = workers.take(python, variables) if light else workers.Worker(python, variables)
    try:
        worker.tell(json.dumps({"arguments": arguments, "run": word}))
        for line in worker.lines(feedback):
            if (event := _event(line)) is None:
                stray.append(line)
            elif event["event"] == "progress":
                feedback.setProgress(event["percent"])
            elif event["event"] == "message":
                say = feedback.pushInfo if event["level"] == "info" else feedback.pushWarning
                say(event["text"])
            elif ended := event["event"] == "end":
                break
            else:
                last = event
    finally:
        if ended and light and time.monotonic() - began < QUICK_SECONDS:
            workers.keep(worker)
        else:
            worker.stop()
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
