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
    values = simulated[0].astype(dtype)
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
