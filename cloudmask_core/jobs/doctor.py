"""`doctor`: is this environment able to run the jobs?"""

import logging
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from cloudmask_core import __version__, jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.options import LIBRARIES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DoctorResult:
    """The interpreter's path, and the version of everything that the jobs load."""

    python: str
    versions: dict[str, str]


def doctor(*, progress: Callable[[float], None] = lambda _: None) -> DoctorResult:
    """Load each library, then run the jobs on a simulated scene, which compiles the kernels."""
    versions = {"cloudmask": __version__, "python": platform.python_version()}
    versions |= {"system": platform.platform(), "cores": str(os.cpu_count())}
    faults = []
    for name in LIBRARIES:
        try:
            versions[name] = import_module(name).__version__
        except Exception as error:
            faults.append(f"{name}: {error}")
    if faults:
        found = "; ".join(f"{name} {version}" for name, version in versions.items())
        raise CloudmaskError(f"{sys.executable} cannot load {'; '.join(faults)}. It has {found}.")
    rasterio, llvm = import_module("rasterio"), import_module("llvmlite.binding")
    versions |= {"gdal": rasterio.__gdal_version__, "processor": llvm.get_host_cpu_name()}
    if find_spec("torch"):  # which must not be loaded beside XGBoost; the ResNet's child tries it
        versions["torch"] = metadata.version("torch")
    log.info("Trying the jobs on a simulated scene.")
    product = logging.getLogger("cloudmask_core")
    level = product.level
    product.setLevel(logging.ERROR)  # what they say of it would only puzzle
    try:
        with tempfile.TemporaryDirectory() as folder:
            steps = _steps(Path(folder), "torch" in versions)
            for done, step in enumerate(steps, 1):
                step()
                progress(done / len(steps))
    finally:
        product.setLevel(level)
    return DoctorResult(sys.executable, versions)


def _steps(folder: Path, deep: bool) -> list[Callable[[], object]]:
    scene, labels = import_module("cloudmask_core.scene.simulated").write_simulated(folder, 192)
    model, mask = folder / "model", folder / "mask.tif"

    def train(classifier: str, features: str | None, rounds: int = 2) -> None:
        settings = {"features": features, "rounds": rounds, "samples": 2000, "folds": 0}
        jobs.train(scene, labels, model, classifier=classifier, **settings)  # type: ignore[arg-type]
        jobs.predict(scene, mask, model=model)

    return [
        lambda: jobs.predict(scene, mask, resolution=10, probabilities=folder / "p.tif"),
        lambda: jobs.predict(scene, mask, buffer=30, min_area=2000),
        lambda: jobs.compare(labels, mask, folder / "report.html", reference_legend="cloudmask"),
        lambda: jobs.composite(scene, folder / "composite.tif"),
        lambda: jobs.series(shutil.copy(scene, folder / "20210601.tif"), folder / "series.csv"),
        lambda: train("xgboost", "S+B+G+M+C"),
        lambda: train("rf", "S"),
        lambda: train("svm", "S"),
        lambda: jobs.predict(scene, mask, model=jobs.refine(scene, labels, model).output),
        *[lambda: train("resnet", None, 1)] * deep,
    ]
