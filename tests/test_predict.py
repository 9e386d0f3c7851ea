import numpy as np
import pytest
import rasterio
from rasterio.warp import transform_bounds
from rasterio.windows import Window
from rasters import SIX_BANDS, about, at, box, files_in, read, write, write_layer, write_safe
from scipy import ndimage

from cloudmask_core import jobs
from cloudmask_core.engine import sources
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.stream import Strips
from cloudmask_core.masks.cleanup import remove_specks
from cloudmask_core.scene import reader


@pytest.fixture
def mask(tmp_path):
    return lambda scene, **options: read(jobs.predict(scene, tmp_path / "m.tif", **options).output)


@pytest.fixture
def fine(simulated, tmp_path):
    """The scene at 10 m, with a swath edge and one missing pixel."""
    image = simulated[0][:, :150, :130].repeat(3, 1).repeat(3, 2)[:, :-1, :-2]
    image[:, np.tri(*image.shape[1:], -300, bool)] = image[:, 40, 41] = 0
    return write(tmp_path / "fine.tif", image, SIX_BANDS, at(10))


@pytest.mark.parametrize(("count", "name"), [(4, "starter-4band"), (6, "starter-swir")])
def test_a_bundled_model_is_chosen_by_the_bands(simulated, tmp_path, mask, count, name):
    codes = mask(write(tmp_path / "s.tif", simulated[0][:count], SIX_BANDS[:count]))
    assert about(tmp_path / "m.tif")["CLOUDMASK_MODEL"] == f"{name}.cloudmask"
    assert (codes[simulated[1] == 2] <= 3).mean() > 0.9
    assert (codes[simulated[1] == 5] == 5).mean() > 0.7


def test_a_mask_is_a_named_coloured_geotiff_on_the_scenes_grid(fine, tmp_path):
    result = jobs.predict(fine, tmp_path / "m.tif")
    codes, profile = read(result.output), about(result.output)
    assert np.array_equal(codes == 0, (read(fine) == 0).all(axis=0))
    expected = {"transform": at(10), "dtype": "uint8", "nodata": 0, "tiled": True}
    assert expected.items() <= profile.items()
    with rasterio.open(result.output) as dataset:
        assert dataset.colormap(1)[6][:3] == (40, 100, 210)
        assert dataset.tags(1)["CLASS_4"] == "cloud shadow"
    assert result.cloud_percent == pytest.approx(100 * np.mean(codes[codes > 0] <= 3), abs=1e-3)
    assert sum(result.percentages.values()) == pytest.approx(100, abs=0.01)


def test_probabilities_add_up_to_one_and_agree_with_the_mask(fine, tmp_path, mask):
    codes = mask(fine, probabilities=tmp_path / "p.tif")
    probabilities = read(tmp_path / "p.tif")
    assert about(tmp_path / "p.tif")["names"][:2] == ("low cloud", "high cloud")
    assert np.array_equal(np.isnan(probabilities[0]), codes == 0)
    np.testing.assert_allclose(probabilities.sum(axis=0)[codes > 0], 1, atol=1e-5)
    for code, plane in enumerate(probabilities, 2):
        assert (codes[plane > 0.51] == code).all()


@pytest.mark.parametrize("options", [{}, {"resolution": 45}, {"buffer": 50, "min_area": 2000}])
def test_block_size_and_threads_change_nothing(fine, model, mask, monkeypatch, options):
    whole = mask(fine, model=model, threads=1, **options)
    monkeypatch.setattr(sources, "BLOCKS", {0: (32, 48)})
    assert np.array_equal(mask(fine, model=model, threads=4, **options), whole)


def test_a_wide_scene_is_held_in_fewer_rows_and_gets_the_same_mask(fine, mask, monkeypatch):
    usual, window = mask(fine), Window(0, 0, 3660, 3660)
    assert 2 * sources.cut(window, 5)[0].height == sources.cut(window.crop(3660, 1200), 5)[0].height
    monkeypatch.setattr(sources, "WIDE", 100)
    assert np.array_equal(mask(fine), usual)


def test_strips_give_any_rows_and_make_each_once_on_the_way_down():
    rows, made = np.arange(103)[:, None], []
    strips = Strips(lambda top, bottom: made.append(top) or rows[top:bottom], 3, 103, 10)
    for top, bottom in (3, 9), (7, 26), (25, 28), (25, 34), (60, 103):
        assert np.array_equal(strips.rows(top, bottom), rows[top:bottom])
    assert made == [3, 13, 23, 33, 53, 63, 73, 83, 93]
    assert np.array_equal(strips.rows(20, 30), rows[20:30])


