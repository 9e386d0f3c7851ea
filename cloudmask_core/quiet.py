"""Trying something out without a word in the log, whatever other threads are doing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_FLOOR = ContextVar("FLOOR", default=logging.NOTSET)


def _heard(record: logging.LogRecord) -> bool:
    return record.levelno >= _FLOOR.get()


@contextmanager
def quietly(below: int = logging.CRITICAL) -> Iterator[None]:
    """Keep this thread's messages, and those of its workers, out of the log."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("cloudmask_core."):
            logging.getLogger(name).addFilter(_heard)
    with _FLOOR.set(max(below, _FLOOR.get())):
        yield
