"""The offset of scenes that do not state it: from tags, neighbours and an estimate."""

import numpy as np
import pytest
import rasterio
import xarray
from rasters import SIX_BANDS, about, read, write

from cloudmask_core import jobs, mask_array, mask_xarray
from cloudmask_core.errors import CloudmaskError

FOUR = SIX_BANDS[:4]


@pytest.fixture
def values(simulated):
    return simulated[0][:4, :128, :128]


@pytest.fixture
def decided(tmp_path):
    def run(scene, **options):
        tags = about(jobs.predict(scene, tmp_path / "m.tif", **options).output)
        return int(tags["CLOUDMASK_OFFSET"]), tags["CLOUDMASK_OFFSET_SOURCE"]

    return run


@pytest.mark.parametrize("divisor", [1, 1e4])
def test_a_real_scene_with_the_offset_needs_no_option(data, tmp_path, decided, caplog, divisor):
    caplog.set_level("INFO")
    stored = np.array([read(data / f"labelled/drivendata/demo4/{b}.tif") + 1000 for b in FOUR])
    scene = write(tmp_path / "s.tif", (stored / divisor).astype("f4"), FOUR)
    assert decided(scene) == (-1000, "an estimate from the pixels")
    assert "from an estimate" in caplog.text


@pytest.mark.parametrize("date", ["424A_20180812", "C91C_20181003", "424A_20170903"])
def test_an_even_veil_is_not_taken_for_the_offset(data, decided, date):
    try:
        offset, _ = decided(next(data.glob(f"unlabelled/worldcereal/*{date}*")), pixel_size=10)
    except CloudmaskError as error:
        offset = 0 if "Cannot tell" in str(error) else None
    assert offset == 0


def test_a_real_series_changes_its_offset_part_way(data, tmp_path):
    result = jobs.predict_folder(data / "unlabelled/narrabeen", tmp_path)
    assert result.failed <= 1
    for scene in (scene for scene in result.scenes if not scene.error):
        tags = about(scene.mask)
        right = "0" if tags["CLOUDMASK_DATE"] < "2022-01-25" else "-1000"
        assert tags["CLOUDMASK_OFFSET"] == right or scene.percentages["cloud"] > 95


def test_where_both_offsets_give_the_same_mask_nothing_is_asked(values, tmp_path, decided, unsure):
    white = np.random.default_rng(0).normal(7000, 30, values.shape) + values[:1] // 4
    scene = write(tmp_path / "s.tif", white.astype("u2"), FOUR)
    assert "the same mask" in decided(scene)[1]
    with pytest.raises(CloudmaskError, match="Cannot tell"):  # as its values would differ
        jobs.features(scene, tmp_path / "f.tif", features="S")


@pytest.mark.parametrize(
    ("tags", "own", "offset"),
    [
        ({"PROCESSING_BASELINE": "05.10"}, {}, -1000),
        ({"PROCESSING_BASELINE": "02.14"}, {}, 0),
        ({}, {"RADIO_ADD_OFFSET": "-1000"}, -1000),
    ],
)
def test_the_tags_that_gdal_copies_from_a_safe(
    values, tmp_path, decided, unsure, tags, own, offset
):
    with rasterio.open(
        scene := write(tmp_path / "s.tif", values + 1000, FOUR, tags=tags), "r+"
    ) as file:
        file.update_tags(1, **own)
    assert decided(scene)[0] == offset
    assert decided(write(tmp_path / "stale.tif", values, FOUR, tags=tags))[0] == 0


def test_a_baseline_in_a_name_is_a_hint(values, tmp_path, decided, unsure):
    name = "S2A_MSIL2A_20230601T100031_N0509_R122.tif"
    assert decided(write(tmp_path / name, values + 1000, FOUR))[0] == -1000
    assert decided(write(tmp_path / name, values, FOUR))[0] == 0


def write_series(folder, values, offsets):
    """A date whose offset is None has it in its pixels, and says nothing."""
    for day, offset in enumerate(offsets, 10):
        tags = {"PROCESSING_BASELINE": "05.10"} if offset else {}
        write(
            folder / f"s_202203{day}.tif", values + np.uint16(1000 * (offset != 0)), FOUR, tags=tags
        )
    return folder


@pytest.mark.parametrize(
    ("offsets", "found"),
    [
        ([-1000, None, None, -1000], [-1000] * 4),
        ([0, None, 0, -1000, None], [0, 0, 0, -1000, -1000]),
        ([0, None, -1000], [0, None, -1000]),
    ],
)
def test_a_date_takes_the_offset_that_its_neighbours_agree_on(
    values, tmp_path, unsure, offsets, found
):
    result = jobs.predict_folder(write_series(tmp_path / "in", values, offsets), tmp_path / "out")
    assert [
        None if s.error else int(about(s.mask)["CLOUDMASK_OFFSET"]) for s in result.scenes
    ] == found


def test_scenes_of_another_export_are_no_neighbours(values, tmp_path, unsure):
    write_series(tmp_path / "in", values, [0, 0])
    write(tmp_path / "in/other_20220310.tif", values + 1000, FOUR)
    assert jobs.predict_folder(tmp_path / "in", tmp_path / "out").failed == 1


def test_the_users_offset_comes_before_neighbours_and_estimates(values, tmp_path):
    result = jobs.predict_folder(
        write_series(tmp_path / "in", values, [-1000, None, -1000]), tmp_path / "o", offset=0
    )
    assert about(result.scenes[1].mask)["CLOUDMASK_OFFSET_SOURCE"] == "the user"


@pytest.mark.parametrize("chunks", [None, {"time": 2, "x": 50}])
def test_a_veiled_date_of_a_cube_stays_veiled(values, unsure, chunks):
    cube = xarray.DataArray([values, values + 1000, values], dims=("time", "band", "y", "x"))
    known = {"bands": FOUR, "pixel_size": 30}
    codes = mask_xarray(cube.chunk(chunks) if chunks else cube, **known)
    assert np.array_equal(codes[1], mask_array(values + 1000, offset=0, **known))
