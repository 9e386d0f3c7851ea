"""A process that stays alive between the plugin's jobs: python -m cloudmask_core.worker

Each line of its input is a JSON request with the command's `arguments` and the word of the `run`.
It answers as the command does with --json, and then with the event `end`. It stops with its input.
"""

import json
import os
import shutil
import sys
import tempfile

from cloudmask_core import cli
from cloudmask_core.options import RUN_VARIABLE, SCRATCH_PREFIX


def serve() -> None:
    """Run each request in turn."""
    cli.tune()
    for line in sys.stdin:
        request = json.loads(line)
        os.environ[RUN_VARIABLE] = request["run"]
        cli.main(["--json", "--form", *request["arguments"]])
        if cache := sys.modules.get("rasterio.cache"):
            cache.invalidate_all()  # a file behind an address may change before the next job
        print(json.dumps({"event": "end"}), flush=True)
    # QGIS has gone, and so cannot remove the folder that it made for this process.
    if os.path.basename(scratch := tempfile.gettempdir()).startswith(SCRATCH_PREFIX):
        os.chdir(os.path.dirname(scratch))
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    serve()
