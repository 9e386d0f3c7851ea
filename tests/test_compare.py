import csv
import re
import shutil
import warnings

import numpy as np
import pytest
from affine import Affine
from rasterio.warp import calculate_default_transform, reproject, transform, transform_geom
from rasters import SIX_BANDS, at, box, files_in, point, read, write_layer, write_mask, write_safe
from scipy import ndimage
from sklearn import metrics

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError


@pytest.fixture
def compare(tmp_path):
    """Compare arrays or files, whose legend is ours unless said otherwise."""

    def run(reference, *masks, **options):
        reference, *masks = (
            write_mask(tmp_path / f"{n}.tif", m) if isinstance(m, np.ndarray | list) else m
            for n, m in enumerate((reference, *masks))
        )
        options = {"reference_legend": "cloudmask", "legend": "cloudmask"} | options
        return jobs.compare(reference, masks, tmp_path / "report.html", **options)

    return run


def numbers(values):
    return [np.nan if value is None else value for value in values]


def agree_with_scikit_learn(scores, truth, said, labels):
    assert scores.confusion == metrics.confusion_matrix(truth, said, labels=labels).tolist()
    each = {"labels": labels, "average": None, "zero_division": np.nan}
    present = np.isin(labels, [truth, said])
    with warnings.catch_warnings(action="ignore"):
        expected = [
            metrics.accuracy_score(truth, said),
            metrics.balanced_accuracy_score(truth, said),
            metrics.cohen_kappa_score(truth, said),
            *metrics.precision_score(truth, said, **each),
            *metrics.recall_score(truth, said, **each),
            *metrics.f1_score(truth, said, **each),
            *np.where(
                present, metrics.jaccard_score(truth, said, labels=labels, average=None), np.nan
            ),
        ]
    by_class = zip(*(vars(figures).values() for figures in scores.classes.values()), strict=True)
    actual = [scores.accuracy, scores.balanced_accuracy, scores.kappa]
    actual += [value for column in by_class for value in column]
    np.testing.assert_allclose(numbers(actual), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_scores_equal_scikit_learns_with_absent_classes(compare, seed):
    rng = np.random.default_rng(seed)
    truth, first, second = (
        rng.choice([0, *rng.choice(range(2, 8), rng.integers(1, 7))], (300, 21)) for _ in range(3)
    )
    result, valid = compare(truth, first, second), (truth > 0) & (first > 0) & (second > 0)
    for masker, mask in zip(result.maskers, (first, second), strict=True):
        agree_with_scikit_learn(masker.by_class, truth[valid], mask[valid], list(range(2, 8)))
        agree_with_scikit_learn(masker.pool, truth[valid] <= 4, mask[valid] <= 4, [False, True])


def test_undefined_scores_show_as_undefined(compare, tmp_path):
    result = compare([[5, 5]], [[5, 6]], table=tmp_path / "t.csv")
    assert result.ranking["1.tif"]["f1"] is result.ranking["1.tif"]["kappa"] is None
    assert "undefined" in (tmp_path / "report.html").read_text("utf-8")
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[1]["class"], rows[1]["f1"]) == ("cloud or shadow", "undefined")


@pytest.mark.parametrize(
    ("legend", "truth", "grouping"),
    [
        ("binary", [1, 0, 0], "cloud"),
        ("shadow", [0, 1, 0], "shadow"),
        ("ukis", [1, 2, 0], "contaminated"),
    ],
)
def test_the_grouping_is_what_the_reference_can_express(compare, legend, truth, grouping):
    result = compare([truth], [[3, 4, 6]], reference_legend=legend)
    assert (result.grouping, result.maskers[0].pool.accuracy) == (grouping, 1)


def test_masks_may_lie_on_any_grid_and_crs(compare, tmp_path):
    truth = np.kron(np.random.default_rng(0).choice([2, 5], (6, 6)), np.ones((20, 20), np.uint8))
    truth = truth.astype(np.uint8)
    finer = write_mask(tmp_path / "f.tif", truth.repeat(3, 0).repeat(3, 1), transform=at(10))
    coarser = write_mask(tmp_path / "c.tif", truth[::2, ::2], transform=at(60))
    shifted = write_mask(tmp_path / "s.tif", truth[7:, 11:], transform=at(30, 330, 210))
    bounds = (*(at() * (0, 120)), *(at() * (120, 0)))
    to, width, height = calculate_default_transform("EPSG:32631", "EPSG:4326", 600, 600, *bounds)
    warped = np.zeros((height, width), np.uint8)
    reproject(truth, warped, at(), src_crs="EPSG:32631", dst_transform=to, dst_crs="EPSG:4326")
    degrees = write_mask(tmp_path / "d.tif", warped, transform=to, crs="EPSG:4326")
    result = compare(truth, finer, coarser, shifted, degrees)
    assert [(m.pool.total, m.pool.accuracy) for m in result.maskers] == [(113 * 109, 1)] * 4


