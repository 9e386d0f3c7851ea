"""`composite`: many scenes to one picture."""

import datetime
import gc
import warnings
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp
from rasterio.warp import Resampling, calculate_default_transform, reproject
from rasters import ORIGIN, SIX_BANDS, about, at, files_in, read, write, write_safe
from seasons import clouded, day, ground, write_dates

from cloudmask_core import jobs
from cloudmask_core.engine import composite_blocks
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.stream import Strips
from cloudmask_core.scene.reader import Holes
from cloudmask_core.timeseries.compositing import MISSING, Dates

GROUND, ORDER = np.rint(ground()), [2, 1, 0, 3, 4, 5]
GAINS = np.reshape([[1, 1, 1, 1, 1, 1], [1, 1, 0.8, 1.1, 1, 1], [1.1] * 6], (3, 6, 1, 1))


@pytest.fixture
def run(tmp_path):
    def composite(scenes, **options):
        result = jobs.composite(scenes, tmp_path / "out/c.tif", **options)
        return result, dict(zip(result.bands, read(result.output), strict=True))

    return composite


@pytest.fixture
def farm(tmp_path):
    """The third date has a cloud in the north-west."""
    first, second, third = GROUND * GAINS
    return write_dates(tmp_path / "in", [first, second, clouded(third)])


@pytest.mark.parametrize("dates", [1, 2, 3, 7, 16, 45])
def test_the_median_is_numpys(dates):
    rng = np.random.default_rng(dates)
    values = rng.integers(-500, 20_000, (dates, 2, 700), "i2")
    missing = np.broadcast_to(rng.random((dates, 1, 700)) < 0.5, values.shape)
    with warnings.catch_warnings(action="ignore"):
        expected = np.floor(np.nanmedian(np.where(missing, np.nan, values), axis=0))
    found = Dates(np.where(missing, MISSING, values), "ab").median()
    assert np.array_equal(found, np.nan_to_num(expected, nan=MISSING))


