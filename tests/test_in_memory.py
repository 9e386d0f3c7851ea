"""Arrays and cubes give exactly the codes of the same pixels in a file."""

import datetime
import os
from pathlib import Path

import dask
import numpy as np
import pystac
import pytest
import rasterio
import rioxarray
import xarray as xr
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds, transform_geom
from rasters import SIX_BANDS, at, read, write

from cloudmask_core import jobs, mask_array, mask_xarray
from cloudmask_core.errors import CloudmaskError

NAMES = ("blue", "green", "red", "nir", "swir16", "swir22")


@pytest.fixture
def from_file(tmp_path):
    def run(values, size=10, **options):
        scene = write(tmp_path / "s.tif", values, SIX_BANDS[: len(values)], at(size))
        return read(jobs.predict(scene, tmp_path / "m.tif", **options).output)

    return run


@pytest.fixture(scope="module")
def dates(simulated):
    values = np.stack([np.roll(simulated[0], 70 * n, 2)[:, :200] for n in range(3)])
    values[1, :, :40] = 0
    return values


def cube_of(dates, size=10):
    y, x = (np.arange(side) + 0.5 for side in dates.shape[2:])
    coords = {"y": at(size).f - size * y, "x": at(size).c + size * x, "band": list(NAMES)}
    coords["time"] = np.datetime64("2024-05-01", "ns") + np.arange(len(dates)) * np.timedelta64(
        5, "D"
    )
    return xr.DataArray(dates, coords, ("time", "band", "y", "x")).rio.write_crs("EPSG:32631")


@pytest.mark.parametrize(
    "options", [{}, {"sensitivity": 80, "buffer": 40, "min_area": 900}, {"resolution": 60}]
)
@pytest.mark.parametrize("size", [10, 30])
def test_an_array(dates, from_file, options, size):
    codes = mask_array(dates[1], bands=SIX_BANDS, pixel_size=size, **options)
    assert codes.dtype == np.uint8
    assert np.array_equal(codes, from_file(dates[1], size, **options))


def test_floats_masks_fill_and_the_offset_in_an_array(dates, from_file, unsure):
    values, expected = dates[1], from_file(dates[1])
    for given, options in (
        (np.ma.masked_array(values + (values == 0) * 20_000, values == 0), {}),
        (np.where(values, values, np.nan), {}),
        (np.where(values, values, 20_000), {"nodata": 20_000}),
        (np.where(values, values + 1000, 0), {"offset": -1000}),
    ):
        assert (
            np.mean(mask_array(given, bands=NAMES, pixel_size=10, **options) == expected) > 0.9999
        )
    assert not mask_array(0 * values, bands=NAMES, pixel_size=10).any()
    with pytest.raises(CloudmaskError, match="values of the array"):
        mask_array(values + 1000 * (values > 0), bands=NAMES, pixel_size=10)
    with pytest.raises(CloudmaskError, match=r"must be \(bands, rows, columns\)"):
        mask_array(values.T, bands=NAMES, pixel_size=10)


@pytest.mark.parametrize("chunks", [None, {"time": 1}, {"time": 2, "band": 1, "y": 37, "x": 101}])
@pytest.mark.parametrize("form", ["bands", "variables", "turned"])
def test_a_cube_whatever_its_chunks(dates, from_file, chunks, form):
    cube = cube_of(dates).chunk(chunks) if chunks else cube_of(dates)
    if form == "variables":
        cube = cube.to_dataset("band").assign(aot=cube.isel(band=0, drop=True) % 12)
    elif form == "turned":
        cube = cube.isel(y=slice(None, None, -1)).transpose("x", "y", "band", "time")
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it computed")):
        codes = mask_xarray(cube, buffer=20)
    assert (codes.dims, codes.dtype, codes.chunks is None) == (("time", "y", "x"), "u1", not chunks)
    assert all(codes[name].equals(cube[name]) for name in ("time", "y", "x"))
    assert codes.rio.crs == "EPSG:32631"
    expected = [from_file(values, buffer=20) for values in dates]
    assert np.array_equal(codes.sortby("y", ascending=False), expected)


def test_a_cubes_dates_keep_their_own_offsets_and_may_be_empty(dates, from_file, unsure):
    mixed = np.stack([dates[0], dates[0] + 1000, 0 * dates[0]])
    with pytest.raises(CloudmaskError, match="cube at 2024-05-01 carry"):
        mask_xarray(cube_of(mixed[1:]))
    expected = from_file(dates[0])
    assert np.array_equal(
        mask_xarray(cube_of(mixed), offset=-1000), [expected, expected, 0 * expected]
    )


