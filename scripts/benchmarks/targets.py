"""The fixed costs of each interface, and masking beside the decoding that it cannot avoid."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from cloudmask_core import jobs
from scripts.benchmarks import products
from scripts.benchmarks.timing import CLOUDMASK, THREADS, Table, best_of, command

LIBRARIES = "import numba, numpy, rasterio, rasterio.warp"
DECODE = """
import pathlib, sys, rasterio
for path in pathlib.Path(sys.argv[1]).glob("*.jp2"):
    with rasterio.Env(GDAL_NUM_THREADS=sys.argv[2]), rasterio.open(path) as image:
        step = 2 if image.res[0] == 10 and sys.argv[3:] else 1
        image.read(1, out_shape=(image.height // step, image.width // step))
"""


def targets(data: Path, work: Path) -> Table:
    """Seconds."""
    chip, tile = products.stack(data, work, 512, 10), products.stack(data, work, 1830, 60)
    safe, mask, python = products.safe(data, work), work / "o.tif", sys.executable
    (photo, *_), labelled = data.glob("sky/ccsn/cumulus/*"), data.glob("labelled/drivendata/[ad]*/")
    six = [w for chip in labelled for w in ("--scene", chip, "--labels", chip / "label.tif")]
    resnet = (
        "--classifier",
        "resnet",
        "--legend",
        "binary",
        "--offset",
        0,
        "-o",
        work / "r.cloudmask",
    )
    figures = {
        "training a ResNet on six chips, with validation": command(
            1, python, *CLOUDMASK[1:], "train", *six, *resnet
        ).seconds,
        "`sky classify`, one photo": command(
            5, *CLOUDMASK, "sky", "classify", photo, "-o", work / "o.csv"
        ).seconds,
        "decoding a SAFE's bands at the levels read": command(
            1, python, "-c", DECODE, safe, THREADS, "coarse"
        ).seconds,
        "decoding them in full": command(1, python, "-c", DECODE, safe, THREADS).seconds,
        "1830 x 1830, warm Python": best_of(5, lambda: jobs.predict(tile, mask)),
        "512 x 512, warm Python": best_of(5, lambda: jobs.predict(chip, mask)),
        "512 x 512, command": command(7, *CLOUDMASK, "predict", chip, "-o", mask).seconds,
        "importing its libraries": command(7, python, "-c", LIBRARIES).seconds,
        "`--help`": command(7, *CLOUDMASK, "--help").seconds,
    }
    if shutil.which("qgis_process"):
        run = "qgis_process", "run"
        keys = "--", f"INPUT={chip}", f"OUTPUT={mask}"
        figures["512 x 512, `qgis_process`"] = command(7, *run, "cloudmask:predict", *keys).seconds
        idle = command(7, *run, "native:raisemessage", "--", "MESSAGE=idle")
        figures["`qgis_process` doing next to nothing"] = idle.seconds
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        began = time.perf_counter()
        command(1, *CLOUDMASK, "predict", chip, "-o", mask)
        figures["512 x 512, a first run, which compiles"] = time.perf_counter() - began
    rows: Table = [[name, f"{value:.2f}"] for name, value in figures.items()]
    return [["work", "seconds"], *rows]
