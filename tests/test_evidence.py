"""Scale and offset: the right answer, or a question whose advice is true."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import transform
from rasters import SIX_BANDS, about, at, read, write

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.scene import survey

FOUR = SIX_BANDS[:4]
pytestmark = pytest.mark.usefixtures("unsure")


@pytest.fixture
def values(simulated):
    return simulated[0][:4].astype("i4")


@pytest.fixture
def reflectance(tmp_path):
    def run(stored, names=FOUR, scaled=None, nodata=None, **options):
        scene = write(tmp_path / "s.tif", stored, names, nodata=nodata)
        if scaled:
            with rasterio.open(scene, "r+") as dataset:
                dataset.scales, dataset.offsets = ([each] * len(names) for each in scaled)
        return read(jobs.features(scene, tmp_path / "out.tif", features="S", **options).output)

    return run


def same(actual, values, tolerance=1e-6):
    np.testing.assert_allclose(actual, values / 1e4, atol=tolerance)


@pytest.mark.parametrize(("shift", "cure"), [(1000, -1000), (-1000, 1000)])
@pytest.mark.parametrize("divisor", [1, 1e4])
def test_an_offset_left_in_or_taken_twice_is_asked_about(values, reflectance, shift, cure, divisor):
    stored = ((values + shift + 0.01) / divisor).astype("f4")
    with pytest.raises(CloudmaskError, match=f"--offset {cure}"):
        reflectance(stored)
    same(reflectance(stored, offset=cure), values, 1e-5)


def test_an_offset_taken_twice_and_clipped_is_asked_about(values, reflectance):
    with pytest.raises(CloudmaskError, match=r"red band .* is zero over land"):
        reflectance((values - 1000).clip(1).astype("u2"))


def test_the_advice_tells_each_archives_collections_apart(values, reflectance):
    with pytest.raises(CloudmaskError) as caught:
        reflectance(values + 1000)
    kept, removed = str(caught.value).split("--offset 0")
    assert all(word in kept for word in ("sentinel-2-c1-l2a", "not HARMONIZED", "Planetary"))
    assert "HARMONIZED collections" in removed


@pytest.mark.parametrize("fill", [1, 2, 255, -1, -999, -9999])
@pytest.mark.parametrize("bands", [slice(None), slice(0, 1)])
def test_fill_proves_nothing(values, reflectance, fill, bands):
    values += 1000
    values[bands, :, :20] = fill
    with pytest.raises(CloudmaskError, match="Cannot tell"):
        reflectance(values)


@pytest.mark.parametrize(
    ("name", "top"), [("B10", 1), ("cirrus", 2), ("MSK_CLASSI_CIRRUS", 2), ("cirrus_prob", 100)]
)
def test_a_constant_band_or_a_flag_proves_nothing(values, reflectance, name, top):
    stored = np.concatenate([values + 1000, values[:1] % top])
    with pytest.raises(CloudmaskError, match="Cannot tell"):
        reflectance(stored, (*FOUR, name), nodata=-9999)


def test_a_constant_band_is_no_input(values, simulated, tmp_path):
    four = jobs.predict(write(tmp_path / "4.tif", values, FOUR), tmp_path / "a.tif").output
    stored = np.concatenate([values, 0 * values[:2] + 7])
    six = jobs.predict(write(tmp_path / "6.tif", stored, SIX_BANDS), tmp_path / "b.tif").output
    assert np.array_equal(read(four), read(six))
    values[3] = 0
    with pytest.raises(CloudmaskError, match=r"band B08 .* no picture"):
        jobs.predict(write(tmp_path / "4.tif", values, FOUR), tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("store", "scaled"),
    [
        (lambda v: ((v + 1000) / 1e4).astype("f4"), (1, -0.1)),
        (lambda v: (v + 1000).astype("f4"), (1e-4, -0.1)),
        (lambda v: (v + 1000).astype("u2"), (1, -1000)),
        (lambda v: np.rint((v / 1e4 + 0.2) / 2.75e-5).astype("u2"), (2.75e-5, -0.2)),
        (lambda v: v.astype("u2"), (1e-4, -0.1)),  # which is stale
        (lambda v: (v / 1e4).astype("f4"), (1 / 65535, 0)),  # likewise
    ],
)
def test_gdals_scale_and_offset_count_unless_the_pixels_refute_them(
    values, reflectance, store, scaled
):
    same(reflectance(store(values), scaled=scaled), values, 2e-5)


@pytest.mark.parametrize("factor", [6.5535, 0.1, 0.01])
@pytest.mark.parametrize("offset", ["auto", 0])
def test_another_scale_is_asked_about_whatever_the_offset(values, reflectance, factor, offset):
    stored = (values * factor).astype("f4")
    with pytest.raises(CloudmaskError, match="--scale"):
        reflectance(stored, offset=offset)
    for scale in 1e4 * factor, 1e-4 / factor:
        same(reflectance(stored, offset=offset, scale=scale), values, 1e-5)


def test_a_dark_scene_stretched_to_65535_is_not_taken_for_a_bright_one(values, reflectance):
    with pytest.raises(CloudmaskError, match=r"steps of 6.55"):
        reflectance(np.rint(values // 5 * 6.5535).astype("u2"))


def test_impossible_scales_are_refused(values, reflectance):
    with pytest.raises(CloudmaskError, match="times 10000"):
        reflectance((values / 1e4).astype("f4"), scale=10_000)
    with pytest.raises(CloudmaskError, match="standardised"):
        reflectance(((values - values.mean()) / values.std() / 3).astype("f4"))
    with pytest.raises(CloudmaskError, match="differ in scale"):
        reflectance((values / np.array([1e4, 1, 1, 1])[:, None, None]).astype("f4"))


ROWS, COLUMNS = np.indices((256, 256))


@pytest.mark.parametrize(
    "without", [COLUMNS < 10, ROWS > 100, COLUMNS + 0.2 * ROWS > 180], ids=["edge", "half", "swath"]
)
@pytest.mark.parametrize("large", [False, True])
def test_a_mosaic_with_and_without_the_offset_is_named(
    values, tmp_path, monkeypatch, without, large
):
    if large:
        monkeypatch.setattr(survey, "WHOLE_SIDE", 200)
    scene = write(tmp_path / "s.tif", values + 1000 * ~without, FOUR)
    y, x = np.argwhere(~without)[-1 if without[0, 0] else 0]
    (west, north), (east, south) = at() * (x, y), at() * (x + 1, y + 1)
    for extent in None, (west, east, south, north):
        with pytest.raises(CloudmaskError, match="mosaic that mixes"):
            jobs.predict(scene, tmp_path / "m.tif", extent=extent)
    assert (
        about(jobs.predict(scene, tmp_path / "m.tif", offset=0).output)["CLOUDMASK_OFFSET"] == "0"
    )


@pytest.mark.parametrize("crs", ["EPSG:3395", "EPSG:3857"])
def test_pixels_have_their_true_size_in_any_crs(values, tmp_path, crs):
    (x,), (y,) = transform("EPSG:4326", crs, [15], [78])
    side = 30 / np.cos(np.radians(78))
    scene = write(tmp_path / "s.tif", values, FOUR, Affine(side, 0, x, 0, -side, y), crs)
    assert jobs.features(scene, tmp_path / "f.tif", features="S").pixel_size == pytest.approx(
        30, 0.02
    )


def test_a_corner_without_the_offset_is_a_mix_too(values, tmp_path):
    stored = np.tile(values, (1, 2, 2)) + 1000
    stored[:, :130, :130] -= 1000
    with pytest.raises(CloudmaskError, match="mosaic that mixes"):
        jobs.predict(write(tmp_path / "s.tif", stored, FOUR), tmp_path / "m.tif")


def test_our_tag_without_gdals_is_no_proof_of_no_offset(values, tmp_path):
    scene = write(tmp_path / "s.tif", values + 1000, FOUR, tags={"CLOUDMASK_OFFSET": "-1000"})
    with pytest.raises(CloudmaskError, match="Cannot tell"):
        jobs.predict(scene, tmp_path / "m.tif")
