"""The plugin as users get it: from its zip, in a fresh profile of a real QGIS.

These tests run in QGIS's Python. The core runs in the one that `CLOUDMASK_PYTHON` names.
"""

import importlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from rasters import read

from qgis_plugin.runtime import environments
from scripts.build_plugin import build


def in_the_core(*arguments):
    python = Path(os.environ.get("CLOUDMASK_PYTHON", sys.executable))
    variables = environments.without_qgis(os.environ, [], sys.platform)
    variables |= environments.activation(python, variables["PATH"], sys.platform)
    return subprocess.check_output([python, *map(str, arguments)], env=variables)


@pytest.fixture(scope="session")
def command():
    """Run the core's command with no QGIS in between, and return its result."""
    return lambda *arguments: json.loads(
        in_the_core("-m", "cloudmask_core", "--json", *arguments).splitlines()[-1]
    )


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    code = "import sys, pathlib, cloudmask_core.scene.simulated as s\n"
    in_the_core("-c", code + "s.write_simulated(pathlib.Path(sys.argv[1]), 256, 3)", folder)
    return read(folder / "simulated_scene.tif"), read(folder / "simulated_labels.tif")


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    """The profile's folder of plugins, with ours in it."""
    if not (shutil.which("qgis_process") and find_spec("qgis")):
        stop = pytest.fail if os.environ.get("CLOUDMASK_REQUIRE_QGIS") else pytest.skip
        stop("QGIS is not installed: run scripts/check.py")
    home = tmp_path_factory.mktemp("qgis") / "profil é"
    folder = home / "profiles/default/python/plugins"
    with zipfile.ZipFile(build(home / "cloudmask.zip")) as archive:
        archive.extractall(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QGIS_CUSTOM_CONFIG_PATH", str(home))
        patch.setenv("QT_QPA_PLATFORM", "offscreen")
        subprocess.run(["qgis_process", "plugins", "enable", "cloudmask"], check=True)
        yield folder


@pytest.fixture
def qgis_process(plugins):
    """Return an algorithm's results, or raise with what QGIS printed."""
    return run_with(["qgis_process"])


def run_with(command, variables=None):
    def run(name, **inputs):
        done = subprocess.run(
            [*command, "run", f"cloudmask:{name}", "-"],
            input=json.dumps({"inputs": inputs}, default=str),
            env=variables,
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(done.stdout)["results"]

    return run


@pytest.fixture(params=os.environ.get("CLOUDMASK_BARE_QGIS", "").split(os.pathsep))
def stock_qgis(request, plugins, tmp_path):
    """A QGIS with none of our packages and a fresh profile: its `run`, and its own folders."""
    if not request.param:
        stop = pytest.fail if os.environ.get("CLOUDMASK_REQUIRE_QGIS") else pytest.skip
        stop("CLOUDMASK_BARE_QGIS names no conda environment: run scripts/check.py")
    home = tmp_path / "Мой 配置"
    shutil.unpack_archive(build(tmp_path / "c.zip"), home / "profiles/default/python/plugins")
    conda = os.environ.get("CLOUDMASK_CONDA", "micromamba")
    command = [conda, "run", "--prefix", request.param, "qgis_process"]
    ours = ("PYTHONPATH", "GDAL_", "PROJ_", "QGIS_", "QT_PLUGIN", "CONDA_PREFIX", "CONDA_SHLVL")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    # The core's Python is no longer chosen, but lies on the PATH as a system's own would.
    variables["PATH"] += os.pathsep + str(Path(variables.pop("CLOUDMASK_PYTHON")).parent)
    variables["QGIS_CUSTOM_CONFIG_PATH"] = str(home)
    subprocess.run([*command, "plugins", "enable", "cloudmask"], env=variables, check=True)
    return run_with(command, variables), Path(request.param), home / "profiles/default"


@pytest.fixture(scope="session")
def qgis(plugins):
    """`qgis.core`, with an application running in this process and the provider loaded."""
    core = importlib.import_module("qgis.core")
    application = core.QgsApplication([], False)
    application.initQgis()
    sys.path += [str(plugins), os.path.join(application.pkgDataPath(), "python", "plugins")]
    plugin = importlib.import_module("cloudmask").classFactory(None)
    plugin.initProcessing()
    yield core
    core.QgsProject.instance().clear()
    plugin.unload()


@pytest.fixture
def processing(qgis):
    yield importlib.import_module("processing")
    qgis.QgsProject.instance().clear()
