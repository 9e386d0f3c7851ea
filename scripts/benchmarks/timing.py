"""Clocks, and inputs made from real chips."""

import os
import shutil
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
from cloudmask_core.options import SceneOptions
from scripts.starter.corpus import read_chip
from scripts.starter.planes import BANDS

THREADS = 2
# A user's install has no pandas, which pyogrio would take a third of a second to load.
CLOUDMASK = (os.environ.get("CLOUDMASK_PYTHON", sys.executable), "-m", "cloudmask_core")
# A child starts with its parent's peak memory, so a small process stands between.
WATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, used.ru_maxrss * 1024 / 1e6, (used.ru_utime + used.ru_stime) / seconds)
"""


Table = list[list[object]]


class MissingPeerError(Exception):
    """Its argument names the peer."""


class Run(NamedTuple):
    """A program's time, its peak memory, and the cores that it kept busy."""

    seconds: float
    megabytes: float
    busy: float


class Row(NamedTuple):
    """The same work on both sides: as seconds within Python, or as whole programs."""

    work: str
    ours: float | Run
    peer: str
    theirs: float | Run | None

    def cells(self) -> list[object]:
        """Return the row of the table."""
        ours, theirs = (r if isinstance(r, Run) else Run(r or 0, 0, 0) for r in self[1::2])
        a, b = ([f"{r[0]:.2f}" * bool(r[0]), f"{r[1]:.0f}" * bool(r[1])] for r in (ours, theirs))
        return [self.work, *a, self.peer, *b, theirs.seconds / ours.seconds or ""]


def python_with(module: str) -> str:
    """Return the first interpreter that has a peer."""
    for python in sys.executable, *filter(None, os.environ.get("CLOUDMASK_PEERS", "").split(":")):
        if not subprocess.run([python, "-c", f"import {module}"], capture_output=True).returncode:
            return python
    raise MissingPeerError(module)


def best_of(times: int, work: Callable[[], object]) -> float:
    """Return the shortest of some runs, so that compiling and cold caches do not count."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def command(times: int, *arguments: object) -> Run:
    """Return a program's quickest run. Linux only."""
    if not shutil.which(str(arguments[0])):
        raise MissingPeerError(arguments[0])
    settings = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(THREADS), "PYTHONDONTWRITEBYTECODE": ""}
    line, runs = [sys.executable, "-S", "-c", WATCH, *map(str, arguments)], []
    for _ in range(times):
        done = subprocess.run(line, env=os.environ | settings, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        runs.append(Run(*map(float, done.stdout.split())))
    words = " ".join(Path(str(word)).name for word in arguments if "\n" not in str(word))
    print(f"{min(runs).seconds:7.2f} s  {words[:120]}", file=sys.stderr)
    return min(runs)


def mosaic(data: Path, side: int) -> Array:
    """Return digital numbers of `BANDS`: real L1C chips, clear and cloudy, side by side."""
    with (data / "unlabelled/index.csv").open(encoding="utf-8") as file:
        names = [line.split(",")[0] for line in file if line.startswith("sen12mscr")]
    options = SceneOptions(offset=0, pixel_size=20)
    chips = [read_chip(data, f"unlabelled/{name}", options, 1).image[:7] for name in names]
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
