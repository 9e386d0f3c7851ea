"""The package outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_it_masks_when_installed_from(form, scene, tmp_path):
    def run(*command, folder=tmp_path, **variables):
        settings = {"cwd": folder, "env": os.environ | variables, "stdout": subprocess.PIPE}
        return subprocess.run(command, check=True, text=True, **settings).stdout

    source, pip = tmp_path / "source", (sys.executable, "-m", "pip", "--quiet")
    shutil.copytree(ROOT / "cloudmask_core", source / "cloudmask_core")
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, source)
    if form == "wheel":
        run(*pip, "wheel", "--no-deps", source)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        for words in "init", "add .", "-c user.name=test -c user.email=test commit -m test":
            run("git", *words.split(), folder=source)
        wanted = f"git+{source.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", "site", wanted)
    shutil.rmtree(source / "cloudmask_core")
    arguments = "predict", scene, "-o", "mask.tif", "--json"
    said = run(tmp_path / "site/bin/cloudmask", *arguments, PYTHONPATH=str(tmp_path / "site"))
    assert json.loads(said.splitlines()[-1])["cloud_percent"] > 0
