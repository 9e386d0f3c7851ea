"""Whole commands, from start to file written, beside the shortest script for each peer."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from cloudmask_core import jobs
from scripts.benchmarks.timing import CLOUDMASK, THREADS, Row, best_of, command, mosaic, write
from scripts.labelled import read

MASKER = """
import sys, numpy as np, rasterio
with rasterio.open(sys.argv[1]) as scene:
    image, profile = scene.read().transpose(1, 2, 0) / np.float32(10000), scene.profile
{}
with rasterio.open(sys.argv[2], "w", **profile | dict(count=1, dtype="uint8")) as out:
    out.write(mask.astype("uint8"), 1)
"""
UKIS = MASKER.format("""
from ukis_csmask.mask import CSmask
mask = CSmask(image, ["blue", "green", "red", "nir"], "l1c").csm[..., 0]
""")
S2CLOUDLESS = MASKER.format("""
from s2cloudless import S2PixelCloudDetector
mask = S2PixelCloudDetector().get_cloud_masks(image[None])[0]
""")
# The chips lack some of s2cloudless's ten bands, and the nearest stand in: only time is compared.
TEN_BANDS = [0, 0, 2, 2, 3, 3, 3, 4, 5, 6]
SCIKIT_LEARN = """
import sys, rasterio
from sklearn.metrics import confusion_matrix
print(confusion_matrix(*(rasterio.open(path).read(1).ravel() for path in sys.argv[1:])))
"""
OPTIONS = "--offset", 0, "--threads", THREADS


def predict(data: Path, work: Path) -> Iterator[Row]:
    """The bundled models, on a scene that is at their own 30 m."""
    image, mask = mosaic(data, 5490), work / "mask.tif"
    four, seven = write(work / "four.tif", image[:4], 30), write(work / "seven.tif", image, 30)
    ten = write(work / "ten.tif", image[TEN_BANDS], 30, ("",) * 10)
    for name, scene, peer, script, theirs in (
        ("four bands", four, "ukis-csmask", UKIS, four),
        ("seven bands", seven, "s2cloudless", S2CLOUDLESS, ten),
    ):
        ours, peak = command(3, *CLOUDMASK, "predict", scene, "-o", mask, *OPTIONS)
        seconds = command(1, sys.executable, "-c", script, theirs, mask)[0]
        yield Row(f"`predict`, {name}, 5490 x 5490", ours, peer, seconds, peak)


def compare(data: Path, work: Path) -> Iterator[Row]:
    """Two masks of a whole 10 m tile."""
    scene, masks = write(work / "scene.tif", mosaic(data, 3660), 30), []
    for sensitivity in 30, 70:
        path = work / f"mask{sensitivity}.tif"
        masks.append(jobs.predict(scene, path, resolution=10, sensitivity=sensitivity).output)
    inputs = "--reference", masks[0], "--mask", masks[1], "--threads", THREADS
    ours, peak = command(3, *CLOUDMASK, "compare", *inputs, "-o", work / "report.html")
    theirs = command(1, sys.executable, "-c", SCIKIT_LEARN, *masks)[0]
    yield Row("`compare`, 10980 x 10980", ours, "scikit-learn `confusion_matrix`", theirs, peak)


def interfaces(data: Path, work: Path) -> list[list[object]]:
    """Return the seconds that each job takes through Python, the command and `qgis_process`."""
    rows: list[list[object]] = [["job", "side", "Python", "command", "`qgis_process`", "MB"]]
    for side in 512, 1830:
        scene = write(work / "scene.tif", mosaic(data, side), 30)
        mask = jobs.predict(scene, work / "labels.tif").output
        drawn = np.zeros((1, side, side), np.uint8)
        drawn[0, 100::40, 100::40] = read(mask)[100::40, 100::40].clip(5)
        few = write(work / "few.tif", drawn, 30)
        for job, given, suffix in (
            ("predict", {"INPUT": scene}, "tif"),
            ("features", {"INPUT": scene}, "tif"),
            ("binarize", {"INPUT": mask}, "tif"),
            ("apply", {"INPUT": scene, "MASK": mask}, "tif"),
            ("compare", {"REFERENCE": mask, "MASK": mask}, "html"),
            ("refine", {"INPUT": scene, "LABELS": few}, "cloudmask"),
            ("train", {"INPUT": scene, "LABELS": mask}, "cloudmask"),
        ):
            rows.append([job, side, *_three_ways(job, given, work / f"out.{suffix}")])
    return rows


def _three_ways(job: str, given: Mapping[str, object], output: Path) -> list[str]:
    first, *rest = given.values()
    positional = [first, output] if job == "apply" else [first, *rest, output]
    named = {"mask": rest[0]} if job == "apply" else {}
    python = best_of(2, lambda: getattr(jobs, job)(*positional, **named))
    scene = "--scene=" if job == "train" else ""
    words = [f"{scene if k == 'INPUT' else f'--{k.lower()}='}{v}" for k, v in given.items()]
    seconds, peak = command(2, *CLOUDMASK, job, *words, "-o", output)
    qgis = ""
    if shutil.which("qgis_process"):
        keys = [f"{key}={value}" for key, value in {**given, "OUTPUT": output}.items()]
        qgis = f"{command(2, 'qgis_process', 'run', f'cloudmask:{job}', '--', *keys)[0]:.2f}"
    return [f"{python:.2f}", f"{seconds:.2f}", qgis, f"{peak:.0f}"]
