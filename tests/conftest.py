import os
from pathlib import Path

import pytest
from photos import write_view
from rasters import SIX_BANDS, write, write_labels

ROOT = Path(__file__).resolve().parents[1]


def real_data():
    """The folder that `CLOUDMASK_DATA` names, or else a shared/data beside or above the code."""
    named = [Path(os.environ["CLOUDMASK_DATA"])] if "CLOUDMASK_DATA" in os.environ else []
    places = named or [folder / "shared/data" for folder in (ROOT, *ROOT.parents)]
    return next((place for place in places if (place / "products").is_dir()), None)


def pytest_configure():
    if not real_data() and os.environ.keys() & {"CLOUDMASK_DATA", "CLOUDMASK_REQUIRE_DATA"}:
        raise pytest.UsageError("The real data is required, but no folder with products/ is found.")


@pytest.fixture(autouse=True)
def flags_in_messages():
    """Messages are checked as the command spells them; test_options.py has the other callers."""
    from cloudmask_core.declaring import CALLER

    token = CALLER.set("command")
    yield
    CALLER.reset(token)


@pytest.fixture
def unsure(monkeypatch):
    """Pixels that prove nothing give even odds, so that only the other evidence is tested."""
    monkeypatch.setattr("cloudmask_core.scene.radiometry.odds_of", lambda *_: 0)


def pytest_report_header():
    return f"real data: {real_data() or 'not found, so its tests skip'}"


@pytest.fixture(scope="session")
def data_folder():
    return real_data() or ROOT / "shared/data"


@pytest.fixture(scope="session")
def data():
    """Real scenes, which are not in the repository."""
    return real_data() or pytest.skip("no real data: set CLOUDMASK_DATA")


@pytest.fixture(scope="session")
def simulated():
    from cloudmask_core.scene.simulated import simulate  # which QGIS's Python cannot load

    image, labels = simulate(256, seed=3)
    image.flags.writeable = labels.flags.writeable = False
    return image, labels


@pytest.fixture(scope="session")
def scene(simulated, tmp_path_factory):
    return write(tmp_path_factory.mktemp("scene") / "scene.tif", simulated[0], SIX_BANDS)


@pytest.fixture(scope="session")
def labels(simulated, tmp_path_factory):
    return write_labels(tmp_path_factory.mktemp("labels") / "labels.tif", simulated[1])


@pytest.fixture(scope="session")
def model(scene, labels, tmp_path_factory):
    """A small model that uses every feature group."""
    from cloudmask_core import jobs

    path = tmp_path_factory.mktemp("model") / "all.cloudmask"
    jobs.train(scene, labels, path, features="S+B+G+M+C+N", rounds=8, samples=6000, folds=0)
    return path


@pytest.fixture(scope="session")
def cameras(tmp_path_factory):
    """An old camera's folder of photos, and a new and darker one's."""
    home = tmp_path_factory.mktemp("sky")
    return write_view(home / "old", 8), write_view(home / "new", 4, seed=1, dim=0.7)