def test_a_product_gives_the_mask_of_the_same_values_in_one_raster(
    simulated, tmp_path, mask, scene
):
    bands = {b: (30, plane + 1000) for b, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    assert (mask(write_safe(tmp_path, bands, "1C")) == mask(scene)).mean() > 0.9999


def test_quick_decodes_coarser_levels_and_gives_much_the_same_mask(
    simulated, tmp_path, mask, monkeypatch
):
    bands = {
        band: (20, plane[::2, ::2]) if band in ("B11", "B12") else (10, plane)
        for band, plane in zip(
            SIX_BANDS, simulated[0].repeat(3, 1).repeat(3, 2) + 1000, strict=True
        )
    }
    for _, plane in bands.values():
        plane[:, : len(plane) // 4] = 0
    safe, factors, opened = write_safe(tmp_path, bands, "1C", tile=128), [], reader._Group.__enter__
    usual = mask(safe)
    monkeypatch.setattr(
        reader._Group, "__enter__", lambda group: factors.append(group._factor) or opened(group)
    )
    quick = mask(safe, quick=True)
    assert factors == [4, 4]  # 40 m and 80 m
    assert np.array_equal(quick == 0, usual == 0)
    assert (quick == usual).mean() > 0.93


def test_resolution_sets_the_masks_grid(scene, tmp_path, mask):
    assert mask(scene, resolution=60).shape == (128, 128)
    assert about(tmp_path / "m.tif")["transform"] == at(60)


def test_more_sensitivity_only_adds_cloud(scene, mask):
    low, usual, high = (mask(scene, sensitivity=value) <= 3 for value in (10, 50, 90))
    assert (low <= usual).all()
    assert (usual <= high).all()
    assert low.sum() < usual.sum() < high.sum()


def test_a_buffer_is_a_distance_on_the_ground(fine, mask):
    plain, grown = mask(fine), mask(fine, buffer=75)
    near = ndimage.distance_transform_edt((plain == 0) | (plain > 4), 10) <= 75
    assert np.array_equal((grown > 0) & (grown <= 4), near & (plain > 0))


def test_specks_under_the_smallest_area_go(scene, mask):
    def sizes(codes):
        return np.bincount(ndimage.label(codes <= 4, np.ones((3, 3)))[0].ravel())[1:]

    assert sizes(mask(scene)).min() < 40 <= sizes(mask(scene, min_area=40 * 900)).min()


def test_an_extent_is_that_part_of_the_whole_mask(fine, tmp_path, mask):
    (west, north), (east, south) = at(10) * (101, 50), at(10) * (300, 333)
    whole = mask(fine, buffer=40)
    part = mask(fine, buffer=40, extent=(west, east, south, north))
    assert np.array_equal(part, whole[50:333, 101:300])
    assert about(tmp_path / "m.tif")["transform"] == at(10, 1010, 500)
    w, s, e, n = transform_bounds("EPSG:32631", "EPSG:4326", west, south, east, north)
    assert mask(fine, extent=f"{w},{e},{s},{n} [EPSG:4326]").shape == pytest.approx(
        part.shape, abs=3
    )


def test_percentages_of_a_study_area_count_only_its_pixels(scene, tmp_path):
    shapes = box(10, 20, 120, 200), box(100, 150, 250, 256)
    area = write_layer(tmp_path / "area.geojson", [(shape, 1) for shape in shapes])
    result = jobs.predict(scene, tmp_path / "m.tif", study_area=area)
    codes, inside = read(result.output), np.zeros((256, 256), bool)
    inside[20:200, 10:120] = inside[150:, 100:250] = True
    assert result.cloud_percent == pytest.approx(100 * np.mean(codes[inside] <= 3), abs=1e-3)
    ground = 100 * np.mean(codes[150:, 100:250] == 5)
    assert result.polygons[1]["ground"] == pytest.approx(ground, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40)])
def test_a_chip_smaller_than_the_halo_is_masked(simulated, tmp_path, mask, shape):
    chip = write(tmp_path / "s.tif", simulated[0][:, : shape[0], : shape[1]], SIX_BANDS)
    assert (mask(chip, offset=0) >= 2).sum() == np.prod(shape)


def test_a_model_of_one_level_refuses_the_other(scene, labels, tmp_path, mask):
    model = jobs.train(scene, labels, tmp_path / "model", level="l2a", rounds=2, folds=0).output
    with pytest.raises(CloudmaskError, match="is L1C, but the model was trained on L2A"):
        mask(scene, model=model, level="l1c")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"extent": "0,10,0,10"}, "lies outside the scene"),
        ({"extent": "north"}, "--extent takes"),
        ({"sensitivity": 0}, "--sensitivity must be between"),
        ({"buffer": -1}, "--buffer must be between"),
        ({"resolution": float("nan")}, "--resolution must be between"),
        ({"model": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_bad_options_are_named(scene, tmp_path, mask, options, cause):
    with pytest.raises(CloudmaskError, match=cause):
        mask(scene, **options)
    assert not files_in(tmp_path)


def test_an_input_is_never_replaced(fine):
    before = fine.read_bytes()
    with pytest.raises(CloudmaskError, match="also an input"):
        jobs.predict(fine, fine)
    assert fine.read_bytes() == before


def test_a_failure_midway_keeps_the_earlier_output(fine, tmp_path, mask):
    earlier, before = mask(fine), files_in(tmp_path)
    fine.write_bytes(fine.read_bytes()[: fine.stat().st_size // 2])
    with pytest.raises(CloudmaskError, match=r"fine\.tif cannot be read"):
        mask(fine, offset=0, bands=SIX_BANDS)
    assert files_in(tmp_path) == before
    assert np.array_equal(read(tmp_path / "m.tif"), earlier)


def test_the_gap_in_a_removed_speck_does_not_become_a_speck():
    codes = np.full((7, 7), 5, np.uint8)
    codes[2:5, 2:5], codes[3, 3] = 2, 5
    assert (remove_specks(codes, 10) == 5).all()
