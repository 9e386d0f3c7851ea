import numpy as np
import pytest
from rasterio.warp import transform_geom
from rasters import box, files_in, point, read, write_layer, write_mask

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError

WORDS = {2: "Low Cloud", 4: "SHADOW", 5: "land", 6: " water "}


@pytest.fixture(scope="module")
def places(simulated):
    """For each of four codes, the corners of some squares of 3 x 3 that hold nothing else."""
    squares = simulated[1][:255, :255].reshape(85, 3, 85, 3)
    rng = np.random.default_rng(0)
    return [
        (code, 3 * x, 3 * y)
        for code in WORDS
        for y, x in rng.permutation(np.argwhere((squares == code).all(axis=(1, 3))))[:9].tolist()
    ]


def test_polygons_in_any_crs_and_case_train_and_are_held_out_whole(
    simulated, scene, places, tmp_path
):
    drawn = [(box(x, y, x + 3, y + 3), WORDS[code]) for code, x, y in places]
    drawn += [(box(900, 900, 905, 905), "water"), (box(0, 0, 9, 9), None)]
    drawn = [(transform_geom("EPSG:32631", "EPSG:4326", shape), word) for shape, word in drawn]
    layer = write_layer(tmp_path / "l.geojson", [*drawn, (None, "water")], "EPSG:4326", "Class")
    result = jobs.train(scene, layer, tmp_path / "m", report=tmp_path / "r.html")
    assert result.labelled == dict.fromkeys(["low cloud", "cloud shadow", "ground", "water"], 81)
    assert result.skipped == {
        "features with no shape": 1,
        "features with no class": 1,
        "features with a place outside the raster": 1,
    }
    assert result.validated_by == "held-out drawn shapes, 3 folds"
    mask = read(jobs.predict(scene, tmp_path / "m.tif", model=result.output).output)
    assert (mask == simulated[1])[np.isin(simulated[1], list(WORDS))].mean() > 0.85
    page = (tmp_path / "r.html").read_text("utf-8")
    assert all(text in page for text in ("drawn shapes", "Feature importance", "no shape"))


@pytest.mark.parametrize(
    ("legend", "values"),
    [
        ("cloudmask", {2: 2, 4: 4, 5: 5, 6: 6}),
        ("cloudmask", {2: "2", 4: "4.0", 5: "5", 6: "Water"}),
        ("2=low cloud,0=ground,3=shadow,1=water", {2: 2.0, 4: 3.0, 5: 0.0, 6: 1.0}),
        ("forest=ground, Big Lake=water", WORDS | {5: "Forest", 6: "big lake"}),
    ],
)
def test_points_with_numbers_or_a_users_own_words(scene, places, tmp_path, legend, values):
    points = [(point(x, y), values[code]) for code, x, y in places]
    layer = write_layer(tmp_path / "l.geojson", points, field="kind")
    result = jobs.train(scene, layer, tmp_path / "m", legend=legend, classifier="rf", rounds=10)
    assert result.samples == dict.fromkeys(["low cloud", "cloud shadow", "ground", "water"], 9)


def test_a_polygon_smaller_than_a_pixel_still_counts(scene, places, tmp_path):
    tiny = [(box(x + 0.1, y + 0.1, x + 0.3, y + 0.3), code) for code, x, y in places]
    layer = write_layer(tmp_path / "l.geojson", tiny)
    result = jobs.train(scene, layer, tmp_path / "m", classifier="svm", legend="cloudmask")
    assert sum(result.samples.values()) == 36


def test_importance_finds_the_band_that_decides(simulated, scene, tmp_path):
    labels = write_mask(tmp_path / "l.tif", simulated[0][3] > 3000)
    options = {"legend": "binary", "features": "S", "rounds": 10, "samples": 4000}
    jobs.train(scene, labels, tmp_path / "m", report=tmp_path / "r.html", **options)
    ranking = (tmp_path / "r.html").read_text("utf-8").partition("Feature importance")[2]
    assert ranking.partition("<td>")[2].startswith("B08")


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (["cloud", "forest"], {}, "holds 'forest', which is none of .* forest=ground"),
        ([1, 2], {}, "are numbers: name their legend"),
        ([2, 5], {}, "are numbers: name their legend"),
        ([0, 9], {"legend": "fmask"}, "holds 9, which the legend 'fmask' does not have"),
        (["cloud", "clear"], {"field": "type"}, "--field; it has class"),
        (["cloud", "cloud"], {}, "only one class, cloud"),
    ],
)
def test_classes_that_cannot_be_read_are_named(scene, tmp_path, values, options, cause):
    drawn = [(box(9 * n, 0, 9 * n + 5, 5), value) for n, value in enumerate(values)]
    with pytest.raises(CloudmaskError, match=cause):
        jobs.train(scene, write_layer(tmp_path / "l.geojson", drawn), tmp_path / "m", **options)
    assert files_in(tmp_path) == {"l.geojson"}


@pytest.mark.parametrize("classifier", ["xgboost", "rf", "svm"])
def test_one_polygon_a_class_trains_and_says_that_it_cannot_be_validated(
    scene, places, tmp_path, classifier, caplog
):
    drawn = [(box(x, y, x + 3, y + 3), code) for code, x, y in (places[0], places[-1])]
    layer = write_layer(tmp_path / "l.geojson", drawn)
    options = {"classifier": classifier, "legend": "cloudmask", "report": tmp_path / "r.html"}
    model = jobs.train(scene, layer, tmp_path / "m", **options).output
    assert "All the water is in one place" in caplog.text
    mask = read(jobs.predict(scene, tmp_path / "m.tif", model=model).output)
    assert [mask[y + 1, x + 1] for _, x, y in (places[0], places[-1])] == [2, 6]


def test_a_class_in_one_place_is_learnt_but_does_not_spoil_the_scores(scene, places, tmp_path):
    drawn = [(box(x, y, x + 3, y + 3), WORDS[code]) for code, x, y in places[:9] + places[18:28]]
    layer = write_layer(tmp_path / "l.geojson", drawn)
    result = jobs.train(scene, layer, tmp_path / "m", classifier="rf", rounds=10)
    assert result.samples == {"low cloud": 81, "ground": 81, "water": 9}
    assert result.validation.total == 162
    assert result.validation.balanced_accuracy > 0.9


def test_a_shape_drawn_twice_with_two_classes_is_counted_and_left_out(scene, tmp_path):
    drawn = [(box(9 * n, 0, 9 * n + 5, 5), w) for n, w in enumerate(["cloud", "clear", "cloud"])]
    layer = write_layer(tmp_path / "!work.geojson", [*drawn, (drawn[2][0], "clear")])
    result = jobs.train(scene, layer, tmp_path / "m", classifier="svm", folds=0)
    assert result.skipped == {"features with the same shape as one of another class": 2}
    assert result.labelled == {"cloud": 25, "clear": 25}
