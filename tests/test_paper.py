"""The classifiers, DOS1, the preset, `rank` and the paper's protocol, as users run them."""

import csv
import sys

import numpy as np
import pytest
from rasters import SIX_BANDS, about, at, files_in, read, write, write_mask, write_safe

from cloudmask_core import jobs
from cloudmask_core.engine import sources
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.models.model import load_model
from cloudmask_core.scene.simulated import simulate
from scripts import run_paper

QUICK = {"rounds": 8, "samples": 3000}


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("classifier", ["rf", "svm"])
def test_a_classifier_masks_through_the_streamed_path(
    simulated, scene, labels, tmp_path, monkeypatch, classifier
):
    model = jobs.train(scene, labels, tmp_path / "m", classifier=classifier, **QUICK).output
    whole = read(jobs.predict(scene, tmp_path / "a.tif", model=model).output)
    assert (whole == simulated[1]).mean() > 0.85
    monkeypatch.setattr(sources, "BLOCKS", {0: (48, 80)})
    assert np.array_equal(read(jobs.predict(scene, tmp_path / "b.tif", model=model).output), whole)


@pytest.mark.parametrize("form", ["dense", "patch"])
def test_a_resnet_learns_and_its_stack_serves_another_classifier(torch, simulated, tmp_path, form):
    scene = write(tmp_path / "s.tif", simulated[0][:, :100, :130], SIX_BANDS)
    cloud = simulated[1][:100, :130] <= 3
    labels, options = write_mask(tmp_path / "l.tif", cloud), {"legend": "binary", "folds": 0}
    model = jobs.train(
        scene, labels, tmp_path / "r", classifier="resnet", resnet_form=form, rounds=10, **options
    ).output
    mask = read(jobs.predict(scene, tmp_path / "a.tif", model=model).output)
    assert ((mask == 2) == cloud).mean() > 0.85
    stack = jobs.features(scene, tmp_path / "stack.tif", model=model)
    assert len(stack.planes) == 288
    other = jobs.train(stack.output, labels, tmp_path / "x", **options, **QUICK).output
    masks = [
        read(jobs.predict(given, tmp_path / "b.tif", model=other).output)
        for given in (scene, stack.output)
    ]
    assert np.array_equal(*masks)
    assert ((masks[0] == 2) == cloud).mean() > 0.9


def test_deep_joins_other_groups_and_is_validated_by_a_resnet_of_its_own(
    torch, scene, labels, tmp_path
):
    result = jobs.train(scene, labels, tmp_path / "m", features="deep+s", classifier="svm", **QUICK)
    assert result.validated_by == "held-out spatial blocks, one of 3 folds"
    assert result.validation.balanced_accuracy > 0.7
    assert len(load_model(tmp_path / "m").recipe.names) == 4 + 288


