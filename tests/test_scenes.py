"""Reading scenes, seen through `features --features S`, whose planes are the reflectance."""

import json
import logging
import shutil

import numpy as np
import pytest
import rasterio
from rasters import SIX_BANDS, about, at, files_in, read, write, write_safe
from scipy import ndimage

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError

FOUR = SIX_BANDS[:4]


@pytest.fixture
def values(simulated):
    return simulated[0][:4, :96, :96].copy()


@pytest.fixture
def reflectance(tmp_path):
    def run(scene, **options):
        return read(jobs.features(scene, tmp_path / "out.tif", features="S", **options).output)

    return run


def same(actual, expected, tolerance=1e-6):
    np.testing.assert_allclose(actual, expected, atol=tolerance)


def at_ten_metres(values):
    return {band: (10, plane) for band, plane in zip(FOUR, values, strict=True)}


@pytest.mark.parametrize(("level", "offset"), [("1C", 0), ("1C", -1000), ("2A", 0), ("2A", -1000)])
@pytest.mark.parametrize("form", ["folder", "xml", "zip"])
def test_a_safe_gives_reflectance_in_every_form(tmp_path, values, reflectance, level, offset, form):
    safe = write_safe(tmp_path / "é 雲", at_ten_metres(values + np.uint16(-offset)), level, offset)
    archive = shutil.make_archive(tmp_path / "product", "zip", safe.parent, safe.name)
    given = {"folder": safe, "xml": safe / f"MTD_MSIL{level}.xml", "zip": archive}[form]
    same(reflectance(given), values / 1e4)
    tags = about(tmp_path / "out.tif")
    assert (tags["CLOUDMASK_LEVEL"], tags["CLOUDMASK_OFFSET"]) == (f"L{level}", str(offset))


def test_b8a_stands_in_for_b08_on_the_finest_grid_and_the_log_says_so(
    tmp_path, values, reflectance, caplog
):
    bands = at_ten_metres(values)
    bands["B8A"] = (20, bands.pop("B08")[1][::2, ::2])
    with caplog.at_level(logging.INFO):
        planes = reflectance(write_safe(tmp_path, bands, offset=0))
    same(planes[3], values[3, ::2, ::2].repeat(2, 0).repeat(2, 1) / 1e4)
    assert "B8A stands in for B08" in caplog.text


def test_nodata_is_left_out_of_the_means_of_a_coarser_grid(tmp_path, values, reflectance):
    values[:, :, :31] = 0
    planes = reflectance(write(tmp_path / "s.tif", values, FOUR, at(10)), resolution=30)
    assert np.isnan(planes[:, :, :10]).all()
    same(planes[:, :, 10], values[:, :, 31:33].reshape(4, 32, 6).mean(axis=2) / 1e4)
    same(planes[:, :, 11], values[:, :, 33:36].reshape(4, 32, 9).mean(axis=2) / 1e4)


def test_a_reduced_jpeg_2000_level_is_in_place_and_free_of_nodata(tmp_path, reflectance):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(768, 768)), 12)
    plane = (4000 + 700 * field / field.std()).astype(np.uint16)
    plane[:, :100] = 0
    safe = write_safe(tmp_path, at_ten_metres([plane] * 4), tile=256)
    with rasterio.open(next(safe.rglob("*.jp2"))) as dataset:
        assert dataset.overviews(1)
    cells = np.ma.masked_equal(plane, 0).reshape(128, 6, 128, 6).mean(axis=(1, 3))
    error = reflectance(safe, resolution=60)[0] - (cells.filled(np.nan) - 1000) / 1e4
    assert np.isnan(error).sum() == 128 * 16
    assert np.nanmean(abs(error)) < 0.001
    assert np.nanmax(abs(error[1:-1, :-1])) < 0.01


@pytest.mark.parametrize(
    "names",
    [
        FOUR,
        ("b2", "b3", "b4", "b8"),
        ("Blue", "green", "RED", "nir"),
        [f"T31_{b}_10m" for b in FOUR],
    ],
)
def test_bands_are_found_by_any_usual_name(tmp_path, values, reflectance, names):
    for name, plane in zip(names, values, strict=True):
        write(tmp_path / "folder" / f"{name}.tif", plane)
    same(reflectance(tmp_path / "folder"), values / 1e4)
    same(reflectance(write(tmp_path / "s.tif", values[::-1], names[::-1])), values / 1e4)