def test_a_buffer_grows_the_reference_and_the_masks_alike(compare):
    truth, said = np.random.default_rng(0).random((2, 600, 40)) < 0.01
    result = compare(truth, said, reference_legend="binary", legend="binary", buffer=70)
    grown = (ndimage.distance_transform_edt(~m, 30).ravel() <= 70 for m in (truth, said))
    assert result.maskers[0].pool.confusion == metrics.confusion_matrix(*grown).tolist()


def test_the_disagreement_map_tells_some_masks_from_all(compare, tmp_path):
    truth, first, second = [5, 2, 2, 5, 2, 5, 5], [5, 2, 5, 2, 5, 5, 0], [6, 4, 5, 2, 2, 2, 5]
    result = compare([truth], [first], [second], disagreement=tmp_path / "d.tif")
    assert read(result.disagreement[0]).tolist() == [[0, 1, 2, 3, 4, 5, 255]]
    assert result.classes[4][0] == "flagged by the reference and some masks"
    assert list(result.ranking) == ["2.tif", "1.tif"]


def test_many_scenes_give_each_the_average_and_the_pool(tmp_path):
    def mask(name, row):
        return write_mask(tmp_path / f"{name}.tif", [row])

    result = jobs.compare(
        [mask("a", [1, 0]), mask("b", [1, 1, 0, 0, 0, 0])],
        [
            [mask("a1", [1, 1]), mask("a2", [4, 0])],
            [mask("b1", [1, 1, 0, 0, 0, 0]), mask("b2", [0] * 6)],
        ],
        tmp_path / "r.html",
        reference_legend="binary",
        legend=["s2cloudless", "fmask"],
        table=tmp_path / "t.csv",
    )
    first = result.maskers[0]
    assert [scores.accuracy for scores in first.scenes] == [0.5, 1]
    assert (first.name, first.average["accuracy"], first.pool.accuracy) == (
        "s2cloudless",
        0.75,
        7 / 8,
    )
    rows = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert {row["scene"] for row in rows} == {"a.tif", "b.tif", "average", "pool"}


def test_polygons_in_any_crs_with_words_for_classes(compare, tmp_path):
    drawn = [(box(0, 0, 10, 10), "Clear"), (box(2, 2, 4, 4), "CLOUD"), (box(0, 0, 5, 5), None)]
    drawn = [(transform_geom("EPSG:32631", "EPSG:4326", shape), name) for shape, name in drawn]
    mask = np.full((12, 12), 4)
    mask[2:4, 2:5] = 2
    result = compare(
        write_layer(tmp_path / "r.geojson", drawn, "EPSG:4326"), mask, reference_legend=None
    )
    assert (result.grouping, result.maskers[0].pool.confusion) == ("cloud", [[94, 2], [0, 4]])


def test_every_point_counts_once_even_in_one_pixel(compare, tmp_path):
    points = [
        (point(0, 0), 4),
        (point(0, 0), 0),
        (point(1, 0), 2),
        (point(2, 0), 0),
        (point(9, 9), 0),
    ]
    layer = write_layer(tmp_path / "r.geojson", points, field="truth")
    result = compare(layer, [[2, 5, 0]], reference_legend="fmask")
    assert result.maskers[0].pool.confusion == [[0, 1], [1, 1]]
    with pytest.raises(CloudmaskError, match="are numbers: name their legend"):
        compare(layer, [[2, 5, 0]], reference_legend=None)


