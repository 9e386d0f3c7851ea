import numpy as np
import pytest
import rasterio
from rasters import SIX_BANDS, about, at, files_in, read, write, write_mask, write_safe

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError


@pytest.mark.parametrize(
    ("dtype", "given", "nodata"),
    [("uint16", None, 0), ("int16", -9999, -9999), ("float32", None, np.nan)],
)
def test_a_raster_keeps_all_but_its_contaminated_pixels(
    simulated, labels, tmp_path, dtype, given, nodata
):
    values = (simulated[0] + 1000).astype(dtype)
    scene = write(tmp_path / "s.tif", values, SIX_BANDS, nodata=given)
    with rasterio.open(scene, "r+") as dataset:
        dataset.scales, dataset.offsets = [1e-4] * 6, [-0.1] * 6
    result = jobs.apply(scene, tmp_path / "o.tif", mask=labels, legend="cloudmask")
    np.testing.assert_array_equal(read(result.output), np.where(simulated[1] <= 4, nodata, values))
    before, after = about(scene), about(result.output)
    for key in "names", "dtype", "scales", "offsets", "transform", "crs":
        assert after[key] == before[key]
    np.testing.assert_equal(after["nodata"], nodata)
    assert result.masked_percent == pytest.approx(100 * np.mean(simulated[1] <= 4), abs=1e-3)


def test_a_product_is_joined_and_masked_by_its_own_scl(tmp_path):
    blue, swir = np.arange(1100, 1108, dtype=np.uint16).reshape(2, 4), np.uint16([[1500, 1600]])
    safe = write_safe(
        tmp_path, {"B02": (10, blue), "B11": (20, swir), "SCL": (20, np.uint8([[4, 9]]))}
    )
    output = jobs.apply(safe, tmp_path / "o.tif", mask=safe).output
    assert read(output).tolist() == [
        [[1100, 1101, 0, 0], [1104, 1105, 0, 0]],
        [[1500, 1500, 0, 0]] * 2,
    ]
    kept = {"names": ("B02", "B11"), "scales": (1e-4, 1e-4), "offsets": (-0.1, -0.1)}
    assert kept.items() <= about(output).items()


def test_what_the_mask_does_not_cover_is_not_passed_as_clear(scene, tmp_path):
    half = write_mask(tmp_path / "m.tif", np.zeros((64, 128)), transform=at(60))
    result = jobs.apply(scene, tmp_path / "o.tif", mask=half, legend="binary")
    assert (result.masked_percent, result.uncovered_percent) == (0, 50)
    assert read(result.output)[:, :128].all()
    assert not read(result.output)[:, 128:].any()


@pytest.mark.parametrize(
    ("value", "right", "cause"), [(0, 90_000, "does not overlap"), (255, 0, "share no valid pixel")]
)
def test_a_mask_of_another_place_is_an_error(scene, tmp_path, value, right, cause):
    mask = write_mask(tmp_path / "m.tif", [[value]], transform=at(30, right))
    with pytest.raises(CloudmaskError, match=cause):
        jobs.apply(scene, tmp_path / "o.tif", mask=mask, legend="binary")
    assert files_in(tmp_path) == {"m.tif"}


def tagged(path, scale, offset):
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [scale] * dataset.count, [offset] * dataset.count
    return path


def test_a_stale_offset_is_not_copied(simulated, labels, tmp_path):
    scene = tagged(write(tmp_path / "s.tif", simulated[0], SIX_BANDS), 1e-4, -0.1)
    assert about(jobs.apply(scene, tmp_path / "o.tif", mask=labels).output)["offsets"] == (0,) * 6


def test_copernicus_browsers_floats_keep_a_scale_of_one(simulated, labels, tmp_path):
    for band, plane in zip(SIX_BANDS, simulated[0] / np.float32(1e4), strict=True):
        write(tmp_path / f"b/2024_Sentinel-2_L2A_{band}_(Raw).tiff", plane)
    output = jobs.apply(tmp_path / "b", tmp_path / "o.tif", mask=labels).output
    assert about(output)["scales"] == (1,) * 6


@pytest.mark.parametrize("offset", [0, -1000])
def test_the_copy_keeps_a_proof_that_was_masked_away(simulated, tmp_path, offset):
    cirrus = simulated[0][:1] % 9 + 8
    values = np.concatenate([simulated[0], cirrus]) + np.uint16(-offset)
    scene = write(
        tmp_path / "s.tif",
        values if offset else values[:6],
        [*SIX_BANDS, "B10"][: 6 - offset // 1000],
    )
    dark = write_mask(tmp_path / "m.tif", simulated[0].min(axis=0) < 1100)
    copy = jobs.apply(scene, tmp_path / "o.tif", mask=dark, legend="binary").output
    assert about(jobs.predict(copy, tmp_path / "p.tif").output)["CLOUDMASK_OFFSET"] == str(offset)


def test_a_copy_of_a_theia_product_keeps_its_valid_zeros(simulated, tmp_path):
    values = simulated[0][:4].astype("i2")
    values[:, :64], values[:, -64:] = 0, -10_000
    for band, plane in zip(("B2", "B3", "B4", "B8"), values, strict=True):
        write(tmp_path / f"t/SENTINEL2A_FRE_{band}.tif", plane)
    clear = write_mask(tmp_path / "m.tif", np.zeros((256, 256)))
    copy = jobs.apply(tmp_path / "t", tmp_path / "o.tif", mask=clear, legend="binary").output
    masks = [read(jobs.predict(s, tmp_path / "p.tif").output) for s in (tmp_path / "t", copy)]
    assert np.array_equal(*masks)
    assert np.mean(masks[0] == 0) == 0.25


def test_untagged_fill_becomes_nodata_and_is_not_counted(simulated, tmp_path):
    values = simulated[0].astype("i2")
    values[:, :128] = -9999
    cloud = write_mask(tmp_path / "m.tif", np.indices((256, 256))[0] >= 192)
    scene = write(tmp_path / "s.tif", values, SIX_BANDS)
    result = jobs.apply(scene, tmp_path / "o.tif", mask=cloud, legend="binary")
    assert result.masked_percent == 50
    assert not read(result.output)[:, :128].any()


def test_a_raster_that_is_no_scene_is_masked_as_it_is(labels, simulated, tmp_path):
    index = write(tmp_path / "ndvi.tif", np.full((256, 256), 0.5, "f4"))
    output = read(jobs.apply(index, tmp_path / "o.tif", mask=labels).output)
    assert np.array_equal(np.isnan(output), simulated[1] <= 4)


def test_a_folder_of_scenes_is_not_sent_to_a_mode_that_apply_lacks(scene, labels, tmp_path):
    with pytest.raises(CloudmaskError, match="Only predict takes many"):
        jobs.apply(scene.parent, tmp_path / "o.tif", mask=labels)