def test_another_resolution_and_an_extent_give_the_files_grid(dates, from_file, tmp_path):
    (west, north), (east, south) = at(10) * (30, 60), at(10) * (150, 180)
    options = {"resolution": 30, "extent": (west, east, south, north)}
    codes = mask_xarray(cube_of(dates).isel(time=0).chunk(), **options)
    assert np.array_equal(codes, from_file(dates[0], **options))
    assert codes.rio.transform() == at(30, 300, 600)


def test_a_file_that_rioxarray_has_opened(scene, tmp_path):
    expected = read(jobs.predict(scene, tmp_path / "m.tif").output)
    assert np.array_equal(mask_xarray(rioxarray.open_rasterio(scene, chunks=100)), expected)


def test_a_cube_on_a_cluster(dates, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), os.pathsep)
    settings = {"host": "127.0.0.1", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster, Client(cluster):
        there = mask_xarray(cube_of(dates).chunk({"x": 100})).compute()
    assert there.equals(mask_xarray(cube_of(dates)))


def items_of(folders):
    for day, folder in enumerate(folders, 1):
        with rasterio.open(folder / "B02.tif") as file:
            place = {"proj:epsg": file.crs.to_epsg(), "proj:shape": file.shape}
            place["proj:transform"] = list(file.transform)[:6]
            outline = transform_geom(file.crs, "EPSG:4326", _polygon(*file.bounds))
            bounds = transform_bounds(file.crs, "EPSG:4326", *file.bounds)
        item = pystac.Item(str(day), outline, bounds, datetime.datetime(2024, 5, day), place)
        item.stac_extensions = ["https://stac-extensions.github.io/projection/v1.1.0/schema.json"]
        for band, name in zip(SIX_BANDS, NAMES[:4], strict=False):
            fields = {"raster:bands": [{"nodata": 0, "data_type": "uint16"}]}
            href = str(folder / f"{band}.tif")
            item.add_asset(name, pystac.Asset(href, None, None, "image/tiff", ["data"], fields))
        yield item


def _polygon(west, south, east, north):
    ring = (west, south), (east, south), (east, north), (west, north), (west, south)
    return {"type": "Polygon", "coordinates": [ring]}


def check_loaders(folders, tmp_path):
    import odc.stac
    import stackstac

    expected = [read(jobs.predict(folder, tmp_path / "m.tif").output) for folder in folders]
    items = list(items_of(folders))
    loaded = odc.stac.load(
        items, chunks={"x": 100, "y": 90}, geobox=odc.stac.parse_item(items[0]).geoboxes()[0]
    )
    assert np.array_equal(codes := mask_xarray(loaded), expected)
    assert codes.odc.geobox == loaded.odc.geobox
    stacked = stackstac.stack([item.to_dict() for item in items], chunksize=128, snap_bounds=False)
    assert np.array_equal(mask_xarray(stacked), expected)


def test_cubes_from_odc_stac_and_stackstac(dates, tmp_path):
    for day, values in enumerate(dates):
        for band, plane in zip(SIX_BANDS[:4], values, strict=False):
            write(tmp_path / f"{day}/{band}.tif", plane, transform=at(10))
    check_loaders([tmp_path / str(day) for day in range(len(dates))], tmp_path)


def test_a_real_cube(data, tmp_path):
    """Three dates of Swiss farmland."""
    folders = []
    for path in sorted(data.glob("varied/mscomposer/*.tif"))[:3]:
        folders.append(tmp_path / path.stem)
        with rasterio.open(path) as file:
            for band in SIX_BANDS[:4]:
                values = file.read(file.descriptions.index(band) + 1)
                write(folders[-1] / f"{band}.tif", values, None, file.transform, file.crs)
    check_loaders(folders, tmp_path)


def test_jobs_take_any_open_raster(simulated, scene, labels, tmp_path):
    expected = read(jobs.predict(scene, tmp_path / "m.tif").output)
    with rasterio.open(scene) as file, WarpedVRT(file) as warped, rasterio.open(labels) as truth:
        with MemoryFile() as memory, memory.open(**file.profile) as unsaved:
            unsaved.write(simulated[0])
            for dataset in warped, unsaved:
                mask = jobs.predict(dataset, tmp_path / "o.tif", bands=SIX_BANDS).output
                assert np.array_equal(read(mask), expected)
            assert jobs.apply(unsaved, tmp_path / "a.tif", mask=truth).masked_percent > 0
        assert jobs.compare(truth, [truth], tmp_path / "r.html").scored_percent == 100
        assert jobs.predict_folder([file], tmp_path / "out").masked == 1
        with pytest.raises(CloudmaskError, match="also an input"):
            jobs.predict(warped, scene, bands=SIX_BANDS)
