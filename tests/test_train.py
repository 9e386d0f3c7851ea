import shutil

import numpy as np
import pytest
from bs4 import BeautifulSoup
from rasterio.warp import Resampling, calculate_default_transform, reproject
from rasters import SIX_BANDS, at, files_in, read, write, write_labels, write_mask

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.scene.simulated import simulate

QUICK = {"rounds": 10, "samples": 6000}


def pair(folder, seed):
    image, codes = simulate(160, seed)
    scene = write(folder / f"scene{seed}.tif", image, SIX_BANDS)
    return scene, write_labels(folder / f"labels{seed}.tif", codes)


def test_a_model_masks_a_simulated_scene_that_it_has_not_seen(tmp_path):
    scenes, labels = zip(*(pair(tmp_path, seed) for seed in range(4)), strict=True)
    result = jobs.train(scenes[:3], labels[:3], tmp_path / "model", **QUICK)
    assert result.validated_by == "held-out scenes, 3 folds"
    assert result.validation.balanced_accuracy > 0.8
    mask = read(jobs.predict(scenes[3], tmp_path / "mask.tif", model=result.output).output)
    assert (mask == read(labels[3])).mean() > 0.85


def test_one_scene_is_validated_by_blocks_and_its_classes_are_balanced(scene, labels, tmp_path):
    result = jobs.train(scene, labels, tmp_path / "model", rounds=2, samples=600)
    assert result.validated_by == "held-out spatial blocks, 3 folds"
    assert list(result.samples.values()) == [100] * 6


def test_validation_does_not_flatter_labels_that_are_noise(scene, tmp_path):
    noise = np.kron(np.random.default_rng(0).integers(0, 2, (16, 16)), np.ones((16, 16)))
    labels = write_mask(tmp_path / "noise.tif", noise)
    result = jobs.train(scene, labels, tmp_path / "m", legend="binary", features="S+C", **QUICK)
    assert result.validation.balanced_accuracy < 0.6


def test_the_seed_decides_the_model_and_the_threads_do_not(scene, labels, tmp_path):
    def trained(**options):
        jobs.train(scene, labels, tmp_path / "model", folds=0, **QUICK, **options)
        return (tmp_path / "model").read_bytes()

    assert trained(threads=1) == trained(threads=3) != trained(seed=1)


def test_cloud_or_clear_labels_give_codes_2_and_5(simulated, scene, tmp_path):
    labels = write_mask(tmp_path / "labels.tif", simulated[1] <= 3)
    model = jobs.train(scene, labels, tmp_path / "model", legend="binary", **QUICK).output
    result = jobs.predict(scene, tmp_path / "mask.tif", model=model)
    assert result.classes == {2: "cloud", 5: "clear"}
    assert result.shadow_percent is None
    assert ((read(result.output) == 2) == (simulated[1] <= 3)).mean() > 0.95


def test_mixed_legends_give_the_classes_that_all_can_tell(simulated, scene, labels, tmp_path):
    ukis = write_mask(tmp_path / "ukis.tif", np.array([0, 0, 1, 1, 2, 0, 0, 0])[simulated[1]])
    result = jobs.train(
        [scene, scene], [labels, ukis], tmp_path / "m", legend=["cloudmask", "ukis"], **QUICK
    )
    assert list(result.samples) == ["cloud", "cloud shadow", "clear"]


def test_labels_may_lie_in_another_crs(simulated, scene, tmp_path):
    bounds = (*(at() * (0, 256)), *(at() * (256, 0)))
    to, width, height = calculate_default_transform("EPSG:32631", "EPSG:4326", 700, 700, *bounds)
    warped = np.zeros((height, width), np.uint8)
    reproject(
        simulated[1].copy(),
        warped,
        at(),
        src_crs="EPSG:32631",
        dst_transform=to,
        dst_crs="EPSG:4326",
        resampling=Resampling.nearest,
    )
    labels = write_labels(tmp_path / "labels.tif", warped, transform=to, crs="EPSG:4326")
    assert jobs.train(scene, labels, tmp_path / "m", **QUICK).validation.balanced_accuracy > 0.8


def test_bands_without_the_networks_four_train_by_default(scene, labels, tmp_path):
    result = jobs.train(scene, labels, tmp_path / "m", use_bands="B03,B11", **QUICK)
    assert result.validation.balanced_accuracy > 0.7


@pytest.mark.parametrize(
    ("codes", "right", "options", "cause"),
    [
        ([[2, 5]], 90_000, {}, "does not overlap"),
        ([[5, 5]], 0, {}, "only one class, ground"),
        ([[0, 0]], 0, {}, "No pixel .* has a class"),
        ([[2, 9]], 0, {}, "holds the value 9"),
        ([[2, 5]], 0, {"use_bands": "B02,B05"}, "lacks B05"),
        ([[2, 5]], 0, {"features": "S+X"}, "--features takes some of"),
        ([[2, 5]], 0, {"legend": ["binary", "ukis"]}, "Give --legend once"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(
    scene, tmp_path, codes, right, options, cause
):
    labels = write_labels(tmp_path / "labels.tif", codes, transform=at(900, right))
    with pytest.raises(CloudmaskError, match=cause):
        jobs.train(scene, labels, tmp_path / "model", **options)
    assert files_in(tmp_path) == {"labels.tif"}


def test_a_few_labels_do_not_unlearn_other_ground(simulated, scene, tmp_path):
    """Only the brightest ground is labelled, so that all darker ground could pass for shadow."""
    image, truth = simulated
    drawn = np.where(np.isin(truth, (2, 4)), truth, 0)
    drawn[(truth == 5) & (image[3] > np.percentile(image[3][truth == 5], 97))] = 5
    model = jobs.train(
        scene, write_mask(tmp_path / "l.tif", drawn), tmp_path / "m", legend="cloudmask", **QUICK
    )
    codes = read(jobs.predict(scene, tmp_path / "m.tif", model=model.output).output)
    assert (codes[truth == 5] == 5).mean() > 0.9


def test_the_report_says_first_how_the_bundled_model_compares(scene, labels, tmp_path):
    result = jobs.train(scene, labels, tmp_path / "m", report=tmp_path / "r.html", **QUICK)
    assert result.bundled.total == result.validation.total
    assert f"{100 * result.bundled.balanced_accuracy:.1f}" in result.verdict
    page = BeautifulSoup((tmp_path / "r.html").read_text("utf-8"), "html.parser")
    assert page.p.text == result.verdict
    assert [each.text.split(": ")[1] for each in page.select(".large figcaption")] == [
        "the new model",
        "the bundled model",
    ]


@pytest.mark.parametrize(("days", "held"), [("111", "spatial blocks"), ("123", "scenes")])
def test_chips_of_one_scene_are_not_held_out_as_scenes(scene, labels, tmp_path, days, held):
    chips = [shutil.copy(scene, tmp_path / f"2021-06-0{d}_{n}.tif") for n, d in enumerate(days)]
    result = jobs.train(chips, [labels] * 3, tmp_path / "m", **QUICK)
    assert result.validated_by.startswith(f"held-out {held}")
