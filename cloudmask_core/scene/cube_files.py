"""NetCDF and Zarr cubes, which GDAL reads. Each step of their time axis is a scene."""

import datetime
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.cubes import AXES, BAND_DIMENSIONS
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.job_cache import cached_for_job
from cloudmask_core.io.raster import Raster, subdatasets
from cloudmask_core.scene.band_files import assembled
from cloudmask_core.sensors.bands import band_or_quality, check_count
from cloudmask_core.sensors.identity import SCENE_TAGS, SENSOR_TAGS, date_in
from cloudmask_core.sensors.product import BandFile, Product

SUFFIXES = (".nc", ".nc4", ".zarr")
ZARR_METADATA = ("zarr.json", ".zgroup", ".zattrs", ".zarray")

type Layers = dict[str, BandFile]  # by the cube's own name for each


def is_zarr(folder: Path) -> bool:
    """Whether a folder is a Zarr store."""
    return folder.suffix == ".zarr" or any(os.path.isfile(folder / name) for name in ZARR_METADATA)


@cached_for_job
def steps(path: Path) -> dict[str, Layers]:
    """Return the layers of each step, under its date or else its number."""
    if (path / "measurements").is_dir():
        raise CloudmaskError(
            f"{path.name} is one of ESA's EOPF Zarr products, which Cloudmask does not read: give "
            "its SAFE, or open it with xarray and use mask_xarray."
        )
    found: dict[tuple[str, ...], Layers] = {}
    dates: dict[tuple[str, ...], datetime.date | None] = {}
    for name in subdatasets(path) or [str(path)]:
        with Raster(name) as raster:
            _check_axes(path, raster)
            for index, own, step, date in _layers(raster):
                found.setdefault(step, {})[own] = BandFile(name, index)
                dates[step] = date
    # A layer with no time axis, such as a height, belongs to no step.
    found = {step: layers for step, layers in found.items() if step or len(found) == 1}
    seen, labelled = Counter[str](), {}
    for number, (step, layers) in enumerate(found.items(), 1):
        seen[label := str(dates[step] or number)] += 1
        labelled[label + f"_{seen[label]}" * (seen[label] > 1)] = layers
    return labelled


def _check_axes(path: Path, raster: Raster) -> None:
    """GDAL takes a NetCDF variable's last two dimensions for y and x, whatever they are."""
    if raster.driver != "netCDF" or min(raster.shape) == 1:
        return
    extra = raster.tags().get("NETCDF_DIM_EXTRA", "").strip("{}").split(",")
    turned = any(axis in extra for pair in AXES for axis in pair)
    for _, across in AXES if not raster.transform.is_identity else ():
        with suppress(CloudmaskError), Raster(f'NETCDF:"{path}":{across}') as places:
            first = places.read([1], Grid.of(places, 1).whole).flat[0]
            turned |= not raster.bounds.left <= first <= raster.bounds.right
    if turned:
        raise CloudmaskError(
            f"The last two dimensions of {path.name} are not y and x: transpose it and save it "
            "again, or open it with xarray and use mask_xarray."
        )


@cached_for_job
def _stamp(store: Path) -> str:
    """Return what changes when a chunk of a Zarr store does."""
    stats = [file.stat() for file in store.rglob("*") if file.is_file()]
    return str([len(stats), sum(s.st_size for s in stats), sum(s.st_mtime_ns for s in stats)])


def _layers(raster: Raster) -> Iterator[tuple[int, str, tuple[str, ...], datetime.date | None]]:
    """Yield each band's index, name, place along the other axes, and date."""
    whole, counted = raster.tags(), Counter[tuple[str, ...]]()
    repeats = Counter[tuple[str, tuple[str, ...]]]()
    variable = re.split("[:/]", raster.path)[-1]
    listed = (whole.get(f"NETCDF_DIM_{axis}_VALUES", "") for axis in BAND_DIMENSIONS)
    names = "".join(listed).strip("{}").split(",")
    for index in raster.indexes:
        tags = raster.tags(index)
        keys = (re.fullmatch("NETCDF_DIM_(.+)|DIM_(.+)_INDEX", key) for key in tags)
        axes = {
            k[1] or k[2]: tags[k[0]] if k[1] else tags.get(f"DIM_{k[2]}_VALUE", "")
            for k in keys
            if k
        }
        along = [axes.pop(axis) for axis in BAND_DIMENSIONS if axis in axes]
        step, own = tuple(axes.values()), tags.get("NETCDF_VARNAME", variable)
        if along:  # which goes by its place where GDAL gives no name
            place = tags.get("DIM_band_INDEX") or str(counted[step])
            own = along[0] or names[counted[step] % len(names)] or place
        counted[step] += 1
        repeats[own, step] += 1  # two tiles of one pass may have the same time
        units = (whole.get(f"{axis}#units") or tags.get(f"DIM_{axis}_UNIT", "") for axis in axes)
        yield (
            index,
            own,
            step and (*step, str(repeats[own, step])),
            next(filter(None, map(_date, step, units, strict=True)), None),
        )


def _date(value: str, units: str) -> datetime.date | None:
    """Read a time of the CF conventions, such as 10 in "days since 2021-06-01"."""
    with suppress(ValueError, TypeError, OverflowError):
        unit, origin = units.replace(" UTC", "").split(" since ")
        amount, unit = (
            (float(value) / 1e3, "microseconds") if "nano" in unit else (float(value), unit)
        )
        start = datetime.datetime.fromisoformat(re.sub(r"(?<=-)(\d)\b", r"0\1", origin))
        return (start + datetime.timedelta(**{unit.rstrip("s") + "s": amount})).date()
    return None


def read_step(
    path: Path, label: str, layers: Mapping[str, BandFile], names: Sequence[str] | None
) -> Product:
    """Return one step as a scene. `names` are the user's for its layers, in order."""
    if names:
        check_count(path.name, len(layers), names)
    told = names or [band_or_quality(name) or "" for name in layers]
    bands = {band: file for band, file in zip(told, layers.values(), strict=True) if band}
    if len(bands) < 2 or len(bands) < len(list(filter(None, told))):
        raise CloudmaskError(
            f"{path.name} holds {', '.join(layers)}, which do not name a scene's bands once each: "
            f"name them in that order with {spell('bands')}."
        )
    with Raster(next(iter(bands.values())).path) as raster:
        tags = {key.rpartition("#")[2].upper(): text for key, text in raster.tags().items()}
    context = " ".join(
        [path.name, *layers, *(tags.get(key, "") for key in (*SENSOR_TAGS, *SCENE_TAGS))]
    )
    product = assembled(
        f"{path.name} {label}" if date_in(label) else path.name, bands, context, None, [path]
    )
    spellings = (
        {} if names else {band: name for band, name in zip(told, layers, strict=True) if band}
    )
    return replace(
        product,
        date=date_in(label) or product.date,
        spellings=spellings,
        context=context,
        stamp=_stamp(path),
    )
