"""`series` and `composite`, masking included, beside ukis-csmask with xarray and exactextract."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import shapely

from cloudmask_core.io.vectors import write_layer
from scripts.benchmarks import products
from scripts.benchmarks.targets import DECODE
from scripts.benchmarks.timing import CLOUDMASK, THREADS, Row, Table, command, python_with

STACKS = {  # real dates of one place, and how often each is repeated across and down
    "93 dates of 64 x 64": ("unlabelled/worldcereal/*424A*", 1),
    "15 dates of 1308 x 1164": ("varied/mscomposer/*.tif", 3),
}
FIELD, DATES = 16, 4  # pixels; and whole tiles
MASKED = """
import sys, pathlib, numpy as np, rioxarray, xarray
from ukis_csmask.mask import CSmask
def clear(path):
    scene = rioxarray.open_rasterio(path) / np.float32(10000)
    mask = CSmask(scene.values.transpose(1, 2, 0), ["blue", "green", "red", "nir"], "l2a").csm
    return scene.where(mask[..., 0] == 0)
scenes = map(clear, sorted(pathlib.Path(sys.argv[1]).iterdir()))
"""
MEDIAN = f"""{MASKED}
xarray.concat(list(scenes), "time").median("time").rio.to_raster(sys.argv[2], driver="COG")
"""
MEANS = f"""{MASKED}
import exactextract, geopandas, pandas
zones = geopandas.read_file(sys.argv[3])
ndvi = (((s[3] - s[2]) / (s[3] + s[2])).rio.write_nodata(np.nan) for s in scenes)
means = [exactextract.exact_extract(n, zones, ["mean", "count"], output="pandas") for n in ndvi]
pandas.concat(means).to_csv(sys.argv[2])
"""
READ = """
import sys, pathlib, rasterio
for path in pathlib.Path(sys.argv[1]).iterdir():
    with rasterio.open(path, num_threads=sys.argv[2]) as scene:
        scene.read()
"""


def write_stack(data: Path, pattern: str, times: int, folder: Path) -> Path:
    """Write four bands of each date as a COG, and return a layer of fields that cover them."""
    folder.mkdir(exist_ok=True)
    for path in data.glob(pattern):
        with rasterio.open(path) as scene:
            values, place = np.tile(scene.read([1, 2, 3, 4]), (times, times)), scene.transform
            layout = {"crs": scene.crs, "transform": place, "dtype": values.dtype, "nodata": 0}
            packing = {"compress": "deflate", "predictor": "yes", "overviews": "none"}
            with rasterio.open(
                folder / path.name, "w", "COG", *values.T.shape, **layout, **packing
            ) as out:
                out.write(values)
                out.descriptions = scene.descriptions[:4]
    corners = FIELD * np.indices(np.array(values.T.shape[:2]) // FIELD).reshape(2, -1)
    fields = shapely.box(*place * tuple(corners + 0.7), *place * tuple(corners + FIELD - 0.6))
    layer = folder.with_suffix(".gpkg")
    write_layer(layer, shapely.to_wkb(fields), {}, layout["crs"], geometry_type="Polygon")
    return layer


def seasons(data: Path, work: Path) -> Iterator[Row]:
    """The peer masks at the scenes' own 10 m, as its users do."""
    python = python_with("ukis_csmask, exactextract, geopandas, rioxarray")
    for title, (pattern, times) in STACKS.items():
        zones = write_stack(data, pattern, times, folder := work / f"season{times}")
        reading = command(2, sys.executable, "-c", READ, folder, THREADS)
        for job, name, more, peer, script in (
            ("series", "t.csv", ("--zones", zones), "exactextract", MEANS),
            ("composite", "c.tif", (), "xarray", MEDIAN),
        ):
            ours = command(
                3, *CLOUDMASK, job, folder, "-o", work / name, *more, "--threads", THREADS
            )
            theirs = command(1, python, "-c", script, folder, work / name, zones)
            yield Row(f"`{job}`, {title}", ours, f"ukis-csmask and {peer}", theirs)
            yield Row("the same", ours, "only reading the pixels", reading)


def whole_tiles(data: Path, work: Path) -> Table:
    """One full SAFE under several dates: seconds and peak memory."""
    safe, folder = products.safe(data, work), work / "tiles"
    for day in range(1, DATES + 1):
        dated = folder / f"S2A_MSIL1C_202106{day:02}T100000_N0511.SAFE"
        if not dated.exists():
            shutil.copytree(safe, dated, copy_function=os.link)
    corners = np.indices((5, 5)).reshape(2, -1) * 400 + [[540_000], [4_950_000]]
    fields, farm = shapely.box(*corners, *corners + 380), work / "farm.gpkg"
    write_layer(farm, shapely.to_wkb(fields), {}, "EPSG:32631", geometry_type="Polygon")
    runs = {
        "`series`, a farm of 2 km": (
            *CLOUDMASK,
            "series",
            folder,
            "--zones",
            farm,
            "-o",
            work / "t.csv",
        ),
        "`composite`, six bands": (*CLOUDMASK, "composite", folder, "-o", work / "c.tif"),
        "decoding one of them in full": (sys.executable, "-c", DECODE, safe, THREADS),
    }
    found = ((title, command(1, *line)) for title, line in runs.items())
    rows: Table = [[title, run.seconds, round(run.megabytes)] for title, run in found]
    return [[f"{DATES} whole tiles", "seconds", "MB"], *rows]
