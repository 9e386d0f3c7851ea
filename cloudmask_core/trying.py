"""Trying something out without a word in the log, whatever other threads are doing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET = ContextVar("QUIET", default=False)


def _heard(_: logging.LogRecord) -> bool:
    return not _QUIET.get()


@contextmanager
def quietly() -> Iterator[None]:
    """Keep this thread's messages, and those of its workers, out of the log."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("cloudmask_core."):
            logging.getLogger(name).addFilter(_heard)
    with _QUIET.set(True):
        yield
