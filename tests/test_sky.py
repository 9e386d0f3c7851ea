"""The three sky jobs."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import torch
from photos import GRAIN, sky, write_located, write_view
from PIL import Image
from rasters import files_in
from skimage.data import astronaut
from torchvision.models import vgg as torchvision_vgg
from transformers import Dinov2Model

from cloudmask_core import jobs
from cloudmask_core.cli import main
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.sky import dinov2, hub, lbp, tuning, vgg
from cloudmask_core.sky.model import load_sky_model
from cloudmask_core.sky.photos import read_photo
from cloudmask_core.sky.tensors import as_input


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def trunk(tmp_path_factory):
    """Random weights for VGG-19's first five convolutions, and those layers."""
    torch.manual_seed(0)
    layers = torchvision_vgg.make_layers(torchvision_vgg.cfgs["E"][:7])
    path = tmp_path_factory.mktemp("vgg") / "vgg19.pth"
    torch.save({f"features.{name}": values for name, values in layers.state_dict().items()}, path)
    return path, layers


@pytest.mark.parametrize("metric", ["linear", "wml", "ml", "chi2"])
def test_each_metric_learns_the_textures(cameras, tmp_path, metric):
    old, new = cameras
    model = jobs.sky_train(old, tmp_path / "m", target=new, descriptor="lbp", metric=metric)
    assert model.photos == {name: [8, 4] for name in GRAIN}
    fresh = write_view(tmp_path / "fresh", 3, seed=2, dim=0.7)
    result = jobs.sky_classify(fresh, tmp_path / "t.csv", model=model.output)
    assert [r["class"] == Path(r["file"]).parent.name for r in rows_of(result.output)] == [True] * 9
    assert result.scores.accuracy == 1


def test_photos_of_one_burst_do_not_validate_each_other(tmp_path):
    """Each class is five bursts of one picture, and no two pictures of a class are alike."""
    for name, burst, shot in np.ndindex(2, 5, 4):
        pixels = sky("lumpy", 10 * name + burst)
        pixels[0, shot] = 0
        (tmp_path / "all" / str(name)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "all" / str(name) / f"{burst}_{shot}.png")
    result = jobs.sky_train(tmp_path / "all", tmp_path / "m", descriptor="lbp", metric="chi2")
    assert result.validation.total == 40
    assert result.validation.accuracy < 0.85  # shuffled folds give 1


def test_tdlbp_is_torchvisions_maps_and_the_model_carries_its_weights(cameras, trunk, tmp_path):
    weights = shutil.copy(trunk[0], tmp_path)
    jobs.sky_train(cameras[1], tmp_path / "m", preset="paper", weights=weights, layers="conv5, 4")
    Path(weights).unlink()
    pixels = sky("lumpy", 5, 224)
    with load_sky_model(tmp_path / "m").descriptor.running() as describe:
        values = describe(pixels)
    image = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        maps = trunk[1][:9](torch.tensor(image).float().permute(2, 0, 1)[None])
    sums = maps.reshape(8, 16, 112, 112).sum(1).numpy()
    assert values.shape == (2 * 756,)
    assert np.allclose(values[:756], lbp.pooled(lbp.histograms(sums), True, "counts"), atol=20)
    with pytest.raises(CloudmaskError, match="does not hold the weights of vgg19"):
        jobs.sky_train(cameras[1], tmp_path / "m", preset="paper", weights=trunk[0], layers=8)


def test_the_default_needs_no_option_and_then_no_network(cameras, tmp_path, monkeypatch):
    model = jobs.sky_train(cameras[0], tmp_path / "m", target=cameras[1])
    assert (model.method, model.validation.accuracy) == ("dinov2 with linear", 1)
    import huggingface_hub

    real = huggingface_hub.hf_hub_download

    def offline(*arguments, local_files_only=False, **options):
        if not local_files_only:
            raise ConnectionError("no network")
        return real(*arguments, local_files_only=True, **options)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    assert hub.fetch("dinov2").parent.name == hub.RELEASES["dinov2"].revision
    monkeypatch.setattr(hub, "WEIGHTS", "never-fetched")
    with pytest.raises(CloudmaskError, match=r"Cannot download .* \(no network\)"):
        hub.fetch("dinov2")


