"""The kernels, called from Python, beside the libraries that train the same models."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from sklearn.ensemble import RandomForestClassifier

from cloudmask_core import jobs
from cloudmask_core.arrays import Array
from cloudmask_core.features import glcm
from cloudmask_core.features.windows import trim
from cloudmask_core.io.stream import no_progress
from cloudmask_core.models import resnet, starter
from cloudmask_core.models.forest_kernel import DEPTH
from cloudmask_core.models.trees import Trees
from cloudmask_core.training import boosting, forest
from cloudmask_core.training.task import Task
from scripts.benchmarks.timing import CLOUDMASK, THREADS, Row, best_of, command, mosaic, write
from scripts.labelled import read

PART = 1 << 16  # pixels


def _threaded(work: Callable[[int], object], starts: range) -> None:
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, starts))


def _task(data: Path, work: Path) -> tuple[Task, Array]:
    """Return 24 real planes of a million pixels, and a task whose labels are our mask's."""
    scene = write(work / "scene.tif", mosaic(data, 1024), 30)
    with rasterio.open(
        jobs.features(scene, work / "stack.tif", features="S+B+M+C").output
    ) as stack:
        planes = stack.read(list(range(1, 25))).reshape(24, -1)
    labels = read(jobs.predict(scene, work / "mask.tif").output).ravel() - 2
    chosen = np.random.default_rng(0).choice(len(labels), 100_000, replace=False)
    samples = planes[:, chosen].T
    return Task(
        samples, labels[chosen], np.ones(len(chosen)), 6, 100, 0, THREADS, no_progress
    ), planes


def _scoring(trees: Trees, planes: Array) -> float:
    starts = range(0, planes.shape[1], PART)
    return best_of(3, lambda: _threaded(lambda at: trees.scores(planes[:, at : at + PART]), starts))


def trees(data: Path, work: Path) -> Iterator[Row]:
    """Boosted trees, with binning, and a forest."""
    task, planes = _task(data, work)
    rows = np.ascontiguousarray(planes.T)
    objective = {"objective": "multi:softprob", "num_class": 6, "base_score": 0.0, "eta": 0.1}
    booster = boosting.run_booster(task, boosting.SETTINGS | objective)
    theirs = best_of(2, lambda: booster.inplace_predict(rows, predict_type="margin"))
    ours = _scoring(boosting.from_booster(booster, 6), planes)
    yield Row("600 boosted trees of depth 6, 1 Mpx", ours, "XGBoost `inplace_predict`", theirs)
    sizes = {"max_samples": forest.SAMPLES_A_TREE, "min_weight_fraction_leaf": forest.LEAF_SHARE}
    grown = RandomForestClassifier(max_depth=DEPTH, n_jobs=THREADS, **sizes)
    grown.fit(task.samples, task.labels)
    theirs = best_of(2, lambda: grown.predict_proba(rows))
    ours = _scoring(forest.fit(task), planes)
    yield Row("a forest of 100 trees, 1 Mpx", ours, "scikit-learn `predict_proba`", theirs)


def textures(data: Path, work: Path) -> Iterator[Row]:
    """The 18 GLCM features of one band in four directions. Needs Orfeo Toolbox on the PATH."""
    band = mosaic(data, 1830)[3:4]
    scene = write(work / "band.tif", band, 60, ("B08",))
    theirs = 0.0
    for dy, dx in glcm.DIRECTIONS:
        for kind in "simple", "advanced":
            options = (
                f"-texture {kind} -parameters.xoff {dx} -parameters.yoff {dy} -parameters.min 0"
            )
            files = "-in", scene, "-out", work / "otb.tif", "-parameters.max", 6399
            theirs += command(
                1, "otbcli_HaralickTextureExtraction", *files, *options.split()
            ).seconds
    padded = np.pad(band[0] / np.float32(1e4), [(glcm.HALO, glcm.HALO)] * 2, constant_values=np.nan)

    def strip(top: int) -> Array:
        return glcm.haralick(glcm.grey_levels(padded[top : top + 128 + 2 * glcm.HALO], 0, 0.64))

    name = "18 GLCM features, four directions, 1830 x 1830"
    ours = best_of(3, lambda: _threaded(strip, range(0, 1830, 128)))
    yield Row(f"{name}: kernel", ours, "Orfeo Toolbox", theirs)
    options = f"--features G --use-bands B08 --offset 0 --threads {THREADS} -o"
    run = command(3, *CLOUDMASK, "features", scene, *options.split(), work / "stack.tif")
    yield Row(f"{name}: command", run, "Orfeo Toolbox", theirs)


def deep(data: Path, work: Path) -> Iterator[Row]:
    """The same ResNet weights in both forms, on one thread."""
    dense = starter.load_starter(starter.FOLDER / starter.RESNET).recipe.resnet
    image = list(mosaic(data, 256 + 2 * resnet.HALO)[:4] / np.float32(1e4))
    if dense:
        patch = resnet.resnet(resnet.layers_of(dense), dense.bands, "patch")
        bands = dict(zip(dense.bands, image, strict=True))
        near = {band: trim(plane, dense.halo - patch.halo) for band, plane in bands.items()}
        ours, theirs = best_of(3, lambda: dense(bands)), best_of(2, lambda: patch(near))
        yield Row("dense ResNet features, 256 x 256", ours, "the same, patch by patch", theirs)
