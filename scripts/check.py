"""Build the environments of the core, two QGIS versions and Python 3.9; then run every check.

The core's tests and the plugin's run side by side, and arguments go to both.
Each environment is kept until what it was built from changes.
"""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CORE, QGIS, OLDEST = ROOT / ".env-core", ROOT / ".env-qgis", ROOT / ".env-qgis-oldest"
MACOS = ROOT / ".env-python39"
BUILT_FROM = {
    MACOS: ("environment-python39.yml",),
    CORE: ("environment.yml", "pyproject.toml"),
    QGIS: ("environment-qgis.yml",),
    OLDEST: ("environment-qgis-oldest.yml",),
}
NO_TEST_CHOSEN = 5  # pytest's status, where the arguments choose tests of the other suite alone


def run(*command: str | Path, held: bool = False) -> None:
    """Run a conda command, and stop if it fails. If `held`, its output comes when it has ended."""
    variables = {"CLOUDMASK_BARE_QGIS": str(OLDEST), **os.environ, "CLOUDMASK_REQUIRE_QGIS": "1"}
    variables["OMP_WAIT_POLICY"] = "PASSIVE"  # or torch's idle threads starve the other suite
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # or each command of a test compiles the package
    variables["CLOUDMASK_CONDA"] = str(command[0])
    python = "python.exe" if os.name == "nt" else "bin/python"
    variables["CLOUDMASK_PYTHON"] = str(CORE / python)
    variables["CLOUDMASK_OLDEST_PYTHON"] = str(MACOS / python)
    output = subprocess.PIPE if held else None
    done = subprocess.run(command, cwd=ROOT, env=variables, stdout=output, stderr=subprocess.STDOUT)
    sys.stdout.buffer.write(done.stdout or b"")
    if (status := done.returncode) and not (status == NO_TEST_CHOSEN and sys.argv[1:]):
        sys.exit(status)


def main() -> None:
    """Set up if need be, and check."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("This needs micromamba, mamba or conda on the PATH, to install QGIS.")
    for prefix, names in BUILT_FROM.items():
        wanted, built = b"".join((ROOT / name).read_bytes() for name in names), prefix / "built"
        if not (built.is_file() and built.read_bytes() == wanted):
            shutil.rmtree(prefix, ignore_errors=True)
            print(f"Installing {names[0]}, which takes a few minutes.", flush=True)
            run(conda, "env", "create", "--yes", "--quiet", "--prefix", prefix, "--file", names[0])
            built.write_bytes(wanted)
    for tool in ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]:
        run(conda, "run", "--prefix", CORE, *tool)
    with ThreadPoolExecutor() as pool:
        pytest = "python", "-m", "pytest", *sys.argv[1:]
        suites = [
            pool.submit(run, conda, "run", "--prefix", prefix, *pytest, suite, held=prefix == QGIS)
            for prefix, suite in ((CORE, "--ignore=tests/plugin"), (QGIS, "tests/plugin"))
        ]
    for suite in suites:
        suite.result()


if __name__ == "__main__":
    main()
