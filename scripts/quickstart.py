"""Install Cloudmask into .venv, and mask a scene: python scripts/quickstart.py [SCENE] [OPTIONS]

The options are those of `cloudmask predict`. With no scene, a small simulated one is made.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV, PROJECT, OUTPUT = ROOT / ".venv", ROOT / "pyproject.toml", ROOT / "output"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
SIMULATE = """
import pathlib, sys
from cloudmask_core.scene.simulated import write_simulated
write_simulated(pathlib.Path(sys.argv[1]))
"""


def run(*arguments: str | Path) -> None:
    """Run the environment's Python, and stop if it fails."""
    if status := subprocess.call([PYTHON, *arguments]):
        sys.exit(status)


def main() -> None:
    """Set up if need be, and mask."""
    if sys.version_info[:2] != (3, 14):
        sys.exit("Run this with Python 3.14: ONNX Runtime has no build for a later one yet.")
    built = VENV / PROJECT.name
    if not (built.is_file() and built.read_bytes() == PROJECT.read_bytes()):
        print("Installing Cloudmask into .venv, which takes a minute.", flush=True)
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        run("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", ROOT)
        shutil.copyfile(PROJECT, built)
    arguments = sys.argv[1:]
    if not arguments:
        print("No scene was given, so this masks a simulated one.", flush=True)
        OUTPUT.mkdir(exist_ok=True)
        run("-c", SIMULATE, OUTPUT)
        arguments = [str(OUTPUT / "simulated_scene.tif")]
    mask = OUTPUT / f"{Path(arguments[0]).resolve().stem}_mask.tif"
    run("-m", "cloudmask_core", "predict", "--output", mask, *arguments)


if __name__ == "__main__":
    main()
