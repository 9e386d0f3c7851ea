"""xarray's cubes: their bands, grid and dates, and planes made for each date."""

import datetime
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid

AXES = (("y", "x"), ("latitude", "longitude"), ("lat", "lon"))
BAND_DIMENSIONS = ("band", "bands", "variable")
TAGS = {"nodata": ("nodata", "_FillValue"), "scale": ("scale_factor",), "offset": ("add_offset",)}


class Cube:
    """A Dataset with a variable for each band, or a DataArray with a band dimension.

    `given` names its bands in order; otherwise those that `is_band` knows by their own are taken.
    """

    def __init__(
        self, cube: Any, given: Sequence[str], is_band: Callable[[str], Any], size: float | None
    ) -> None:
        import xarray  # noqa: PLC0415 - of the xarray extra

        if not isinstance(cube, xarray.Dataset | xarray.DataArray):
            raise CloudmaskError(
                f"A cube is an xarray Dataset or DataArray, not a {type(cube).__name__}."
            )
        if not (axes := next((pair for pair in AXES if set(pair) <= set(cube.dims)), None)):
            raise CloudmaskError(
                f"The cube needs the dimensions y and x; it has {tuple(cube.dims)}."
            )
        self._axes, bands = axes, _bands(cube, axes)
        if given and len(given) != len(bands):
            raise CloudmaskError(
                f"The cube has {len(bands)} bands, but {spell('bands')} names {len(given)}."
            )
        chosen = [(n, b) for n, b in zip(given or bands, bands.values(), strict=True) if is_band(n)]
        if not chosen:
            raise CloudmaskError(
                f"The cube's bands are {', '.join(bands)}: name them in order with "
                f"{spell('bands')}."
            )
        self.names = [name for name, _ in chosen]
        widest = max((band for _, band in chosen), key=lambda band: band.dtype.itemsize)  # not SCL
        attributes = cube.attrs | widest.attrs
        self.tags = {
            k: attributes[n]
            for k, names in TAGS.items()
            for n in names[::-1]
            if attributes.get(n) is not None
        }
        self._crs = _crs_of(cube, attributes, axes)

        # The model expects north up, as a file has it.
        steps = [_step(cube, axis) if axis in cube.coords else None for axis in axes]
        backwards = (steps[0] or -1) > 0, (steps[1] or 1) < 0
        self._flips = {a: slice(None, None, -1) for a, b in zip(axes, backwards, strict=True) if b}
        turned = (band.isel(self._flips).transpose(..., *axes) for _, band in chosen)
        self._bands = xarray.broadcast(*turned)
        self._first = first = self._bands[0]
        self.lazy, self.dates = first.chunks is not None, math.prod(first.shape[:-2])
        self.is_series = first.ndim == 3
        self.grid = self._grid(steps, size)

    def _grid(self, steps: Sequence[float | None], size: float | None) -> Grid:
        (height, width), (down, across) = self._first.shape[-2:], steps
        if not (down and across):
            if not size:
                raise CloudmaskError(
                    f"The cube's coordinates give no pixel size: give {spell('pixel_size')}."
                )
            return Grid(None, Affine.identity(), width, height, (size, size))
        down, across = -abs(down), abs(across)
        north, west = (float(self._first[axis][0]) for axis in self._axes)
        transform = Affine(across, 0, west - across / 2, 0, down, north - down / 2)
        # With no CRS, steps this small are degrees, and others metres.
        crs = self._crs or (CRS.from_epsg(4326) if across < 0.1 and not size else None)
        return Grid.measured(crs, transform, width, height, size or math.sqrt(-down * across))

    def each_date(self) -> list[tuple[str, datetime.date | None, list[Any]]]:
        """Return each date's label, its day, and its bands; under Dask, those are delayed."""
        outer, planes = self._first.dims[:-2], [band.data for band in self._bands]
        if self.lazy:
            import dask.array as da  # noqa: PLC0415 - which the cube has loaded

            sizes = (*[1] * len(outer), -1, -1)
            planes = [da.asarray(each).rechunk(sizes).to_delayed()[..., 0, 0] for each in planes]
        found = []
        for place in np.ndindex(self._first.shape[:-2]):
            at = [str(self._first[d].values[n])[:10] for d, n in zip(outer, place, strict=True)]
            day = None
            with suppress(ValueError):
                day = datetime.date.fromisoformat("".join(at))
            bands = [each[place] for each in planes]
            bands = [each[(0,) * len(outer)] if self.lazy else each for each in bands]
            found.append((" at ".join(["the cube", *at]), day, bands))
        return found

    def later(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function: at once, or under Dask when its result is needed."""
        if not self.lazy:
            return work(*arguments)
        import dask  # noqa: PLC0415

        return dask.delayed(work)(*arguments)

    def joined(self, dates: Sequence[Any], grid: Grid) -> Any:
        """Return a DataArray from a plane of bytes on `grid` for each date, perhaps delayed."""
        import xarray  # noqa: PLC0415

        first, (y, x) = self._first, self._axes
        if self.lazy:
            import dask.array as da  # noqa: PLC0415

            data = da.stack([da.from_delayed(each, grid.shape, np.uint8) for each in dates])
        else:
            data = np.stack(dates)
        data = data.reshape((*first.shape[:-2], *grid.shape))
        data = data.rechunk(first.chunks) if self.lazy and grid == self.grid else data
        same = grid == self.grid
        coords = {k: c for k, c in first.coords.items() if same or not {y, x} & set(c.dims)}
        if not same and not grid.transform.is_identity:
            to = grid.transform
            coords[y] = (y, to.f + to.e * (np.arange(grid.height) + 0.5), first[y].attrs)
            coords[x] = (x, to.c + to.a * (np.arange(grid.width) + 0.5), first[x].attrs)
        result = xarray.DataArray(data, coords, first.dims).isel(self._flips)
        for coordinate in result.coords.values() if not same else ():
            coordinate.attrs = {k: v for k, v in coordinate.attrs.items() if k not in STALE}
        result.attrs = {k: first.attrs[k] for k in ("crs", "grid_mapping") if k in first.attrs}
        result.encoding = {k: v for k, v in first.encoding.items() if k == "grid_mapping"}
        return result


STALE = ("GeoTransform", "resolution")  # attributes that hold only for the cube's own grid


def _bands(cube: Any, axes: tuple[str, str]) -> dict[str, Any]:
    """Return each band by its own name."""
    if hasattr(cube, "data_vars"):
        bands = {str(k): v for k, v in cube.data_vars.items() if set(axes) <= set(v.dims)}
        only = next(iter(bands.values())) if len(bands) == 1 else None
        if only is None or set(only.dims).isdisjoint(BAND_DIMENSIONS):
            return bands
        cube = only
    if not (dimension := next((d for d in BAND_DIMENSIONS if d in cube.dims), None)):
        raise CloudmaskError(f"The cube needs a dimension named band; it has {cube.dims}.")
    described = cube.attrs.get("long_name")  # where rioxarray puts a file's descriptions
    names = cube[dimension].values.tolist()
    if isinstance(described, tuple | list) and all(isinstance(name, int) for name in names):
        names = [described[number - 1] or number for number in names]
    return {str(name): cube.isel({dimension: n}, drop=True) for n, name in enumerate(names)}


def _step(cube: Any, axis: str) -> float | None:
    places = cube[axis].values.astype(float)
    if len(places) < 2:
        return None
    step = (places[-1] - places[0]) / (len(places) - 1)
    if np.abs(places - places[0] - step * np.arange(len(places))).max() > abs(step) / 4:
        raise CloudmaskError(
            f"The cube's {axis} is not evenly spaced, as the pixels of a scene are."
        )
    return float(f"{step:.9g}")


def _crs_of(cube: Any, attributes: dict[str, Any], axes: tuple[str, str]) -> CRS | None:
    """odc-stac and rioxarray keep it on a variable of its own, and stackstac in an attribute."""
    variables = cube.variables if hasattr(cube, "data_vars") else cube.coords
    texts = [v.attrs.get("crs_wkt") or v.attrs.get("spatial_ref") for v in variables.values()]
    text = next(filter(None, [*texts, attributes.get("crs")]), axes != AXES[0] and "EPSG:4326")
    return CRS.from_user_input(text) if text else None
