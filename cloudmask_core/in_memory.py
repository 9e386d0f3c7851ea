"""Masks of pixels that are in memory: NumPy arrays, and xarray cubes with or without Dask."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.io import MemoryFile

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job, running
from cloudmask_core.declaring import spell
from cloudmask_core.engine.masker import Masker, output_window
from cloudmask_core.errors import CloudmaskError, NoDataError
from cloudmask_core.io.cubes import REACH, Cube
from cloudmask_core.io.files import existing, named
from cloudmask_core.io.grid import Grid
from cloudmask_core.masks.codes import CLASS_NAMES
from cloudmask_core.options import AreaOptions, MaskArray, MaskXarray
from cloudmask_core.scene.estimate import HINT, from_series
from cloudmask_core.scene.scene import where_unproved
from cloudmask_core.scene.series import own_odds
from cloudmask_core.sensors.bands import band_or_quality, split_names

log = logging.getLogger(__name__)


@job(MaskArray)
def mask_array(options: MaskArray) -> Array:
    """Return the uint8 codes (rows, columns) that `predict` gives for the same pixels in a file."""
    values, names = np.asanyarray(options.values), split_names(options.bands)
    if values.ndim != 3 or len(values) != len(names):
        raise CloudmaskError(
            f"The array's shape is {values.shape}, but must be (bands, rows, columns) "
            f"with the {len(names)} bands that {spell('bands')} names."
        )
    size, shape = options.pixel_size, values.shape[1:]
    grid = Grid(None, Affine.identity(), shape[1], shape[0], (size, size))
    pixels = _Pixels(names, grid, {"nodata": options.nodata})
    return pixels.mask("the array", values, AreaOptions(**options.values_for(AreaOptions)))


@job(MaskXarray)
def mask_xarray(options: MaskXarray) -> Any:
    """Return a DataArray of uint8 codes, with the cube's dates, coordinates and CRS.

    The cube has a variable for each band, or a band dimension. One that Dask holds stays lazy, and
    each date is then one task, as its scale and offset are told from all its pixels.
    """
    cube = Cube(options.cube, split_names(options.bands or ()), band_or_quality, options.pixel_size)
    whole, window = output_window(cube.grid, options)
    settings = options.values_for(AreaOptions) | {"progress": None}
    settings["model"] = options.model and str(existing(options.model))
    if cube.lazy and cube.dates > 1:  # whose tasks run side by side
        settings["threads"] = options.threads or 1
    pixels, many = _Pixels(cube.names, cube.grid, cube.tags), cube.dates > 1
    look = partial(_odds_of_date, pixels, settings) if many and options.offset == "auto" else None
    codes = cube.map(partial(_mask_date, pixels, settings, many), whole.crop(window), look)
    codes.attrs |= {"nodata": 0, "flag_values": list(CLASS_NAMES)}
    codes.attrs["flag_meanings"] = " ".join(name.replace(" ", "_") for name in CLASS_NAMES.values())
    return codes.rename("mask")


class _Pixels(NamedTuple):
    """What is known of planes of values. They are lent to GDAL, and so take a file's own path."""

    names: Sequence[str]
    grid: Grid
    tags: Mapping[str, Any]

    @contextmanager
    def lent(self, label: str, planes: Sequence[Array] | Array) -> Iterator[str]:
        names, grid, tags = self
        kind = np.result_type(*planes)
        if kind.kind not in "uif":
            raise CloudmaskError(f"The values of {label} are of type {kind}, not numbers.")
        place = {
            "crs": grid.crs or CRS(),
            "transform": grid.transform,
            "nodata": tags.get("nodata"),
        }
        size = {"count": len(names), "height": grid.height, "width": grid.width}
        kind = np.promote_types(kind, np.float32) if kind.kind == "f" else kind
        with (
            MemoryFile(filename=label) as file,
            file.open("MEM", dtype=kind, **size, **place) as raster,
        ):
            for index, plane in enumerate(planes, 1):
                raster.write(np.ma.getdata(plane), index)
            if any(map(np.ma.is_masked, planes)):
                raster.write_mask(~np.any([np.ma.getmaskarray(plane) for plane in planes], axis=0))
            raster.descriptions = names
            raster.scales = [tags.get("scale", 1)] * len(names)
            raster.offsets = [tags.get("offset", 0)] * len(names)
            yield named("scene", raster)

    def mask(self, label: str, planes: Sequence[Array] | Array, options: AreaOptions) -> Array:
        window = output_window(self.grid, options)[1]
        codes = np.zeros((window.height, window.width), np.uint8)
        with self.lent(label, planes) as scene, suppress(NoDataError):
            for part, strip in Masker(scene, options.but(pixel_size=self.grid.pixel_size)).strips():
                codes[part.toslices()] = strip
        return codes


def _odds_of_date(
    pixels: _Pixels, settings: Mapping[str, Any], label: str, *planes: Array
) -> float:
    with running(AreaOptions, **settings) as options, pixels.lent(label, planes) as scene:
        return own_odds(scene, options.but(pixel_size=pixels.grid.pixel_size))


def _mask_date(
    pixels: _Pixels,
    settings: Mapping[str, Any],
    many: bool,
    label: str,
    around: Array,
    *planes: Array,
) -> Array:
    """This is what a worker runs."""
    hint = partial(from_series, around[0, REACH - 1 :: -1], around[0, REACH + 1 :])
    with running(AreaOptions, **settings) as options, HINT.set(hint):

        def attempt(offset: str | int) -> Array:
            return pixels.mask(label, planes, options.but(offset=offset))

        return where_unproved(attempt, options.offset) if many else attempt(options.offset)
