"""One scene, saved in a random one of the ways that leave its reflectance as it is."""

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.enums import ColorInterp
from rasterio.warp import transform
from rasters import SIX_BANDS, at, write

FOUR = SIX_BANDS[:4]
FILLS = {"u2": [0, 65535], "i4": [0, -9999, -32768], "f4": [0, np.nan, -9999, -3.4e38]}
EXTRAS = {"MSK_SNWPRB": 12, "MSK_CLASSI_CIRRUS": 2, "QA60": 2, "AOT": 300, "B10": 1, "B11": 1}
LAYOUTS = [{}, {"tiled": True}, {"interleave": "band", "compress": "lzw"}]


def pick(rng, things):
    return list(things)[rng.integers(len(things))]


def rewritten(folder, values, hole, rng):
    """Return the scene, the options that state its radiometry, and what was done to it."""
    kind, offset = pick(rng, FILLS), pick(rng, [0, 0, 1000])
    scale = pick(rng, [1e4, 1e4, 1, 100] if kind == "f4" else [1e4, 1e4, 1e4, 20_000])
    fill, marked = pick(rng, FILLS[kind]), pick(rng, ["tag", "nothing", "alpha", "mask"])
    done = dict(kind=kind, offset=offset, scale=scale, fill=fill, marked=marked)  # noqa: C408
    done |= {name: bool(rng.random() < 0.35) for name in ("tags", "files", "pyramids", "vrt")}
    done["tags"] |= scale == 20_000  # which nothing else could tell
    done |= {"extra": pick(rng, [None, *EXTRAS]), "layout": pick(rng, LAYOUTS)}
    done["crs"] = pick(rng, ["EPSG:32631", "EPSG:4326", "EPSG:3395", "EPSG:2263"])

    stored = ((values + np.float64(offset)) * scale / 1e4).astype(kind)
    if marked in ("tag", "nothing"):
        stored[:, hole] = fill
    bands = dict(zip(FOUR, stored, strict=True))
    if done["extra"]:
        bands[done["extra"]] = rng.integers(EXTRAS[done["extra"]], size=hole.shape).astype(kind)
    names = [str(name) for name in rng.permutation(list(bands))]
    groups = {f"{name}.tif": [name] for name in names} if done["files"] else {"scene.tif": names}
    for file, group in groups.items():
        _save(folder / file, {name: bands[name] for name in group}, hole, done)
    scene = folder if done["files"] else folder / "scene.tif"
    if done["vrt"] and not done["files"]:
        rasterio.shutil.copy(scene, scene := folder / "scene.vrt", driver="VRT")
    return scene, {"offset": -offset, "scale": scale}, done


def _save(path, bands, hole, done):
    planes, names = list(bands.values()), list(bands)
    if done["marked"] == "alpha":
        planes, names = [*planes, (255 * ~hole).astype(done["kind"])], [*names, ""]
    nodata = done["fill"] if done["marked"] == "tag" else None
    write(
        path,
        planes,
        names,
        _grid(done["crs"], hole.shape),
        done["crs"],
        nodata=nodata,
        **done["layout"],
    )
    with rasterio.Env(TIFF_USE_OVR=done["files"]), rasterio.open(path, "r+") as dataset:
        if done["marked"] == "alpha":
            dataset.colorinterp = [*dataset.colorinterp[:-1], ColorInterp.alpha]
        if done["marked"] == "mask":
            dataset.write_mask(~hole)
        if done["tags"]:
            dataset.scales = [1 / done["scale"]] * dataset.count
            dataset.offsets = [-done["offset"] / 1e4] * dataset.count
        if done["pyramids"]:
            dataset.build_overviews([2, 4])


def _grid(crs, shape):
    """Pixels of 30 m on the ground."""
    if crs == "EPSG:4326":
        return Affine(60 / 111_320, 0, 10, 0, -30 / 111_320, 60)
    if crs == "EPSG:3395":
        (x,), (y,) = transform("EPSG:4326", crs, [10], [60])
        return Affine(60, 0, x, 0, -60, y + 30 * shape[0])
    return at(30 / 0.3048 if crs == "EPSG:2263" else 30)
