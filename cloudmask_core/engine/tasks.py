"""Many tasks, here or on a Dask cluster. One that fails does not stop the rest."""

import logging
import time
from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import Any

from cloudmask_core import heap
from cloudmask_core.calling import running
from cloudmask_core.declaring import CALLER, spell
from cloudmask_core.errors import CloudmaskError, explain
from cloudmask_core.io.stream import THREADS, Progress, Workers, no_progress, part_of
from cloudmask_core.options import ClusterOptions, RunOptions

log = logging.getLogger(__name__)

CONNECT_SECONDS, LARGE_SECONDS = 15, 1

type Task = Callable[[Progress], Any]  # which a cluster must be able to pickle


def run_tasks[K](
    tasks: Mapping[K, Task], options: ClusterOptions, progress: Progress, small: bool = False
) -> Generator[tuple[K, Any]]:
    """Yield each task's key with its result, or with what went wrong in words. Close it when done.

    Here, `small` tasks run side by side, and others in turn with every thread.
    """
    if not tasks:
        return
    if options.scheduler:
        results = _on_cluster(options.scheduler, tasks, options.threads)
    elif small:
        results = _side_by_side(tasks)
    else:
        results = (
            (key, _attempt(task, part_of(progress, number / len(tasks), 1 / len(tasks))))
            for number, (key, task) in enumerate(tasks.items())
        )
    try:
        for done, result in enumerate(results, 1):
            yield result
            progress(done / len(tasks))
    finally:
        results.close()


class _Cancelled(BaseException):
    """Carries what a caller's own `progress` raised past the guard of a task."""


def _attempt(task: Task, progress: Progress = no_progress) -> Any:
    def report(done: float) -> None:
        try:
            progress(done)
        except Exception as error:
            raise _Cancelled(error) from None

    began = time.monotonic()
    try:
        return task(report)
    except _Cancelled as cancelled:
        raise cancelled.args[0] from None
    except Exception as error:  # whatever one task does, the others go on
        return explain(error)
    finally:
        if time.monotonic() - began > LARGE_SECONDS:
            heap.give_back()


def _side_by_side[K](tasks: Mapping[K, Task]) -> Generator[tuple[K, Any]]:
    def alone(key: K) -> tuple[K, Any]:
        with THREADS.set(max(THREADS.get() // len(tasks), 1)):
            return key, _attempt(tasks[key])

    with Workers() as workers:
        yield from workers.in_order((partial(alone, key) for key in tasks), workers.threads)


def _on_worker(task: Task, caller: str, threads: int | None) -> Any:
    with CALLER.set(caller), running(RunOptions, threads=threads):
        return _attempt(task)


def _on_cluster[K](
    scheduler: str, tasks: Mapping[K, Task], threads: int | None
) -> Generator[tuple[K, Any]]:
    """The scheduler gives the tasks of a worker that dies to the others."""
    try:
        from distributed import Client, as_completed  # noqa: PLC0415 - of the cluster extra
    except ImportError as error:
        raise CloudmaskError(
            f"{spell('scheduler')} needs Dask: install cloudmask-core[cluster]."
        ) from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CloudmaskError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        if not client.nthreads():
            log.warning("The cluster has no worker yet: waiting for one.")
        keys = {
            client.submit(_on_worker, task, CALLER.get(), threads, pure=False): key
            for key, task in tasks.items()
        }
        for future in as_completed(keys, loop=client.loop):
            try:
                result = future.result()
            except Exception as error:  # such as a scene that kills every worker that takes it
                result = f"The cluster lost it ({type(error).__name__}: {error})."
            yield keys.pop(future), result
            future.release()
