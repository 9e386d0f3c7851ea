"""Build two environments with QGIS from conda-forge, then run lint, types and tests.

Arguments go to pytest. Each environment is kept until its file changes.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PREFIX, OLDEST = ROOT / ".env-qgis", ROOT / ".env-qgis-oldest"


def run(*command: str | Path) -> None:
    """Run a conda command, and stop if it fails."""
    variables = {"CLOUDMASK_BARE_QGIS": str(OLDEST), **os.environ, "CLOUDMASK_REQUIRE_QGIS": "1"}
    variables["CLOUDMASK_CONDA"] = str(command[0])
    if status := subprocess.call(command, cwd=ROOT, env=variables):
        sys.exit(status)


def main() -> None:
    """Set up if need be, and check."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("This needs micromamba, mamba or conda on the PATH, to install QGIS.")
    for prefix, name in (PREFIX, "environment.yml"), (OLDEST, "environment-oldest.yml"):
        wanted, built = ROOT / name, prefix / name
        if not (built.is_file() and built.read_bytes() == wanted.read_bytes()):
            shutil.rmtree(prefix, ignore_errors=True)
            print(f"Installing {name}, which takes a few minutes.", flush=True)
            run(conda, "env", "create", "--yes", "--quiet", "--prefix", prefix, "--file", wanted)
            shutil.copyfile(wanted, built)
    for tool in ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]:
        run(conda, "run", "--prefix", PREFIX, *tool)
    run(conda, "run", "--prefix", PREFIX, "python", "-m", "pytest", *sys.argv[1:])


if __name__ == "__main__":
    main()
