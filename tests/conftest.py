import os
from pathlib import Path

import pytest
from photos import write_view
from rasters import SIX_BANDS, write, write_mask

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def data_folder():
    return Path(os.environ.get("CLOUDMASK_DATA", ROOT.parent / "shared" / "data"))


@pytest.fixture(scope="session")
def data(data_folder):
    """Real scenes, which are not in the repository."""
    if not (data_folder / "products").is_dir():
        pytest.skip("no real data: set CLOUDMASK_DATA")
    return data_folder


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
    return write_mask(tmp_path_factory.mktemp("labels") / "labels.tif", simulated[1])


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
