"""Build an environment with QGIS from conda-forge, then run lint, types and tests in it.

Arguments go to pytest. The environment is kept in .env-qgis until environment.yml changes.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PREFIX, WANTED = ROOT / ".env-qgis", ROOT / "environment.yml"


def run(*command: str | Path) -> None:
    """Run a command, and stop if it fails."""
    environment = os.environ | {"CLOUDMASK_REQUIRE_QGIS": "1"}
    if status := subprocess.call(command, cwd=ROOT, env=environment):
        sys.exit(status)


def main() -> None:
    """Set up if need be, and check."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("This needs micromamba, mamba or conda on the PATH, to install QGIS.")
    built = PREFIX / WANTED.name
    if not (built.is_file() and built.read_bytes() == WANTED.read_bytes()):
        shutil.rmtree(PREFIX, ignore_errors=True)
        print("Installing QGIS and the libraries, which takes a few minutes.", flush=True)
        run(conda, "env", "create", "--yes", "--quiet", "--prefix", PREFIX, "--file", WANTED)
        shutil.copyfile(WANTED, built)
    for tool in ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]:
        run(conda, "run", "--prefix", PREFIX, *tool)
    run(conda, "run", "--prefix", PREFIX, "python", "-m", "pytest", *sys.argv[1:])


if __name__ == "__main__":
    main()