def test_a_composite_is_a_true_colour_cog_of_reflectance(farm, run, tmp_path):
    result, bands = run(farm[0].parent)
    assert list(bands) == ["B04", "B03", "B02", "B08", "B11", "B12", "clear_dates"]
    assert (bands["clear_dates"][24, 24], bands["clear_dates"][80, 80]) == (2, 3)
    assert bands["B08"][24, 24] == pytest.approx(1.05 * GROUND[3, 24, 24], abs=1)
    assert bands["B08"][80, 80] == pytest.approx(1.1 * GROUND[3, 80, 80], abs=1)
    assert (result.never_clear_percent, result.composites[0].dates) == (0, 3)
    with rasterio.open(result.output) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert file.colorinterp[:3] == (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
        assert (file.scales, file.offsets) == ((1e-4,) * 6 + (1,), (0,) * 7)
        assert (file.transform, file.crs) == (at(), "EPSG:32631")
    assert jobs.predict(result.output, tmp_path / "m.tif").cloud_percent < 1
    assert files_in(tmp_path / "out") == {"c.tif"}


@pytest.mark.parametrize(
    ("method", "in_the_clear", "under_the_cloud"),
    [("latest", 2, 1), ("greenest", 1, 1), ("medoid", 1, 0)],
)
def test_a_method_that_chooses_a_date_says_which(farm, run, method, in_the_clear, under_the_cloud):
    bands = run(farm, method=method, use_bands="B02,B03,B04,B08" if method == "medoid" else "B12")[
        1
    ]
    for pixel, number in ((80, 80), in_the_clear), ((24, 24), under_the_cloud):
        date = datetime.date(1970, 1, 1) + datetime.timedelta(int(bands["date"][pixel]))
        assert date == day(number) or (method, number) == ("medoid", 0)  # where two tie
        source = dict(zip(SIX_BANDS, read(farm[(date - day(0)).days // 5]), strict=True))
        assert all(bands[band][pixel] == source[band][pixel] for band in bands.keys() & source)


def test_what_was_never_clear_is_nodata_and_is_counted(farm, run):
    result, bands = run(farm[2])
    never = bands["B02"] == about(result.output)["nodata"]
    assert never[24, 24]
    assert np.array_equal(never, bands["clear_dates"] == 0)
    assert result.never_clear_percent == pytest.approx(100 * never.mean(), abs=1e-3)


def test_tiles_offsets_nodata_and_crs_may_differ_and_a_day_counts_once(tmp_path, run):
    values = GROUND.astype("u2")
    floats = (values[..., 40:] / 1e4).astype("f4")
    floats[:, :8] = -9999
    bands = {band: (30, plane + 1000) for band, plane in zip(SIX_BANDS, values, strict=True)}
    bounds = ORIGIN[0], ORIGIN[1] - 2880, ORIGIN[0] + 2880, ORIGIN[1]
    to, width, height = calculate_default_transform("EPSG:32631", "EPSG:32632", 96, 96, *bounds)
    places = {
        "src_transform": at(),
        "src_crs": "EPSG:32631",
        "dst_transform": to,
        "dst_crs": "EPSG:32632",
    }
    warped = np.zeros((6, height, width), "u2")
    reproject(values, warped, resampling=Resampling.nearest, **places)
    scenes = [
        write(tmp_path / "west_2021-06-01.tif", values[..., :60], SIX_BANDS),
        write(tmp_path / "east_20210601.tif", floats, SIX_BANDS, at(30, 1200), nodata=-9999),
        write_safe(tmp_path, bands),
        write(tmp_path / "next_20210606.tif", warped, SIX_BANDS, to, "EPSG:32632"),
    ]
    found = run(scenes, extent=[bounds[n] for n in (0, 2, 1, 3)])[1]
    assert np.array_equal(found["B08"][10:-4, 4:-4], values[3, 10:-4, 4:-4])
    assert (found["clear_dates"][10:-4, 4:-4] == 3).mean() > 0.98
    assert found["clear_dates"][4, 80] == 2


def test_an_extent_a_crs_and_a_resolution_are_taken(farm, run):
    west, north = ORIGIN
    extent = f"{west + 1800},{west + 2400},{north - 2400},{north - 1800} [EPSG:32631]"
    result, bands = run(farm[:1], extent=extent, resolution=60)
    means = GROUND[3, 60:80, 60:80].reshape(10, 2, 10, 2).mean((1, 3))
    np.testing.assert_allclose(bands["B08"], means, atol=0.51)
    result, bands = run(farm, extent=extent, crs="epsg:4326", resolution=40)
    place = about(result.output)
    assert (place["crs"], place["transform"].a) == ("EPSG:4326", pytest.approx(40 / 111_320))
    assert bands["B08"].mean() == pytest.approx(1.1 * means.mean(), rel=0.02)


def test_no_coarse_pixel_takes_in_cloud(farm, run):
    assert run(farm[2], resolution=90)[1]["B02"].max() < 1500


def test_blocks_and_threads_change_nothing(farm, run, monkeypatch):
    expected = run(farm, method="medoid")[1]
    for name, value in {"SIDES": (40, 40), "IN_MEMORY": 1000, "VALUES_AT_ONCE": 1}.items():
        monkeypatch.setattr(composite_blocks, name, value)
    np.testing.assert_equal(run(farm, method="medoid", threads=1)[1], expected)


def test_a_range_and_each_month(tmp_path):
    write_dates(tmp_path, [GROUND] * 5)
    for _ in range(2):  # the second run does not take the first one's files for scenes
        result = jobs.composite(tmp_path, tmp_path / "c.tif", every="month", start="2021-05-25")
        found = [(Path(each.output).name, each.dates) for each in result.composites]
        assert (found, result.failed) == ([("c_2021-05.tif", 2), ("c_2021-06.tif", 2)], 0)
    assert [scene.status for scene in result.scenes] == ["outside"] + ["used"] * 4
    assert about(result.output)["CLOUDMASK_DATES"] == "2021-05-25 2021-05-30"
    (mine := tmp_path / "out/c_2021-06.tif").parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(CloudmaskError, match="not a composite of Cloudmask's"):
        jobs.composite(tmp_path / "farm*", tmp_path / "out/c.tif", every="month")
    assert files_in(mine.parent) == {mine.name}


def test_levels_are_not_mixed_silently(tmp_path, run):
    scenes = [
        *write_dates(tmp_path, [GROUND], "S2_L1C"),
        *write_dates(tmp_path, [GROUND] * 2, "S2_L2A"),
    ]
    with pytest.raises(CloudmaskError, match=r"mix L2A \(2\) with L1C \(1, such as S2_L1C"):
        run(scenes)
    assert run(scenes, level="l2a")[0].failed == 0


def test_no_scene_is_replaced(farm):
    with pytest.raises(CloudmaskError, match="is also an input"):
        jobs.composite(farm[0].parent, farm[0])


def test_a_scene_that_fails_late_is_left_out_everywhere(tmp_path, run, monkeypatch):
    monkeypatch.setattr(composite_blocks, "SIDES", (48, 48))
    for number in range(2):
        bands = {
            b: (30, (p * (1 + number / 5)).astype("u2"))
            for b, p in zip(SIX_BANDS, GROUND, strict=True)
        }
        safe = write_safe(tmp_path / str(number), bands | {"B05": bands["B04"]}, offset=0, tile=32)
    (file,) = (tmp_path / "0").rglob("*B05*.jp2")
    file.write_bytes(file.read_bytes()[:-900])
    result, bands = run([tmp_path / "0", safe])
    assert [scene.status for scene in result.scenes] == ["failed", "used"]
    assert np.array_equal(bands["B05"], (GROUND[2] * 1.2).astype("u2"))


def test_scenes_with_no_date_or_georeferencing_make_a_median(tmp_path, run):
    scenes = [
        write(tmp_path / f"{n}.tif", v.astype("u2"), SIX_BANDS, crs=None)
        for n, v in enumerate(GROUND * GAINS)
    ]
    assert (run(scenes, pixel_size=30)[1]["clear_dates"] == 3).mean() > 0.98
    with pytest.raises(CloudmaskError, match="has no date"):
        run(scenes, pixel_size=30, method="latest")


def test_a_run_that_is_cut_short_goes_on(farm, run, tmp_path, monkeypatch):
    def interrupt(done):
        if done > 0.7:
            raise KeyboardInterrupt

    monkeypatch.setattr(composite_blocks, "SIDES", (48, 48))
    expected = run(farm)[1]
    with pytest.raises(KeyboardInterrupt):
        run(farm, progress=interrupt)
    made, reduce = [], composite_blocks._reduce
    monkeypatch.setattr(composite_blocks, "_reduce", lambda *a: (made.append(a), reduce(*a))[1])
    np.testing.assert_equal(run(farm)[1], expected)
    assert (len(made), files_in(tmp_path / "out")) == (2, {"c.tif"})


def test_a_cluster_gives_the_same(tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    scenes = write_dates(tmp_path, [GROUND, GROUND + 280, clouded(GROUND), GROUND, GROUND])
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        for job, name in (jobs.composite, "c.tif"), (jobs.series, "t.csv"):
            here = Path(job(scenes, tmp_path / "here" / name).output)
            there = job(scenes, tmp_path / "there" / name, scheduler=cluster.scheduler_address)
            assert here.read_bytes() == Path(there.output).read_bytes()


def test_real_products_of_theia(data, run):
    result, bands = run(data / "products/maja")
    assert (result.failed, result.composites[0].dates) == (0, 3)
    assert 0 < np.median(bands["B02"][bands["clear_dates"] > 0]) < 900


def test_neither_an_earlier_composite_nor_a_scene_that_cannot_be_masked_counts(farm, run):
    expected = run(farm)[1]
    jobs.composite(farm, farm[0].with_name("median_20210501.tif"))
    write(farm[0].with_name("rgb_20210701.tif"), GROUND[:3].astype("u2"), SIX_BANDS[:3])
    result, found = run(farm[0].parent)
    np.testing.assert_equal(found, expected)
    assert [scene.status for scene in result.scenes] == ["used"] * 3 + ["failed"]


def test_no_band_of_a_scene_that_is_left_out_is_replaced(tmp_path):
    for name in "20210520", "20210525":
        for band, plane in zip(SIX_BANDS, GROUND, strict=True):
            file = write(tmp_path / name / f"T_{name}_{band}.tif", plane.astype("u2"))
    with pytest.raises(CloudmaskError, match="is also an input"):
        jobs.composite(tmp_path, file, end="2021-05-21", across_dates=False)


def test_no_scenes_pixels_wait_for_the_garbage_collector(scene, tmp_path):
    """Those of whole tiles would add up to gigabytes."""
    gc.collect()
    gc.disable()
    try:
        jobs.composite(scene, tmp_path / "c.tif")
        assert not [each for each in gc.get_objects() if type(each) in (Strips, Holes)]
    finally:
        gc.enable()
