"""The package outside the checkout."""

import configparser
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from scripts.build_plugin import build, unfilled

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


def test_the_zip_meets_the_repositorys_rules_and_passes_its_scanners(tmp_path):
    with zipfile.ZipFile(path := build(tmp_path / "cloudmask.zip")) as archive:
        names = archive.namelist()
        archive.extractall(tmp_path)
    assert path.stat().st_size < 25e6
    assert {name.split("/")[0] for name in names} == {"cloudmask"}
    assert {"cloudmask/LICENSE", "cloudmask/__init__.py"} <= set(names)
    assert {Path(n).suffix for n in names} <= {
        "",
        ".py",
        ".txt",
        ".toml",
        ".svg",
        ".model3",
        ".cloudmask",
        ".npz",
    }
    (metadata := configparser.ConfigParser()).read(tmp_path / "cloudmask/metadata.txt", "utf-8")
    assert metadata["general"]["qgisMaximumVersion"] == "4.99"
    assert set(unfilled()) <= {"author", "email", "repository", "tracker", "homepage"}
    for scanner in "bandit -q -r -f json", "detect_secrets scan --all-files":
        command = [sys.executable, "-m", *scanner.split(), "cloudmask"]
        report = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
        assert not report["results"]
