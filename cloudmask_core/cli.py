"""The `cloudmask` command: arguments in, job out."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from cloudmask_core import heap, jobs
from cloudmask_core.arguments import UsageError, build_parser
from cloudmask_core.declaring import CALLER, flag_of
from cloudmask_core.errors import CloudmaskError, explain
from cloudmask_core.options import JOBS
from cloudmask_core.reports.console import JsonReporter, TextReporter


def run() -> None:
    """Be the `cloudmask` process: run one job, and exit."""
    tune()
    status = main()
    gc.freeze()  # which spares the last collection
    sys.exit(status)


def tune() -> None:
    """Set a process up for short jobs."""
    # Jobs have threads of their own, and starting BLAS's threads would delay every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(500_000)  # loading libraries makes many objects, and no garbage
    heap.keep_blocks()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one job. Return 0, 1 for a failure, 2 for bad usage, or 130 if interrupted."""
    argv = sys.argv[1:] if argv is None else argv
    reporter = JsonReporter() if "--json" in argv else TextReporter()
    log = logging.getLogger("cloudmask_core")
    log.addHandler(reporter)
    log.setLevel(logging.INFO)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options = vars(build_parser().parse_args(argv))
        options.pop("json", None)
        with CALLER.set("form" if options.pop("form") else "command"):
            job = _job(options)
            result = getattr(jobs, job)(**options, progress=reporter.progress)
        reporter.result(job, result)
    except (CloudmaskError, OSError, MemoryError, ModuleNotFoundError) as error:
        reporter.error(explain(error))
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        reporter.error("Cancelled.")
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
        log.removeHandler(reporter)
    return 1 if getattr(result, "failed", 0) else 0


def _job(options: dict[str, Any]) -> str:
    """Take the job's name from the options. Writing into a folder is a job of its own."""
    job, output = str(options.pop("job")), options.get("output", "")
    if (many := f"{job}_folder") not in JOBS:
        return job
    if output and (os.path.isdir(output) or not os.path.splitext(output)[1]):
        job, options["scenes"] = many, options.pop("scene")
    for name in options.keys() - JOBS[job].declared.keys():
        use = "one scene: give a .tif file" if job == many else "many scenes: give a folder"
        raise UsageError(f"{flag_of(name, None)} is for {use} as the output.")
    return job
