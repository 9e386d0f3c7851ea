"""Making a job of a function that takes its options as one object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

from cloudmask_core.declaring import RUNNING, Options
from cloudmask_core.io.files import named
from cloudmask_core.io.gdal import gdal_settings
from cloudmask_core.io.job_cache import JOB_CACHE
from cloudmask_core.io.stream import THREADS, thread_count
from cloudmask_core.options import RunOptions

INPUTS = ("scene", "scenes", "mask", "masks", "references", "labels")  # kinds that may be open


@contextmanager
def running[O: RunOptions](kind: type[O], *arguments: Any, **keywords: Any) -> Iterator[O]:
    """Check a call's options, and set up what messages and GDAL need while it runs."""
    memory = JOB_CACHE.get()  # that of a job which runs this one
    with RUNNING.set(kind.declared), JOB_CACHE.set({} if memory is None else memory):
        given = kind(*arguments, **keywords)
        inputs = [name for name, declared in kind.declared.items() if declared.kind in INPUTS]
        inputs = [n for n in inputs if kind.declared[n].required or getattr(given, n) is not None]
        options = given.but(**{name: named(name, getattr(given, name)) for name in inputs})
        with gdal_settings(), THREADS.set(thread_count(options.threads)):
            yield options


def job[**P, O: Options, R](kind: Callable[P, O]) -> Callable[[Callable[[O], R]], Callable[P, R]]:
    """Give the function the options of `kind` as its own parameters, each with its help."""
    declared = cast(type[RunOptions], kind)

    def decorate(work: Callable[[O], R]) -> Callable[P, R]:
        @wraps(work, assigned=("__module__", "__name__", "__qualname__"))
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            with running(declared, *arguments, **keywords) as options:
                return work(cast(O, options))

        result = work.__annotations__["return"]
        vars(call)["__signature__"] = declared.__signature__.replace(return_annotation=result)
        helps = (f"{name}: {each.help}" for name, each in declared.declared.items())
        call.__doc__ = "\n".join([f"{work.__doc__}\n", *helps])
        return call

    return decorate
