"""Every legend, through `binarize`. The expected values are from the producers' code tables."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasters import SIX_BANDS, about, at, files_in, read, write, write_mask, write_safe
from scipy import ndimage

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.masks.legends import LEGENDS

# Values that are cloud, shadow, snow, otherwise clear, and nodata.
CODES = {
    "cloudmask": ([2, 3], [4], [7], [5, 6], [0, 1]),
    "baetens-hagolle": ([2, 3], [4], [7], [5, 6], [0, 1]),
    "binary": ([1], [], [], [0], [255]),
    "shadow": ([], [1], [], [0], [255]),
    "sen2cor": ([8, 9, 10], [3], [11], [2, 4, 5, 6, 7], [0, 1]),
    "fmask": ([4], [2], [3], [0, 1], [255]),
    "python-fmask": ([2], [3], [4], [1, 5], [0]),
    "maja": ([3, 11, 16, 35, 64, 128, 131], [1, 5, 33, 65], [], [0], []),
    "whus2": ([255], [], [], [128], [0]),
    "cloudsen12": ([1, 2], [3], [], [0], []),
    "omnicloudmask": ([1, 2], [3], [], [0], []),
    "kappamask": ([3, 4, 192, 255], [2, 129], [], [1, 66], [0, 5, 20]),
    "ukis": ([1], [2], [], [0], []),
    "s2cloudless": ([1], [], [], [0], []),
    "probability": ([50, 100], [], [], [0, 49], [255]),
    "qa60": ([1024, 2048], [], [], [0], []),
    "hls": ([2, 66, 10], [8, 72], [16], [0, 64, 32, 4], [255]),
    "landsat-qa": ([22280, 54596, 55052], [23888], [30048], [21824, 21952, 21762], [1]),
}
FLAGGED = {"contaminated": [0, 1], "cloud": [0], "shadow": [1], "with-snow": [0, 1, 2]}


@pytest.fixture
def binary(tmp_path):
    return lambda mask, **options: read(jobs.binarize(mask, tmp_path / "b.tif", **options).output)


def test_every_legend_is_tested():
    assert set(LEGENDS) == {*CODES, "contaminated", "msk-classi"}


@pytest.mark.parametrize("grouping", FLAGGED)
@pytest.mark.parametrize("legend", CODES)
def test_a_legends_codes_are_grouped(tmp_path, binary, legend, grouping):
    kinds = np.repeat(range(5), [len(values) for values in CODES[legend]])
    mask = write(tmp_path / "m.tif", np.concatenate(CODES[legend])[None].astype(np.uint16))
    expected = np.where(kinds == 4, 255, np.isin(kinds, FLAGGED[grouping]))
    if 1 in expected:
        assert binary(mask, legend=legend, grouping=grouping)[0].tolist() == expected.tolist()
    else:
        with pytest.raises(CloudmaskError, match="does not mark"):
            binary(mask, legend=legend, grouping=grouping)


def test_msk_classi_has_a_band_for_each_class(tmp_path, binary):
    mask = write_mask(tmp_path / "m.tif", np.eye(3, 4)[:, None])
    assert binary(mask, legend="msk-classi").tolist() == [[1, 1, 0, 0]]
    assert binary(mask, legend="msk-classi", grouping="with-snow").tolist() == [[1, 1, 1, 0]]


def test_a_mask_band_hides_pixels(tmp_path, binary):
    mask = write_mask(tmp_path / "m.tif", [[0, 0, 1]])
    with rasterio.open(mask, "r+") as dataset:
        dataset.write_mask(np.array([[0, 255, 255]], np.uint8))
    assert binary(mask, legend="omnicloudmask").tolist() == [[255, 0, 1]]


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("float32", np.nan), ("float32", -3.4028234663852886e38), ("int16", -9999)],
)
def test_a_mask_may_be_of_any_type(tmp_path, binary, dtype, nodata):
    mask = write(tmp_path / "m.tif", np.array([[0, 1, nodata]], dtype), nodata=nodata)
    assert binary(mask, legend="contaminated").tolist() == [[0, 1, 255]]


@pytest.mark.parametrize(
    ("legend", "expected"),
    [
        ("2=clear, 4-9 = Low_Cloud", [0, 1, 1, 1]),
        ("2:nodata;4:land;7:shadows;9:cirrus", [255, 0, 1, 1]),
        ("Sen2Cor,7=cloud", [0, 0, 1, 1]),
    ],
)
def test_a_users_own_mapping_replaces_or_amends_a_legend(tmp_path, binary, legend, expected):
    assert binary(write_mask(tmp_path / "m.tif", [[2, 4, 7, 9]]), legend=legend).tolist() == [
        expected
    ]


def test_an_l2a_product_gives_its_scl_with_choices_for_2_and_7(tmp_path, binary):
    safe = write_safe(tmp_path, {"SCL": (20, np.array([[0, 2, 4, 7, 9]], np.uint8))})
    assert binary(safe).tolist() == [[255, 0, 0, 0, 1]]
    assert binary(safe, scl_dark="shadow", scl_unclassified="nodata").tolist() == [
        [255, 1, 0, 255, 1]
    ]
    with pytest.raises(CloudmaskError, match="has the legend sen2cor, not fmask"):
        binary(safe, legend="fmask")


def test_a_theia_folder_gives_its_clm_with_snow_and_footprint(tmp_path, binary):
    for kind, row in ("CLM", [3, 0, 0, 0]), ("MG2", [2, 4, 1, 0]), ("EDG", [0, 0, 0, 1]):
        write_mask(tmp_path / f"theia/MASKS/SENTINEL2A_X_{kind}_R1.tif", [row])
    assert binary(tmp_path / "theia").tolist() == [[1, 0, 0, 255]]
    assert binary(tmp_path / "theia", grouping="with-snow").tolist() == [[1, 1, 0, 255]]


def test_a_buffer_is_in_metres_across_strips_and_on_oblong_pixels(tmp_path, binary):
    cloud = np.random.default_rng(0).random((700, 90)) < 0.001
    mask = write_mask(tmp_path / "m.tif", cloud, transform=at(10) * Affine.scale(2, 1))
    expected = ndimage.distance_transform_edt(~cloud, (10, 20)) <= 130
    assert np.array_equal(binary(mask, legend="binary", buffer=130), expected)
    assert about(tmp_path / "b.tif")["nodata"] == 255


@pytest.mark.parametrize(
    ("legend", "cause"),
    [
        (None, "never guessed"),
        ("fmask", "holds the value 5, which the legend 'fmask' does not have"),
        ("fmusk", "'fmusk' is not a legend"),
        ("4=fog", "Cannot read '4=fog'"),
        ("4=cloud,3-5=clear", "gives 4 two meanings"),
    ],
)
def test_a_legend_that_does_not_fit_is_an_error(tmp_path, binary, legend, cause):
    with pytest.raises(CloudmaskError, match=cause):
        binary(write_mask(tmp_path / "m.tif", [[4, 5]]), legend=legend)
    assert files_in(tmp_path) == {"m.tif"}


def test_a_nodata_tag_on_a_class_needs_the_users_word(tmp_path, binary):
    mask = write_mask(tmp_path / "m.tif", [[0, 1]], nodata=0)
    with pytest.raises(CloudmaskError, match="'binary,0=not cloud' or 'binary,0=nodata'"):
        binary(mask, legend="binary")
    assert binary(mask, legend="binary,0=not cloud").tolist() == [[0, 1]]
    assert binary(mask, legend="binary,0=nodata").tolist() == [[255, 1]]


def test_a_mask_and_what_is_cut_from_it_claim_only_its_models_classes(scene, labels, tmp_path):
    settings = {"legend": "2-3=cloud,4-7=ground", "classifier": "svm", "features": "S", "folds": 0}
    model = jobs.train(scene, labels, tmp_path / "m", **settings).output
    mask = jobs.predict(scene, tmp_path / "m.tif", model=model).output
    cut = jobs.binarize(mask, tmp_path / "b.tif").output
    for path, legend in (mask, None), (mask, "cloudmask"), (cut, None):
        with pytest.raises(CloudmaskError, match="does not mark shadow"):
            jobs.binarize(path, tmp_path / "s.tif", grouping="shadow", legend=legend)
    assert jobs.compare(mask, cut, tmp_path / "r.html").grouping == "cloud"


def test_pixels_too_coarse_for_shadow_give_a_mask_that_does_not_claim_it(simulated, tmp_path):
    scene = write(tmp_path / "s.tif", simulated[0], SIX_BANDS, at(300))
    result = jobs.predict(scene, tmp_path / "m.tif", probabilities=tmp_path / "p.tif")
    assert (result.shadow_percent, 4 in read(result.output)) == (None, False)
    np.testing.assert_allclose(read(result.probabilities).sum(axis=0), 1, atol=1e-4)
    with pytest.raises(CloudmaskError, match="does not mark shadow"):
        jobs.binarize(result.output, tmp_path / "b.tif", grouping="shadow")
