import json

import numpy as np
import pytest
import rasterio
from rasters import SIX_BANDS, box, files_in, read, write, write_labels, write_layer, write_mask

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError

CHIPS = "SnowIce_00_1415", "Urban_01_0609"
PANS = [(20, 30), (150, 10), (60, 170), (200, 210)]  # the corners of squares of 24 pixels


@pytest.fixture(scope="module")
def salty(simulated, tmp_path_factory):
    """The scene with pans of a bright ground that is much like cloud, and where they are."""
    image, inside = simulated[0].copy(), np.zeros((256, 256), bool)
    for left, top in PANS:
        inside[top : top + 24, left : left + 24] = True
    noise = np.random.default_rng(0).normal(1, 0.02, inside.sum())
    image[:, inside] = np.outer([5200, 4800, 4300, 6900, 4500, 3900], noise)
    return write(tmp_path_factory.mktemp("salty") / "s.tif", image, SIX_BANDS), inside


@pytest.fixture
def mask(salty, tmp_path):
    return lambda model: read(jobs.predict(salty[0], tmp_path / "m.tif", model=model).output)


def drawn(folder, word, pan=0):
    left, top = PANS[pan]
    corners = (left, top), (left + 10, top + 9), (left + 19, top + 20)
    return write_layer(folder / "l.geojson", [(box(x, y, x + 4, y + 4), word) for x, y in corners])


@pytest.mark.parametrize("classifier", [None, "rf", "svm"])
def test_one_class_drawn_in_one_place_fixes_its_kind_and_keeps_the_rest(
    salty, scene, labels, mask, tmp_path, classifier
):
    quick = {"rounds": 8, "samples": 3000, "folds": 0, "classifier": classifier}
    base = classifier and jobs.train(scene, labels, tmp_path / "base", **quick).output
    result = jobs.refine(salty[0], drawn(tmp_path, "Ground"), tmp_path / "new", model=base)
    before, after, pans = mask(base), mask(result.output), salty[1]
    assert result.samples == {"ground": 48}
    assert result.right_before["ground"] < 0.3 < 0.85 < result.right_after["ground"]
    assert (before[pans] == 5).mean() < 0.3 < 0.8 < (after[pans] == 5).mean()
    assert (before == after)[~pans].mean() > 0.97


def test_a_refined_model_keeps_its_lesson_when_refined_again(salty, simulated, mask, tmp_path):
    first = jobs.refine(salty[0], drawn(tmp_path, "clear"), tmp_path / "first").output
    lakes = write_labels(tmp_path / "lakes.tif", 4 * ((simulated[1] == 6) & ~salty[1]))
    after = mask(jobs.refine(salty[0], lakes, tmp_path / "second", model=first).output)
    assert (after[salty[1]] >= 5).mean() > 0.8
    assert (after[read(lakes) > 0] == 4).mean() > 0.7


def test_a_class_that_the_model_lacks_is_named(salty, scene, simulated, tmp_path):
    labels = write_mask(tmp_path / "l.tif", simulated[1])
    model = jobs.train(
        scene, labels, tmp_path / "m", legend="2-3=cloud,4-5=land,6-7=nodata", rounds=2
    )
    with pytest.raises(CloudmaskError, match="holds water, but the model knows only cloud, ground"):
        jobs.refine(salty[0], drawn(tmp_path, "water"), tmp_path / "new", model=model.output)
    assert "new" not in files_in(tmp_path)


def test_uncertainty_is_the_lead_of_the_best_class_and_is_high_at_mistakes(
    simulated, scene, tmp_path
):
    outputs = {"probabilities": tmp_path / "p.tif", "uncertainty": tmp_path / "u.tif"}
    codes = read(jobs.predict(scene, tmp_path / "m.tif", **outputs).output)
    probabilities, uncertainty = read(tmp_path / "p.tif"), read(tmp_path / "u.tif")
    second, first = np.sort([probabilities[0] + probabilities[1], *probabilities[2:]], axis=0)[-2:]
    np.testing.assert_allclose(uncertainty, 1 - first + second, atol=1e-5)
    wrong = codes.clip(3) != simulated[1].clip(3)
    assert uncertainty[wrong].mean() > 2 * uncertainty[~wrong].mean()


