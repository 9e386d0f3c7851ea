import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.models import starter
from cloudmask_core.models.model import load_model, save_model


def rewritten(model, path, member, change):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == member and name.endswith(".json"):
                content = json.dumps(change(json.loads(content)))
            elif name == member:
                np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(content))))
                content = buffer.getvalue()
            target.writestr(name, content)
    return path


def test_a_model_is_a_manifest_plain_arrays_and_graphs_and_survives_a_round_trip(model, tmp_path):
    with zipfile.ZipFile(model) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy", "onnx"}
        manifest = json.loads(archive.read("manifest.json"))
    assert (manifest["version"], manifest["recipe"]["pixel_size"]) == (2, 30)
    save_model(load_model(model), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model.read_bytes()


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("scorer/children.npy", lambda a: a + 10**6),
        ("scorer/children.npy", lambda a: a * 0),
        ("scorer/feature.npy", lambda a: a * 1000),
        ("scorer/root.npy", lambda a: a - 5),
        ("scorer/output.npy", lambda a: a + 1),
        ("scorer/threshold.npy", lambda a: a[:-1]),
        ("scorer/value.npy", lambda a: a.astype(object)),
        ("network/head.weight.npy", lambda a: a[..., :2]),
        ("network/head.bias.npy", lambda a: a + 1),
        ("manifest.json", lambda m: m | {"classes": m["classes"][:2]}),
        ("manifest.json", lambda m: m | {"recipe": m["recipe"] | {"bands": ["B99"]}}),
        ("manifest.json", lambda m: []),
    ],
)
def test_a_model_that_would_mislead_a_kernel_is_refused(model, tmp_path, member, change):
    if member.startswith("network/"):  # which only format 1 has
        model = Path(__file__).with_name("models") / "svm.cloudmask"
    with pytest.raises(CloudmaskError, match="is damaged or is not a Cloudmask model"):
        load_model(rewritten(model, tmp_path / "bad", member, change))


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path):
    with pytest.raises(CloudmaskError, match="newer Cloudmask"):
        load_model(
            rewritten(model, tmp_path / "new", "manifest.json", lambda m: m | {"version": 9})
        )


def test_a_model_cut_short_anywhere_is_refused(model, tmp_path):
    content = model.read_bytes()
    for length in np.random.default_rng(0).integers(0, len(content), 20):
        (tmp_path / "cut").write_bytes(content[:length])
        with pytest.raises(CloudmaskError, match="is damaged"):
            load_model(tmp_path / "cut")


def test_the_bundled_models_are_small_six_class_models_with_one_network():
    paths = [starter.FOLDER / name for name in (starter.FOUR_BANDS, starter.SWIR)]
    assert sum(path.stat().st_size for path in paths) < 10e6
    four, swir = map(load_model, paths)
    assert list(four.classes) == list(swir.classes) == [2, 3, 4, 5, 6, 7]
    assert four.recipe.required == ("B02", "B03", "B04", "B08")
    assert four.recipe.network.digest == swir.recipe.network.digest