def test_names_stay_text_and_the_page_needs_no_other_file(compare, tmp_path):
    names = ["<script>alert('x')</script>", '=HYPERLINK("a","b")']
    compare([[2, 5]], [[2, 5]], [[2, 2]], names=names, table=tmp_path / "t.csv")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(&#x27;x&#x27;)" in page
    assert {source[:15] for source in re.findall('(?:src|href)="(.*?)"', page)} == {
        "data:image/png;"
    }
    rows = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert {row["mask"] for row in rows} == {names[0], f"'{names[1]}"}


@pytest.mark.parametrize(
    ("row", "right", "cause"),
    [([2, 5], 9000, "does not overlap"), ([0, 5], 0, "share no valid pixel")],
)
def test_masks_with_nothing_in_common_are_an_error(compare, tmp_path, row, right, cause):
    with pytest.raises(CloudmaskError, match=cause):
        compare(
            [[2, 0]],
            write_mask(tmp_path / "m.tif", [row], transform=at(30, right)),
            disagreement=tmp_path / "d.tif",
        )
    assert files_in(tmp_path) == {"0.tif", "m.tif"}


def test_the_share_that_was_scored_is_given_and_a_sliver_is_refused(compare, tmp_path):
    truth = np.random.default_rng(0).choice([2, 5], (400, 400))
    half = write_mask(tmp_path / "h.tif", truth[:, 200:], transform=at(30, 200 * 30))
    assert compare(truth, half).scored_percent == 50
    assert "50.0 % of the reference" in (tmp_path / "report.html").read_text("utf-8")
    clip = compare(truth, write_mask(tmp_path / "c.tif", truth[:20, :20]))
    assert (clip.scored, clip.scored_percent) == (400, 0.25)
    corner = write_mask(tmp_path / "s.tif", truth, transform=at(30, 392 * 30, 391 * 30))
    with pytest.raises(CloudmaskError, match="Only 72 of the 160,000"):
        compare(truth, corner)


def test_polygons_beyond_the_mask_count_against_the_share(compare, tmp_path):
    layer = write_layer(tmp_path / "r.geojson", [(box(0, 0, 4, 2), "cloud")])
    assert compare(layer, [[2, 2], [2, 2]], reference_legend=None).scored_percent == 50


@pytest.mark.parametrize("west", [179.97, -180.03])
def test_rasters_and_polygons_meet_across_the_antimeridian(compare, tmp_path, west):
    (x,), (y,) = transform("EPSG:4326", "EPSG:32660", [180], [-17])
    place = {"crs": "EPSG:32660", "transform": Affine(30, 0, x - 1500, 0, -30, y + 1500)}
    utm = write_mask(tmp_path / "u.tif", np.full((100, 100), 2), **place)

    def in_degrees(name, west):
        place = {"crs": "EPSG:4326", "transform": Affine(5e-4, 0, west, 0, -5e-4, -16.97)}
        return write_mask(tmp_path / name, np.full((120, 120), 2), **place)

    degrees = in_degrees("d.tif", west)
    assert compare(utm, degrees).scored_percent == 100
    assert compare(degrees, utm).scored_percent > 20
    assert compare(degrees, in_degrees("e.tif", 179.97)).scored_percent == 100
    points = [({"type": "Point", "coordinates": [e, -17]}, "cloud") for e in (179.99, -179.99)]
    layer = write_layer(tmp_path / "r.geojson", points, "EPSG:4326")
    assert compare(layer, degrees, reference_legend=None).scored == 2


def test_a_numbered_disagreement_map_replaces_only_our_own(tmp_path):
    mask = write_mask(tmp_path / "m.tif", [[0, 1]])
    options = {"reference_legend": "binary", "legend": "binary", "disagreement": tmp_path / "d.tif"}
    for _ in range(2):
        jobs.compare([mask, mask], [[mask], [mask]], tmp_path / "r.html", **options)
    write_mask(tmp_path / "d_2.tif", [[7]])
    with pytest.raises(CloudmaskError, match="did not write"):
        jobs.compare([mask, mask], [[mask], [mask]], tmp_path / "r.html", **options)


def test_the_report_shows_the_scene_under_the_masks_and_names_its_product(
    simulated, labels, scene, tmp_path
):
    def page(reference, masks, **options):
        result = jobs.compare(reference, masks, tmp_path / "r.html", **options)
        return result.scenes, (tmp_path / "r.html").read_text("utf-8")

    mask = jobs.predict(scene, tmp_path / "m.tif").output
    assert "over the imagery, give --scene" in page(labels, mask)[1]
    assert page(labels, mask, scenes=scene)[1].count("image/jpeg") == 3
    shutil.copy(scene, tmp_path)
    assert page(labels, mask)[1].count("image/jpeg") == 3
    bands = {band: (30, plane + 1000) for band, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    safe = write_safe(
        tmp_path, bands | {"SCL": (30, np.where(simulated[1] < 4, 9, 4).astype("u1"))}
    )
    names, text = page(safe / "MTD_MSIL2A.xml", labels)
    assert (names, text.count("image/jpeg")) == ([safe.name], 3)
    assert "error" not in text