def test_it_can_write_the_mask_of_the_new_model_too(salty, tmp_path):
    outputs = {"output": tmp_path / "new", "mask": tmp_path / "new.tif"}
    result = jobs.refine(salty[0], drawn(tmp_path, "ground"), buffer=30, **outputs)
    expected = jobs.predict(salty[0], tmp_path / "m.tif", model=result.output, buffer=30).output
    assert np.array_equal(read(result.mask), read(expected))
    assert {"new.tif.aux.xml", "new"} < files_in(tmp_path)


def test_a_lesson_on_polar_snow_leaves_an_overcast_scene_cloudy(data, tmp_path):
    snow, overcast = (next(data.glob(f"labelled/landsat8-biome/**/{name}.tif")) for name in CHIPS)
    with rasterio.open(snow) as scene:
        drawn, place = np.zeros((1, *scene.shape), np.uint8), scene.transform
        drawn[0, 30:40, 30:40] = drawn[0, 120:130, 180:190] = drawn[0, 200:210, 60:70] = 1
        layout = {"crs": scene.crs, "transform": place, "dtype": "uint8", "nodata": 0}
    with rasterio.open(tmp_path / "l.tif", "w", "GTiff", *drawn.T.shape, **layout) as out:
        out.write(drawn)
    model = jobs.refine(snow, tmp_path / "l.tif", tmp_path / "m", legend="1=clear", offset=0).output
    masks = (jobs.predict(s, tmp_path / "m.tif", model=model, offset=0) for s in (snow, overcast))
    on_snow, on_cloud = (np.isin(read(mask.output), (2, 3)).mean() for mask in masks)
    assert on_snow < 0.2 < 0.98 < on_cloud


@pytest.fixture
def dates(salty, tmp_path):
    """Two dates of the pans, on the second of which a cloud lies over the first pan."""
    (folder := tmp_path / "dates").mkdir()
    write(folder / "2021-06-01.tif", image := read(salty[0]), SIX_BANDS)
    image[:, 20:70, 10:60] = np.array([7800, 7700, 7700, 7900, 6000, 4500])[:, None, None]
    write(folder / "2021-06-11.tif", image, SIX_BANDS)
    return folder


def test_one_layer_serves_several_dates_but_not_where_a_cloud_hides_it(dates, tmp_path):
    result = jobs.refine(dates, drawn(tmp_path, "ground"), tmp_path / "new")
    assert result.skipped == {"pixels that look otherwise on that date": 48}
    later = jobs.predict(dates / "2021-06-11.tif", tmp_path / "m.tif", model=result.output)
    codes = read(later.output)
    assert np.isin(codes[25:65, 15:55], (2, 3)).mean() > 0.95
    assert (codes[174:190, 64:80] == 5).mean() > 0.8
    with pytest.raises(CloudmaskError, match="is for one scene"):
        jobs.refine(dates, drawn(tmp_path, "ground"), tmp_path / "new", mask=tmp_path / "n.tif")


def test_train_takes_a_folder_of_dates_under_one_layer_too(dates, tmp_path):
    shapes = [(box(64, 174, 68, 178), "ground"), (box(200, 10, 204, 14), "water")]
    layer, quick = write_layer(tmp_path / "l.geojson", shapes), {"rounds": 2, "folds": 0}
    result = jobs.train(dates, layer, tmp_path / "m", **quick)
    assert result.labelled == {"ground": 32, "water": 32}


@pytest.mark.parametrize("spelling", ["2021-06-01", "2021/06/01", "20210601"])
def test_a_date_field_keeps_a_shape_to_its_own_day(dates, tmp_path, spelling):
    layer = json.loads((path := drawn(tmp_path, "ground", 2)).read_text())
    layer["features"][0]["properties"]["Date"] = spelling
    path.write_text(json.dumps(layer))
    assert jobs.refine(sorted(dates.iterdir()), path, tmp_path / "m").samples == {"ground": 80}


def test_several_scenes_of_another_level_are_refused_as_one_is(dates, scene, labels, tmp_path):
    base = jobs.train(scene, labels, tmp_path / "base", level="l1c", rounds=2, folds=0).output
    with pytest.raises(CloudmaskError, match="trained on L1C only"):
        jobs.refine(dates, drawn(tmp_path, "ground"), tmp_path / "m", model=base, level="l2a")