def test_without_torch_only_training_a_resnet_fails(scene, labels, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(CloudmaskError, match=r"needs torch: .* Set up Cloudmask"):
        jobs.train(scene, labels, tmp_path / "m", classifier="resnet")
    assert not files_in(tmp_path)
    assert (
        len(jobs.features(scene, tmp_path / "s.tif", features="Deep", resolution=120).planes) == 288
    )


def test_dos1_follows_its_formula_and_skips_l2a(simulated, tmp_path):
    values = simulated[0][:4] + 400
    values[:, :30] = 0
    scene, options = (
        write(tmp_path / "s.tif", values, SIX_BANDS[:4]),
        {"features": "S", "offset": 0},
    )
    valid = values[:, 30:].astype(float)
    dark = np.quantile(valid, 0.0001, axis=(1, 2), method="inverted_cdf", keepdims=True)
    planes = read(jobs.features(scene, tmp_path / "a.tif", correction="dos1", **options).output)
    np.testing.assert_allclose(planes[:, 30:], ((valid - dark) / 1e4 + 0.01).clip(0, 1), atol=1e-6)
    assert f"B02 {dark.flat[0] / 1e4:.4f}" in about(tmp_path / "a.tif")["CLOUDMASK_DARK_OBJECTS"]
    jobs.features(scene, tmp_path / "b.tif", correction="dos1", level="l2a", **options)
    np.testing.assert_allclose(read(tmp_path / "b.tif")[:, 30:], valid / 1e4, atol=1e-6)


def test_the_preset_travels_in_the_model_and_dos1_ignores_the_extent(
    simulated, scene, labels, tmp_path
):
    model = jobs.train(scene, labels, tmp_path / "m", preset="paper", folds=0, **QUICK).output
    recipe = load_model(tmp_path / "m").recipe
    assert (recipe.groups, recipe.pixel_size, recipe.correction) == ("S+B+G+M", 60, "dos1")
    whole = read(jobs.predict(scene, tmp_path / "a.tif", model=model).output)
    hazy = write(tmp_path / "hazy.tif", simulated[0] + 500, SIX_BANDS)
    (west, north), (east, south) = at() * (0, 0), at() * (40, 30)
    part = jobs.predict(
        hazy, tmp_path / "b.tif", model=model, offset=0, extent=(west, east, south, north)
    )
    assert (read(part.output) == whole[:30, :40]).mean() > 0.995
    plain = jobs.features(scene, tmp_path / "stack.tif", resolution=60).output
    with pytest.raises(CloudmaskError, match="--correction dos1"):
        jobs.predict(plain, tmp_path / "c.tif", model=model)


def test_rank_tries_the_papers_48_entries_and_saves_the_winner(torch, scene, labels, tmp_path):
    outputs = {"table": tmp_path / "r.csv", "best_model": tmp_path / "best"}
    result = jobs.rank(
        scene, labels, tmp_path / "r.html", rounds=2, samples=600, folds=2, **outputs
    )
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert len({(row["features"], row["classifier"]) for row in rows}) == 48 + 3 + 1
    assert {"S+N", "bundled"} < {row["features"] for row in rows}
    scores = [float(row["balanced_accuracy"]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    assert all(float(row["megabytes"]) > 0 for row in rows)
    best, first = load_model(tmp_path / "best"), result.entries[0]
    assert (best.recipe.groups, best.classifier) == (
        first.features.replace("bundled", "N"),
        first.classifier,
    )


def test_rank_scores_an_entry_as_train_validates_it(scene, labels, tmp_path):
    ranked = jobs.rank(
        scene, labels, tmp_path / "r.html", features="G; m+s", classifier="rf", **QUICK
    )
    alone = jobs.train(scene, labels, tmp_path / "m", features="S+M", classifier="rf", **QUICK)
    scores = {entry.features: entry.scores for entry in ranked.entries}
    assert (scores["S+M"], scores["bundled"]) == (alone.validation, alone.bundled)


@pytest.mark.parametrize("legend", ["baetens-hagolle", "whus2"])
def test_the_papers_protocol_runs_on_folders_of_its_shape(torch, tmp_path, legend):
    for part, date in ("train", "20170501"), ("test", "20180213"):
        (image, codes), name = simulate(48, 1), f"S2A_MSIL1C_{date}T183311_N0205_R127_T11SPC_X"
        bands = {band: (60, plane) for band, plane in zip(SIX_BANDS, image, strict=True)}
        write_safe(tmp_path / part, bands, "1C", 0).rename(tmp_path / part / f"{name}.SAFE")
        for path, values in {
            f"Reference_dataset/{name}/Classification/classification_map.tif": codes,
            f"ReferenceMask/{name}_Mask.tif": np.where(codes <= 3, 255, 128),
            f"fmask/{name}.tif": np.array([0, 0, 4, 4, 2, 0, 1, 3])[codes],
        }.items():
            write_mask(tmp_path / path, values, transform=at(60))
    run_paper.run(legend, tmp_path, tmp_path / "out", rounds=1, samples=400)
    rows = csv.DictReader((tmp_path / "out/phase2.csv").read_text("utf-8-sig").splitlines())
    accuracy = {
        row["mask"]: float(row["accuracy"]) for row in rows if row["comparison"] == "binary"
    }
    assert (len(accuracy), accuracy["fmask"]) == (8, 1)
    assert accuracy["rf S+B+M"] > 0.7
    assert (tmp_path / "out/phase1.html").exists() == (legend == "baetens-hagolle")
