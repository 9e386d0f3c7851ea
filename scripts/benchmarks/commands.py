"""Whole commands, from start to file written, beside the shortest script for each peer."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from rasterio import features

from cloudmask_core import jobs
from cloudmask_core.models.forest_kernel import DEPTH
from scripts.benchmarks import products
from scripts.benchmarks.timing import (
    CLOUDMASK,
    THREADS,
    Row,
    command,
    mosaic,
    python_with,
    write,
)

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
THIRTEEN_BANDS = [0, 0, 1, 2, 2, 3, 3, 3, 3, 3, 4, 5, 6]
FMASK = """
import sys
from fmask import config, fmask
scene, angles, output, folder = sys.argv[1:]
settings = config.FmaskConfig(config.FMASK_SENTINEL2)
settings.setAnglesInfo(config.AnglesFileInfo(angles, 3, angles, 2, angles, 1, angles, 0))
settings.setTOARefScaling(10000.0)
settings.setTOARefOffsetDict(dict.fromkeys(settings.bands, 0))
settings.setTempDir(folder)
fmask.doFmask(config.FmaskFilenames(toaRefFile=scene, outputMask=output), settings)
"""
# At 10 m ukis-csmask would need 24 GB, so it gets our 30 m, read from the same wavelet level.
UKIS_SAFE = """
import sys, pathlib, numpy as np, rasterio
from ukis_csmask.mask import CSmask
bands = []
for name in "B02", "B03", "B04", "B08":
    path = next(pathlib.Path(sys.argv[1]).glob(f"*{name}.jp2"))
    with rasterio.Env(GDAL_NUM_THREADS=sys.argv[3]), rasterio.open(path) as band:
        bands.append(band.read(1, out_shape=(3660, 3660)))
        place = {"crs": band.crs, "transform": band.transform, "compress": "deflate", "tiled": True}
image = (np.dstack(bands).astype("float32") - 1000) / 10000
mask = CSmask(image, ["blue", "green", "red", "nir"], "l1c").csm[..., 0].astype("uint8")
with rasterio.open(sys.argv[2], "w", "GTiff", 10980, 10980, 1, dtype="uint8", **place) as out:
    out.write(mask.repeat(3, 0).repeat(3, 1), 1)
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
        ours = command(3, *CLOUDMASK, "predict", scene, "-o", mask, *OPTIONS)
        run = command(1, python_with(peer.replace("-", "_")), "-c", script, theirs, mask)
        yield Row(f"`predict`, {name}, 5490 x 5490", ours, peer, run)


def safe(data: Path, work: Path) -> Iterator[Row]:
    """From a whole product to a mask at 10 m. We decode seven bands, and the peer four."""
    product, mask = products.safe(data, work), work / "mask.tif"
    theirs = command(1, python_with("ukis_csmask"), "-c", UKIS_SAFE, product, mask, THREADS)
    for more in (), ("--quick",):
        ours = command(2, *CLOUDMASK, "predict", product, "-o", mask, "--threads", THREADS, *more)
        yield Row(f"`{' '.join(['predict', *more])}`, a full SAFE", ours, "ukis-csmask", theirs)


def compare(data: Path, work: Path) -> Iterator[Row]:
    """Two masks of a whole 10 m tile."""
    scene, masks = write(work / "scene.tif", mosaic(data, 3660), 30), []
    for sensitivity in 30, 70:
        path = work / f"mask{sensitivity}.tif"
        masks.append(jobs.predict(scene, path, resolution=10, sensitivity=sensitivity).output)
    inputs = "--reference", masks[0], "--mask", masks[1], "--threads", THREADS
    ours = command(3, *CLOUDMASK, "compare", *inputs, "-o", work / "report.html")
    theirs = command(1, sys.executable, "-c", SCIKIT_LEARN, *masks)
    yield Row("`compare`, 10980 x 10980", ours, "scikit-learn `confusion_matrix`", theirs)


def fmask(data: Path, work: Path) -> Iterator[Row]:
    """Fmask gets stand-ins for the missing bands, and fixed angles."""
    python, mask = python_with("fmask"), work / "mask.tif"
    for side, metres in (1830, 60), (5490, 30):
        image = mosaic(data, side)
        seven = write(work / "seven.tif", image, metres)
        all_bands = write(work / "thirteen.tif", image[THIRTEEN_BANDS], metres, ("",) * 13)
        radians = np.radians([100, 5, 150, 40])[:, None, None] * np.ones((side, side))
        angles = write(work / "angles.tif", radians.astype(np.float32), metres)
        (work / "fmask.img").unlink(missing_ok=True)
        theirs = command(1, python, "-c", FMASK, all_bands, angles, work / "fmask.img", work)
        ours = command(3, *CLOUDMASK, "predict", seven, "-o", mask, *OPTIONS)
        yield Row(f"`predict`, seven bands, {side} x {side}", ours, "python-fmask", theirs)


def forest(data: Path, work: Path) -> Iterator[Row]:
    """A forest of 100 trees on four bands, from the same labelled squares, with no validation."""
    small, large = (write(work / f"four{n}.tif", mosaic(data, n)[:4], 30) for n in (1024, 5490))
    with rasterio.open(jobs.predict(small, work / "labels.tif", offset=0).output) as labels:
        squares = (np.indices(labels.shape) % 64 < 16).all(axis=0)
        found = features.shapes(labels.read(1), squares, transform=labels.transform)
        rows = [
            {"type": "Feature", "geometry": s, "properties": {"class": int(c)}} for s, c in found
        ]
    crs = {"type": "name", "properties": {"name": "EPSG:32631"}}
    layer, model, otb = work / "labels.geojson", work / "forest.cloudmask", work / "forest.txt"
    layer.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": rows}))
    options = (
        f"-sample.vfn class -sample.mt -1 -sample.bm 0 -sample.vtr 0 -classifier rf "
        f"-classifier.rf.max {DEPTH} -classifier.rf.nbtrees 100 -classifier.rf.acc 0"
    )
    files = "-io.il", small, "-io.vd", layer, "-io.out", otb
    theirs = command(1, "otbcli_TrainImagesClassifier", *files, *options.split())
    files = "--scene", small, "--labels", layer, "-o", model
    options = "--classifier rf --features S --folds 0 --legend cloudmask"
    ours = command(2, *CLOUDMASK, "train", *files, *options.split(), *OPTIONS)
    yield Row("`train`, a forest, 65,536 pixels", ours, "Orfeo Toolbox", theirs)
    mask = work / "mask.tif"
    theirs = command(1, "otbcli_ImageClassifier", "-in", large, "-model", otb, "-out", mask)
    ours = command(2, *CLOUDMASK, "predict", large, "--model", model, "-o", mask, *OPTIONS)
    yield Row("`predict`, that forest, 5490 x 5490", ours, "Orfeo Toolbox", theirs)
