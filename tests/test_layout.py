"""Imports point one way."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cloudmask_core import jobs
from cloudmask_core.options import JOBS

ROOT = Path(__file__).resolve().parents[1]
ORDER = [
    *("io", "sensors", "masks", "scene", "features", "timeseries", "models", "labels", "reports"),
    *("engine", "training", "sky", "jobs"),
]
BELOW = {package: set(ORDER[:place]) for place, package in enumerate(ORDER)}
BELOW["features"] -= {"masks", "scene"}
SHARED = "declaring errors options summaries masks/codes masks/legends sensors/missions"


def imports(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", BELOW)
def test_a_package_of_the_core_imports_only_those_below_it(package):
    names = list(imports((ROOT / "cloudmask_core" / package).rglob("*.py")))
    ours = {name[1] for name in names if name[0] == "cloudmask_core"}
    assert ours & BELOW.keys() <= BELOW[package] | {package}
    assert "qgis" not in {name[0] for name in names}


def test_the_plugin_imports_only_qgis_and_the_standard_library():
    roots = {name[0] for name in imports((ROOT / "qgis_plugin").rglob("*.py"))}
    assert roots - sys.stdlib_module_names - {"cloudmask_core"} == {"qgis", "processing"}
    modules = ", ".join(f"cloudmask_core.{name.replace('/', '.')}" for name in SHARED.split())
    subprocess.run([sys.executable, "-S", "-c", f"import {modules}"], cwd=ROOT, check=True)


def test_each_job_has_a_file_of_its_name_and_there_is_no_other():
    files = {path.stem for path in (ROOT / "cloudmask_core/jobs").glob("[a-z]*.py")}
    assert files == set(jobs.__all__) == {*JOBS, "doctor"}
    assert all(inspect.isfunction(getattr(jobs, name)) for name in files)


def test_band_numbers_and_private_apis_stay_out_of_the_core():
    for path in (ROOT / "cloudmask_core").rglob("*.py"):
        text = path.read_text("utf-8")
        assert not re.search(r"\b(rasterio|torch)[\w.]*\._[a-z]", text), path
        assert path.name == "missions.py" or not re.search(r'"B(\d\d|8A)"', text), path