@pytest.mark.parametrize(
    ("dtype", "divisor", "nodata"),
    [("int16", 1, -9999), ("float32", 1e4, np.nan), ("float64", 1, -1), ("uint16", 1, 65535)],
)
def test_any_type_and_nodata_value_gives_the_same(
    tmp_path, values, reflectance, dtype, divisor, nodata
):
    stored, expected = (values / divisor).astype(dtype), values / 1e4
    stored[:, :5], expected[:, :5] = nodata, np.nan
    same(reflectance(write(tmp_path / "s.tif", stored, FOUR, nodata=nodata)), expected)


def test_band_order_and_pixel_size_are_asked_for_and_never_guessed(tmp_path, values, reflectance):
    scene = write(tmp_path / "s.tif", values[::-1], crs=None)
    with pytest.raises(CloudmaskError, match=r"4 unnamed bands.*--bands"):
        reflectance(scene)
    with pytest.raises(CloudmaskError, match="--pixel-size"):
        reflectance(scene, bands="B08,B04,B03,B02")
    same(reflectance(scene, bands="B08,B04,B03,B02", pixel_size=30), values / 1e4)


def test_an_offset_that_nothing_proves_stops_the_job(tmp_path, values, reflectance, unsure):
    scene = write(tmp_path / "s.tif", values + 1000, FOUR)
    with pytest.raises(CloudmaskError, match="--offset -1000"):
        reflectance(scene)
    same(reflectance(scene, offset=-1000), values / 1e4)


def test_the_cirrus_band_proves_the_offset(tmp_path, values, reflectance):
    stored = np.concatenate([values, values[:1] % 9 + 8]) + 1000
    same(reflectance(write(tmp_path / "s.tif", stored, (*FOUR, "B10"))), values / 1e4)


def test_an_offset_that_the_pixels_rule_out_is_refused(tmp_path, values, reflectance):
    with pytest.raises(CloudmaskError, match="use --offset 0"):
        reflectance(write(tmp_path / "s.tif", values // 4, FOUR), offset=-1000)


def test_a_stac_item_says_that_the_offset_is_gone(tmp_path, values, reflectance):
    for name, plane in zip(FOUR, values + 2000, strict=True):
        write(tmp_path / "item" / f"{name}.tif", plane)
    item = {"stac_version": "1.0.0", "properties": {"earthsearch:boa_offset_applied": True}}
    (tmp_path / "item/item.json").write_text(json.dumps(item))
    same(reflectance(tmp_path / "item"), values / 1e4 + 0.2)


def test_damaged_products_are_named_and_leave_nothing(tmp_path, values, reflectance):
    safe = write_safe(tmp_path, at_ten_metres(values + 1000))
    archive = tmp_path / shutil.make_archive(tmp_path / "product", "zip", tmp_path, safe.name)
    archive.write_bytes(archive.read_bytes()[:5000])
    (safe / "MTD_MSIL2A.xml").write_text('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    picture = write(tmp_path / "picture.tif", (values // 40).astype(np.uint8), FOUR)
    before = files_in(tmp_path)
    for scene, cause in (archive, "damaged zip"), (safe, "XML .* damaged"), (picture, "8-bit"):
        with pytest.raises(CloudmaskError, match=cause):
            reflectance(scene)
    assert files_in(tmp_path) == before


def test_dark_water_beside_cloud_is_data_and_is_decoded_once(tmp_path, monkeypatch):
    from cloudmask_core.scene import reader

    plane = np.where(np.indices((192, 192))[1] % 48 < 23, 3, 9000).astype(np.uint16)
    safe = write_safe(tmp_path, dict.fromkeys(SIX_BANDS[:4], (10, plane)), offset=0, tile=64)
    monkeypatch.delattr(reader._Group, "_redo")
    assert jobs.predict(safe, tmp_path / "mask.tif").nodata_percent == 0
