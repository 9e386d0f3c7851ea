"""A model file carries its networks' graphs, of any shape; those of format 1 are migrated."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from rasters import SIX_BANDS, read, write

from cloudmask_core import jobs
from cloudmask_core.engine import sources
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.features.network import Network
from cloudmask_core.features.recipe import Recipe
from cloudmask_core.models.model import load_model, save_model
from cloudmask_core.models.starter import starter_network
from cloudmask_core.models.unet import unet

MODELS = Path(__file__).with_name("models")
FOUR = SIX_BANDS[:4]


def test_a_stack_of_format_1_gives_its_mask_and_trains_a_model_for_scenes(simulated, tmp_path):
    stack, part = MODELS / "stack.tif", np.s_[..., 100:148, 100:148]
    mask = jobs.predict(stack, tmp_path / "m.tif").output
    released = np.array([0, 0, 547, 0, 564, 1190, 3])  # from the trees that were bundled then
    assert np.bincount(read(mask).ravel(), minlength=8)[:7] == pytest.approx(released, abs=70)
    scene = write(tmp_path / "s.tif", simulated[0][:4][part], FOUR)
    old = {"model": MODELS / "svm.cloudmask", "features": "S+N", "offset": 0}
    planes = read(jobs.features(scene, tmp_path / "f.tif", **old).output)
    np.testing.assert_allclose(planes, read(stack), atol=1e-3)
    model = jobs.train(stack, mask, tmp_path / "own", classifier="svm", folds=0).output
    again = read(jobs.predict(scene, tmp_path / "o.tif", model=model, offset=0).output)
    assert np.mean(again == read(mask)) > 0.9


@pytest.mark.parametrize("name", ["svm", "resnet"])
def test_a_model_of_format_1_gives_the_same_mask_once_saved_again(scene, tmp_path, name):
    old = shutil.copy(MODELS / f"{name}.cloudmask", tmp_path / "old")
    save_model(load_model(Path(old)), tmp_path / "new")
    masks = [jobs.predict(scene, tmp_path / f"{n}.tif", model=tmp_path / n) for n in ("old", "new")]
    assert np.array_equal(*(read(mask.output) for mask in masks))


def deeper_unet():
    shapes = {"stem": (1, 10, 8), "decode0": (1, 8, 8), "head": (1, 8, 5)}
    for level in range(1, 6):
        shapes |= {f"down{level}": (2, 8, 8)}
        shapes |= {f"{part}{level}": (3, 8, 8) for part in ("encode", "decode")}
    rng, arrays = np.random.default_rng(0), {}
    for name, (size, inputs, outputs) in shapes.items():
        weight = rng.normal(0, (2 / size**2 / inputs) ** 0.5, (size, size, inputs, outputs))
        arrays |= {f"{name}.weight": weight, f"{name}.bias": np.full(outputs, 0.1)}
    return unet(arrays)


def foreign_network():
    """Written with ONNX's own tools, and with no part of ours."""
    graph = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 18]>
        g (float[1, c, h, w] planes, int64[c] channels) => (float[1, 5, y, x] out) {
            out = AveragePool<kernel_shape = [5, 5]>(planes)
        }"""
    )
    return Network(graph.SerializeToString(), FOUR, (), (0.1,) * 4, 1, 0, tuple("vbgrn"), 2)


@pytest.mark.parametrize("make", [deeper_unet, foreign_network])
def test_a_network_of_another_shape_needs_no_other_change(
    scene, labels, tmp_path, monkeypatch, make
):
    recipe = Recipe(FOUR, "N", 30, network=make())
    result = jobs.train(scene, labels, tmp_path / "m", features=recipe, rounds=8, samples=4000)
    assert result.validation.balanced_accuracy > 0.4
    whole = read(jobs.predict(scene, tmp_path / "a.tif", model=result.output).output)
    monkeypatch.setattr(sources, "BLOCKS", {0: (64, 192)})
    assert np.array_equal(
        read(jobs.predict(scene, tmp_path / "b.tif", model=result.output).output), whole
    )


def name_a_file(model):
    model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    model.graph.initializer[0].external_data.add(key="location", value="secret.txt")


def loop(model):
    model.graph.node.append(onnx.helper.make_node("Loop", [], [], body=model.graph))


def call_a_library(model):
    model.graph.node[0].domain = "custom"


@pytest.mark.parametrize("change", [name_a_file, loop, call_a_library])
def test_a_graph_can_neither_name_a_file_nor_run_code(change):
    change(model := onnx.load_model_from_string(starter_network().graph))
    with pytest.raises(ValueError, match="more than plain operators"):
        replace(starter_network(), graph=model.SerializeToString())


def test_a_graph_that_does_not_fit_its_settings_is_an_error(scene, model, tmp_path):
    loaded = load_model(model)
    recipe = replace(loaded.recipe, network=replace(loaded.recipe.network, halo=30))
    save_model(replace(loaded, recipe=recipe), tmp_path / "wrong")
    with pytest.raises(CloudmaskError, match="network cannot be run"):
        jobs.predict(scene, tmp_path / "m.tif", model=tmp_path / "wrong")
