"""Running tasks on a Dask cluster."""

import logging
from collections.abc import Callable, Generator, Mapping
from typing import Any

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError

log = logging.getLogger(__name__)

CONNECT_SECONDS = 15


def on_cluster(
    scheduler: str, work: Callable[..., Any], tasks: Mapping[str, tuple[Any, ...]]
) -> Generator[tuple[str, Any]]:
    """Yield each task's name and result as it ends; for one that was lost, the cause in words.

    The scheduler gives the tasks of a worker that dies to the others.
    """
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
        names = {client.submit(work, *task, pure=False): name for name, task in tasks.items()}
        for future in as_completed(names, loop=client.loop):
            try:
                result = future.result()
            except Exception as error:  # such as a scene that kills every worker that takes it
                result = f"The cluster lost it ({type(error).__name__}: {error})."
            yield names.pop(future), result
            future.release()
