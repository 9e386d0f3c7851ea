"""Masks of pixels that are in memory: NumPy arrays, and xarray cubes with or without Dask."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.io import MemoryFile

from cloudmask_core.arrays import Array
from cloudmask_core.calling import job, running
from cloudmask_core.declaring import spell
from cloudmask_core.engine import across
from cloudmask_core.engine.across import Overview
from cloudmask_core.engine.masker import Masker, output_window
from cloudmask_core.errors import CloudmaskError, NoDataError
from cloudmask_core.io.cubes import Cube
from cloudmask_core.io.files import existing, named
from cloudmask_core.io.grid import Grid
from cloudmask_core.masks.codes import CLASS_NAMES
from cloudmask_core.options import AreaOptions, MaskArray, MaskXarray
from cloudmask_core.scene.estimate import HINT, from_series
from cloudmask_core.scene.neighbours import own_odds
from cloudmask_core.scene.scene import where_unproved
from cloudmask_core.sensors.bands import band_or_quality, split_names

REACH = 3  # dates on either side, that may tell the offset of one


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
    return pixels.mask("the array", values, AreaOptions(**options.values_for(AreaOptions))).codes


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
    dates, grid = cube.each_date(), whole.crop(window)
    odds = [0.0] * len(dates)
    if many and cube.is_series and options.offset == "auto":
        odds = [
            cube.later(partial(_odds_of_date, pixels, settings), label, *bands)
            for label, _, bands in dates
        ]
    days = {number: day for number, (_, day, _) in enumerate(dates)}
    check = options.across_dates and across.enough(days.values())
    work = partial(_mask_date, pixels, settings, many, check)
    masks = [
        cube.later(
            work, label, odds[max(n - REACH, 0) : n][::-1], odds[n + 1 : n + 1 + REACH], *bands
        )
        for n, (label, _, bands) in enumerate(dates)
    ]
    overviews = [cube.later(attrgetter("overview"), each) for each in masks] if check else []

    def finished(number: int) -> Any:
        near = across.nearby(days[number], days) if check else {}
        work = partial(_finished, grid, options.buffer, list(near.values()))
        return cube.later(work, masks[number], *(overviews[n] for n in near))

    codes = cube.joined(list(map(finished, days)), grid)
    codes.attrs |= {"nodata": 0, "flag_values": list(CLASS_NAMES)}
    codes.attrs["flag_meanings"] = " ".join(name.replace(" ", "_") for name in CLASS_NAMES.values())
    return codes.rename("mask")


@dataclass(frozen=True)
class _Mask:
    """One date's codes, and what the check across dates needs of it."""

    codes: Array
    overview: Overview | None
    classes: Mapping[int, str]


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

    def mask(
        self, label: str, planes: Sequence[Array] | Array, options: AreaOptions, check: bool = False
    ) -> _Mask:
        whole, window = output_window(self.grid, options)
        codes, overview, classes = np.zeros(whole.crop(window).shape, np.uint8), None, {}
        with self.lent(label, planes) as scene, suppress(NoDataError):
            masker = Masker.of(scene, options.but(pixel_size=self.grid.pixel_size))
            classes, wide = masker.classes, window
            if check:
                wide = masker.whole.cover(
                    masker.grid.bounds, None, across.margin(whole, options.buffer)
                )
                overview = Overview.under(masker.whole.crop(wide), masker.source.work)
                masker = masker.within(wide, options.progress, overview)
            codes = np.zeros(masker.grid.shape, np.uint8)
            for part, strip in masker.strips():
                codes[part.toslices()] = strip
            codes = codes[window.row_off - wide.row_off :, window.col_off - wide.col_off :]
        return _Mask(codes[: window.height, : window.width], overview, classes)


def _finished(
    grid: Grid, buffer: float, days: Sequence[int], mask: _Mask, *others: Overview | None
) -> Array:
    around = [(gap, other) for gap, other in zip(days, others, strict=True) if other]
    if not (mask.overview and around):
        return mask.codes
    return across.judged(mask.overview, around, mask.classes, buffer).over(mask.codes, grid)


def _odds_of_date(
    pixels: _Pixels, settings: Mapping[str, Any], label: str, *planes: Array
) -> float:
    with running(AreaOptions, **settings) as options, pixels.lent(label, planes) as scene:
        return own_odds(scene, options.but(pixel_size=pixels.grid.pixel_size))


def _mask_date(
    pixels: _Pixels,
    settings: Mapping[str, Any],
    many: bool,
    check: bool,
    label: str,
    before: Sequence[float],
    after: Sequence[float],
    *planes: Array,
) -> _Mask:
    """This is what a worker runs."""
    hint = partial(from_series, before, after)
    with running(AreaOptions, **settings) as options, HINT.set(hint):

        def attempt(offset: str | int) -> _Mask:
            return pixels.mask(label, planes, options.but(offset=offset), check)

        return where_unproved(attempt, options.offset) if many else attempt(options.offset)
