"""Classes, and other whole numbers in which 0 is nodata, on another grid."""

import numpy as np
from rasterio.enums import Resampling
from rasterio.warp import reproject

from cloudmask_core.arrays import Array
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.taps import nearest


def regridded(values: Array, source: Grid, target: Grid, how: str = "nearest") -> Array:
    """Return a plane, or several, on `target`. `how` is nearest, mode or max."""
    source = source.turned_towards(target)
    to, out = target.pixels_in(source), np.zeros((*values.shape[:-2], *target.shape), values.dtype)
    aligned = source.crs == target.crs and not (to.b or to.d)
    if aligned and (to.a, to.e) == (1, 1) and to.c % 1 == to.f % 1 == 0:
        top, left = int(to.f), int(to.c)
        part = values[..., max(top, 0) :, max(left, 0) :]
        place = out[..., max(-top, 0) :, max(-left, 0) :]
        rows, columns = np.minimum(part.shape[-2:], place.shape[-2:])
        place[..., :rows, :columns] = part[..., :rows, :columns]
    elif aligned and (how == "nearest" or (how == "mode" and to.a <= 1)):
        rows, columns = nearest(0, target.height, to.e, to.f), nearest(0, target.width, to.a, to.c)
        out[:] = values.take(rows, -2, mode="clip").take(columns, -1, mode="clip")
        out[..., (rows < 0) | (rows >= source.height), :] = 0
        out[..., (columns < 0) | (columns >= source.width)] = 0
    elif window := source.cover(target.bounds, target.crs, margin=1):
        # GDAL wants a CRS even where none is needed, and takes a bare identity for no transform.
        reproject(
            np.ascontiguousarray(values[..., *window.toslices()]),
            out,
            src_transform=source.crop(window).transform,
            src_crs=source.crs or "EPSG:3857",
            dst_transform=target.transform,
            dst_crs=target.crs or "EPSG:3857",
            resampling=Resampling[how],
            src_nodata=0 if values.ndim == 2 else None,
        )
    return out