def test_our_graph_of_dinov2_is_the_published_network():
    repository, revision, _ = hub.RELEASES["dinov2"]
    network = Dinov2Model.from_pretrained(repository, revision=revision)
    pixels = sky("lumpy", 5, 224)
    with torch.no_grad():
        states = network(as_input(pixels[None]), output_hidden_states=True).hidden_states
        patches = [network.layernorm(states[block][0, 1:]) for block in dinov2.BLOCKS]
    expected = torch.cat([part for each in patches for part in (each.mean(0), each.std(0))])
    np.testing.assert_allclose(dinov2.load()(pixels), expected, atol=2e-3)


def test_fine_tuning_changes_the_first_layer_and_learns():
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.AdaptiveAvgPool2d(32), torch.nn.Flatten()
    network = torch.nn.Sequential(*layers)
    network.classifier = torch.nn.Sequential(torch.nn.Identity())
    before, labels = layers[0].weight.clone(), np.arange(32) % 2
    photos = np.broadcast_to(255 * labels[:, None, None, None].astype(np.uint8), (32, 8, 8, 3))
    tuning.fine_tune(network, photos.__getitem__, labels, 3, 0, lambda _: None)
    assert not torch.equal(before, layers[0].weight)
    assert network(tuning.as_input(photos[:2].copy())).argmax(1).tolist() == [0, 1]


def test_no_test_photo_reaches_fine_tuning(cameras, trunk, tmp_path, monkeypatch):
    from cloudmask_core.sky.predictions import Predictions

    seen, overlaps, load, add = set(), [], vgg.load, Predictions.add

    def tune(network, read, labels, *_):
        seen.clear()
        seen.update(read(n).tobytes() for n in range(len(labels)))

    def judge(self, chosen, *predictions):
        tested = {read_photo(self._paths[n]).pixels.tobytes() for n in np.flatnonzero(chosen)}
        overlaps.append((len(seen), len(tested), len(seen & tested)))
        return add(self, chosen, *predictions)

    monkeypatch.setattr(vgg, "load", lambda backbone, path, _: load(backbone, path, 1))
    monkeypatch.setattr(tuning, "fine_tune", tune)
    monkeypatch.setattr(Predictions, "add", judge)
    options = {"descriptor": "tdlbp", "weights": trunk[0], "layers": 1, "fine_tune": 1}
    jobs.sky_evaluate(*cameras, tmp_path / "r.html", draws=1, **options)
    jobs.sky_train(cameras[0], tmp_path / "m", target=cameras[1], **options)
    assert overlaps == [(30, 6, 0), (24, 12, 0), (33, 3, 0)]


def test_classify_skips_the_unreadable_and_writes_time_place_and_text(tmp_path, caplog):
    old = write_view(tmp_path / "old", 3)
    (old / "lumpy").rename(old / "=<b>雲")
    jobs.sky_train(old, tmp_path / "m", descriptor="lbp")
    photos = write_located(tmp_path / "photos/deep/A.JPG").parents[1]
    shutil.copy(old / "smooth/0.png", photos / "plain.png")
    (photos / "broken.jpg").write_text("no photo")
    outputs = {"layer": tmp_path / "l.gpkg", "report": tmp_path / "r.html"}
    result = jobs.sky_classify(photos, tmp_path / "t.csv", model=tmp_path / "m", **outputs)
    located, plain = (list(row.values()) for row in rows_of(result.output))
    assert [located[1], *located[3:]] == ["'=<b>雲", "2024-05-06T07:08:09", "-70.25", "-33.5"]
    assert [plain[1], *plain[3:]] == ["smooth", "", "", ""]
    assert list(result.skipped) == [str(photos / "broken.jpg")]
    assert "broken.jpg" in caplog.text
    assert pyogrio.read_info(result.layer, "sky_photos")["total_bounds"][:2] == (-70.25, -33.5)
    assert "<b>雲" not in Path(result.report).read_text("utf-8")


