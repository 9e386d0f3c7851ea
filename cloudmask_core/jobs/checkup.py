"""`doctor`: is this environment able to run the jobs?"""

import logging
import platform
import sys
import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from cloudmask_core import __version__, jobs
from cloudmask_core.errors import CloudmaskError

LIBRARIES = "numpy numba rasterio xgboost sklearn scipy pyogrio shapely defusedxml PIL tqdm"


@dataclass(frozen=True)
class DoctorResult:
    """The interpreter's path, and the version of everything that the jobs load."""

    python: str
    versions: dict[str, str]


def doctor() -> DoctorResult:
    """Load each library, then run the jobs on a simulated scene, which compiles the kernels."""
    versions = {"cloudmask": __version__, "python": platform.python_version()}
    for name in LIBRARIES.split():
        try:
            versions[name] = import_module(name).__version__
        except Exception as error:
            raise CloudmaskError(f"{sys.executable} cannot load {name}: {error}") from error
    logging.getLogger(__name__).info("Trying the jobs on a simulated scene.")
    with tempfile.TemporaryDirectory() as folder:
        scene, labels = import_module("cloudmask_core.scene.simulated").write_simulated(
            Path(folder)
        )
        model = jobs.train(
            scene, labels, Path(folder, "model"), features="S+B+G+M+C", rounds=2, folds=0
        )
        jobs.predict(scene, Path(folder, "own.tif"), model=model.output, buffer=30)
        mask = jobs.predict(scene, Path(folder, "mask.tif"), resolution=10).output
        jobs.compare(labels, mask, Path(folder, "report.html"), reference_legend="cloudmask")
    return DoctorResult(sys.executable, versions)
