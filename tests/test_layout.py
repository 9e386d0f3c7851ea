"""Imports point one way."""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BELOW = {
    "raster": set(),
    "features": set(),
    "scene": {"raster"},
    "masks": {"raster"},
    "classify": {"features"},
    "sky": {"raster"},
    "reports": {"sky", "masks", "raster", "features", "classify"},
    "jobs": {"raster", "features", "scene", "masks", "classify", "sky", "reports"},
    "cli": {"jobs"},
}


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
    shared = [ROOT / "cloudmask_core" / f"{name}.py" for name in ("choices", "summaries")]
    names = imports([*(ROOT / "qgis_plugin").rglob("*.py"), *shared])
    roots = {name[0] for name in names if name[-1] not in ("choices", "summaries")}
    assert roots - sys.stdlib_module_names == {"qgis", "processing"}