def test_evaluate_uses_the_shared_classes_in_both_directions(cameras, tmp_path):
    new = write_view(tmp_path / "new", 6, seed=3, names=["smooth", "grainy"])
    (new / "smooth").rename(new / "SMOOTH")
    shutil.copy(new / "grainy/0.png", new / "grainy/copy.png")
    result = jobs.sky_evaluate(cameras[0], new, tmp_path / "r.html", descriptor="lbp", draws=3)
    there, back = result.directions
    assert result.photos == {"grainy": [8, 6], "smooth": [8, 6]}
    assert (there.pooled.total, back.pooled.total, back.source) == (3 * 6, 3 * 8, "new")
    assert (there.half.accuracy, there.half.accuracy_spread, list(there.curve)) == (1, 0, [0, 2])


def test_bad_input_is_named_and_leaves_nothing(cameras, model, scene, tmp_path, capsys):
    old, out = str(cameras[0]), ["-o", str(tmp_path / "out.html")]
    sky_model = jobs.sky_train(old, tmp_path / "m", descriptor="lbp").output
    for arguments, message in (
        (["sky", "train", "--source", f"{old}/smooth"], "have no classes"),
        (["sky", "train", "--source", old, "--metric", "chi2"], "chi2 compares histograms"),
        (["sky", "train", "--source", old, "--layers", "17"], "between 1 and 16"),
        (["sky", "train", "--source", old, "--parts", "3"], "--parts must be one of"),
        (["sky", "evaluate", "--source", old, "--target", old], "photos of its own"),
        (["sky", "classify", old, "--model", str(model)], "a model for masking scenes"),
        (["predict", str(scene), "--model", sky_model], "a model for classifying sky photos"),
    ):
        assert main(arguments + out) == 1
        assert message in capsys.readouterr().err
    assert files_in(tmp_path) == {"m"}


def test_the_bundled_model_names_a_clear_sky_and_no_night_blank_or_portrait(tmp_path):
    (photos := tmp_path / "photos/clear_sky").mkdir(parents=True)
    rng, fade = np.random.default_rng(0), np.linspace([70, 120, 200], [130, 170, 225], 200)
    stamped = np.zeros((200, 200, 3))
    stamped[4:10, 4:80] = 255
    frames = {
        "blue": fade[:, None] + rng.normal(0, 1, (200, 200, 1)),
        "black": stamped,
        "night": rng.normal(20, 6, (200, 200, 3)).clip(0),
        "white": np.full((200, 200, 3), 255),
        "grey": np.full((200, 200, 3), 128),
        "portrait": astronaut(),
    }
    for name, pixels in frames.items():
        Image.fromarray(pixels.astype(np.uint8)).save(photos / f"{name}.png")
    outputs = {"layer": tmp_path / "l.gpkg", "report": tmp_path / "r.html"}
    result = jobs.sky_classify(photos.parent, tmp_path / "t.csv", **outputs)
    said = {Path(row["file"]).stem: row["class"] for row in rows_of(result.output)}
    assert said == dict.fromkeys(frames, "unknown") | {"blue": "clear_sky"}
    assert (len(result.photos), result.photos["unknown"]) == (8, 5)
    assert result.scores.accuracy == pytest.approx(1 / 6)


def test_a_model_that_was_taught_the_night_names_it(tmp_path):
    old = write_view(tmp_path / "old", 4, names=["smooth", "grainy"])
    night = write_view(tmp_path / "night", 4, names=["lumpy"], dim=0.1)
    for said in "unknown", "lumpy":
        model = jobs.sky_train(old, tmp_path / "m", descriptor="lbp").output
        assert jobs.sky_classify(night, tmp_path / "t.csv", model=model).photos[said] == 4
        shutil.copytree(night, old, dirs_exist_ok=True)
