"""`python -m cloudmask_core`."""

from cloudmask_core.cli import run

run()
