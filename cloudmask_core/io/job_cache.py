"""Remembering what files hold for as long as one job runs, so that it looks only once."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast

JOB_CACHE: ContextVar[dict[Hashable, Any] | None] = ContextVar("JOB_CACHE", default=None)


def cached_for_job[F: Callable[..., Any]](function: F) -> F:
    """Keep a function's results until the job ends. Outside a job, keep nothing."""

    @wraps(function)
    def recall(*arguments: Hashable) -> Any:
        if (memory := JOB_CACHE.get()) is None:
            return function(*arguments)
        if (key := (function, arguments)) not in memory:
            memory[key] = function(*arguments)
        return memory[key]

    return cast(F, recall)
