"""The plugin as users get it: from its zip, in a fresh profile of a real QGIS."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import pytest

from scripts.build_plugin import build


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
        patch.delenv("CLOUDMASK_PYTHON", raising=False)
        subprocess.run(["qgis_process", "plugins", "enable", "cloudmask"], check=True)
        yield folder


@pytest.fixture
def qgis_process(plugins):
    """Return an algorithm's results, or raise with what QGIS printed."""

    def run(name, **inputs):
        done = subprocess.run(
            ["qgis_process", "run", f"cloudmask:{name}", "-"],
            input=json.dumps({"inputs": inputs}, default=str),
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(done.stdout)["results"]

    return run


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
