"""Going through a raster once, top to bottom, in bounded memory and on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any

import numpy as np

from cloudmask_core.arrays import Array

Progress = Callable[[float], None]  # called with the share of the work that is done, 0 to 1

DEFAULT_MAX_THREADS = 8  # each thread holds a block of planes, so memory grows with them
THREADS = ContextVar("THREADS", default=1)  # those that the running job may use


def no_progress(done: float) -> None:
    """Ignore progress."""


def part_of(progress: Progress, start: float, share: float) -> Progress:
    """Return the progress of a step that begins at `start` and is `share` of the whole."""
    return lambda done: progress(start + share * done)


def thread_count(threads: int | None) -> int:
    """Return the number of threads to use; None or 0 means one a core."""
    return threads or min(os.cpu_count() or 1, DEFAULT_MAX_THREADS)


class Workers(ThreadPoolExecutor):
    """A pool that hands results back in order and never runs far ahead of their reader."""

    def __init__(self, most: int | None = None) -> None:
        self.threads = min(THREADS.get(), most or THREADS.get())
        super().__init__(self.threads)

    def __exit__(self, *_: object) -> None:
        self.shutdown(cancel_futures=True)

    def submit(self, task: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
        """Run a task in the caller's context, which says how messages name options."""
        return super().submit(copy_context().run, task, *arguments, **keywords)

    def in_order[T](self, tasks: Iterable[Callable[[], T]], ahead: int = 0) -> Iterator[T]:
        """Yield each task's result, with `ahead` more tasks waiting than there are threads."""
        running: deque[Future[T]] = deque()
        for task in tasks:
            running.append(self.submit(task))
            if len(running) > self.threads + ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Strips:
    """Rows `start` to `stop` of an array that is made `step` rows at a time, each strip once.

    Requests move downwards and may overlap; rows above a request are forgotten. Rows are the
    last axis but one.
    """

    def __init__(self, make: Callable[[int, int], Array], start: int, stop: int, step: int) -> None:
        self._make, self._start, self._stop, self._step = make, start, stop, step
        self._kept: list[tuple[int, Array]] = []  # each with its first row

    def close(self) -> None:
        """Let go of `make`: as its owner's method, it would keep both from being freed."""
        del self._make

    def parts(self, top: int, bottom: int) -> list[Array]:
        """Return views that make up rows `top` to `bottom` between them."""
        self._kept = [(row, part) for row, part in self._kept if row + part.shape[-2] > top]
        if self._kept and self._kept[0][0] > top:
            self._kept = []
        first = (
            self._strip_of(self._kept[-1][0]) + self._step if self._kept else self._strip_of(top)
        )
        if self._kept and first < bottom and self._kept[0][0] < top:
            # Or a few rows would keep a whole strip in memory beside the next.
            self._kept[0] = top, self._kept[0][1][..., top - self._kept[0][0] :, :].copy()
        for row in range(first, bottom, self._step):
            self._kept.append((row, self._make(row, min(row + self._step, self._stop))))
        return [
            part[..., max(top - row, 0) : bottom - row, :]
            for row, part in self._kept
            if row < bottom
        ]

    def _strip_of(self, row: int) -> int:
        return row - (row - self._start) % self._step

    def rows(self, top: int, bottom: int) -> Array:
        """Return rows `top` to `bottom` as one array, which may be a view of a strip."""
        parts = self.parts(top, bottom)
        return np.concatenate(parts, axis=-2) if parts[1:] else parts[0]
