"""Clocks, and inputs made from real chips."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from affine import Affine

from cloudmask_core.arrays import Array
from cloudmask_core.scene.scene import SceneOptions
from scripts.starter.corpus import BANDS, read_chip

THREADS = 2
CLOUDMASK = (sys.executable, "-m", "cloudmask_core")


class Row(NamedTuple):
    """Seconds for the same work; `megabytes` is our peak, for a whole command."""

    work: str
    ours: float
    peer: str
    theirs: float | None
    megabytes: float | None = None


def best_of(times: int, work: Callable[[], object]) -> float:
    """Return the shortest of some runs, so that compiling and cold caches do not count."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def command(times: int, *arguments: object) -> tuple[float, float]:
    """Return a program's shortest time, and its peak memory in megabytes. Linux only."""
    peaks = []
    # A child starts with its parent's peak, so a small process stands between.
    watch = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, "
    watch += "stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    environment = os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(THREADS)}

    def run() -> None:
        line = [sys.executable, "-S", "-c", watch, *map(str, arguments)]
        done = subprocess.run(line, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        peaks.append(int(done.stdout) * 1024 / 1e6)

    return best_of(times, run), peaks[-1]


def mosaic(data: Path, side: int) -> Array:
    """Return digital numbers of `BANDS`: real L1C chips, clear and cloudy, side by side."""
    with (data / "unlabelled/index.csv").open(encoding="utf-8") as file:
        names = [line.split(",")[0] for line in file if line.startswith("sen12mscr")]
    options = SceneOptions(offset=0, pixel_size=20)
    chips = [read_chip(data, f"unlabelled/{name}", options, 1).image for name in names]
    chips = [(np.nan_to_num(chip[:, :128, :128]) * 1e4).clip(1).astype(np.uint16) for chip in chips]
    across = -(-side // 128)
    order = np.random.default_rng(0).integers(len(chips), size=(across, across))
    return np.block([[chips[index] for index in row] for row in order])[:, :side, :side]


def write(path: Path, values: Array, size: float, names: tuple[str, ...] = BANDS) -> Path:
    """Write planes as a tiled GeoTIFF; a mask is compressed."""
    count, height, width = values.shape
    place = {"crs": "EPSG:32631", "transform": Affine(size, 0, 499_980, 0, -size, 5_000_040)}
    packing = {"tiled": True, "compress": "deflate" if values.dtype == np.uint8 else None}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=values.dtype, **place, **packing
    ) as dataset:
        dataset.write(values)
        dataset.descriptions = names[:count]
    return path
