"""Untrusted files and hostile surroundings: a clear error, and nothing lost."""

import io
import json
import os
import shutil
import struct
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from photos import write_view
from rasters import SIX_BANDS, files_in, read, write, write_safe

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.models.model import load_model
from cloudmask_core.scene import stac
from cloudmask_core.sensors import safe
from cloudmask_core.sky.model import load_sky_model

MODELS = Path(__file__).with_name("models")  # of format 1: never to be made again
EXPECTED = json.loads((MODELS / "expected.json").read_text())
ROUNDS = int(os.environ.get("CLOUDMASK_FUZZ", 60))
ODD = [None, True, -1, 0, 2**40, 1e300, float("nan"), "", "x", [], [[]], {}, ["B02"], {"a": 1}]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_of_format_1_gives_what_it_gave(name, scene, tmp_path):
    path = MODELS / f"{name}.cloudmask"
    if name.startswith("sky"):
        found = jobs.sky_classify(write_view(tmp_path, 2, 9), tmp_path / "t.csv", model=path).photos
    else:
        found = jobs.predict(scene, tmp_path / "m.tif", model=path).percentages
    assert found == pytest.approx(EXPECTED[name], abs=0.1)


def mutated(value, rng):
    """JSON with one part, at any depth, replaced by something odd."""
    if not (isinstance(value, dict | list) and value and rng.random() < 0.85):
        return ODD[rng.integers(len(ODD))]
    value = value.copy()
    key = (list(value) if isinstance(value, dict) else range(len(value)))[rng.integers(len(value))]
    value[key] = mutated(value[key], rng)
    return value


def mutated_array(array, rng):
    changed = array.copy().reshape(-1)
    if changed.size and rng.random() < 0.7:
        with np.errstate(all="ignore"):
            odd = np.array([-(2**31), -2, -1, 0, 1, 255, 2**31 - 1, changed.max()], float)
            changed[rng.integers(changed.size)] = rng.choice(odd).astype(changed.dtype)
        return changed.reshape(array.shape)
    forms = changed, changed[:0], array[None], array.T, array.astype(str), array.astype(float)
    return forms[rng.integers(len(forms))]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_changed_model_is_refused_or_runs(name, tmp_path):
    with zipfile.ZipFile(MODELS / f"{name}.cloudmask") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    own = [m for m in members if m.startswith(("scorer", "head", "refinement"))]
    rng, refused, path = np.random.default_rng(0), 0, tmp_path / "changed"
    for turn in range(ROUNDS):
        if turn % 2:
            change = {
                "manifest.json": json.dumps(mutated(json.loads(members["manifest.json"]), rng))
            }
        else:
            array = np.load(io.BytesIO(members[member := rng.choice(own)]))
            np.save(buffer := io.BytesIO(), mutated_array(array, rng))
            change = {member: buffer.getvalue()}
        with zipfile.ZipFile(path, "w") as archive:
            for member, content in (members | change).items():
                archive.writestr(member, content)
        try:
            model = (load_sky_model if name.startswith("sky") else load_model)(path)
        except CloudmaskError:
            refused += 1
            continue
        if name.startswith("sky"):
            said = model.head.classify(rng.random((3, model.descriptor.length)))[0]
            assert set(said) <= set(range(len(model.classes)))
        else:
            planes = rng.random((len(model.used), 8, 9), np.float32)
            assert model.probabilities(planes).shape == (len(model.classes), 8, 9)
    assert 0 < refused < ROUNDS


def test_a_zip_that_lies_about_its_size_is_not_expanded(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", bytes(1 << 24))
    honest, content = struct.pack("<I", 1 << 24), (tmp_path / "bomb").read_bytes()
    for size, cause in (1 << 30, "expands to over"), (10, "Bad CRC"):
        at = content.rindex(b"PK\1\2") + 24
        assert content[at : at + 4] == honest
        (tmp_path / "bomb").write_bytes(content[:at] + struct.pack("<I", size) + content[at + 4 :])
        with pytest.raises(CloudmaskError, match=cause):
            load_model(tmp_path / "bomb")


@pytest.fixture
def product(simulated, tmp_path):
    bands = {b: (20, plane + 1000) for b, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    return write_safe(tmp_path / "in", bands)


def test_damaged_xml_is_refused_or_read_and_entities_are_off(product):
    xml, rng = product / "MTD_MSIL2A.xml", np.random.default_rng(0)
    text, pieces = xml.read_bytes(), [b"", b"<", b"\0", b"nan", b"-", b"../", b"9" * 400, b"\xff"]
    for _ in range(10 * ROUNDS):
        at = rng.integers(len(text))
        xml.write_bytes(
            text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(4) :]
        )
        with suppress(CloudmaskError):
            found = safe.read_folder(xml)
            assert all(Path(band.path).is_relative_to(product) for band in found.bands.values())
            assert np.isfinite(list(found.declared.offsets.values())).all()
    xml.write_bytes(b'<!DOCTYPE a [<!ENTITY q "10000">]>' + text.replace(b">10000<", b">&q;<"))
    with pytest.raises(CloudmaskError, match="is damaged"):
        safe.read_folder(xml)


def test_a_damaged_stac_item_is_an_item_or_none():
    asset = {"href": "B02.tif", "gsd": 10, "raster:bands": [{"offset": -0.1}], "eo:bands": [{}]}
    item = {"stac_version": "1", "properties": {}, "links": [{}], "assets": {"blue": asset}}
    rng = np.random.default_rng(0)
    for _ in range(10 * ROUNDS):
        found = stac.parse_item(json.dumps(mutated(item, rng)).encode())
        assert found is None or all(isinstance(href, str) for href in found.assets.values())


@pytest.mark.parametrize("kept", [0.0, 0.3, 0.9])
def test_a_file_cut_short_is_named_and_the_earlier_mask_stays(product, simulated, tmp_path, kept):
    zipped = Path(shutil.make_archive(tmp_path / "in/p", "zip", product))
    stack = write(tmp_path / "in/s.tif", simulated[0], tiled=True)
    (tmp_path / "out").mkdir()
    (mask := tmp_path / "out/mask.tif").write_text("earlier")
    for scene, file in (
        (zipped, zipped),
        (stack, stack),
        (product, next(product.rglob("*B08*.jp2"))),
    ):
        file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
        with pytest.raises(CloudmaskError, match=f"{file.name}.* damaged"):
            jobs.predict(scene, mask, bands=SIX_BANDS)
    assert (files_in(mask.parent), mask.read_text()) == ({"mask.tif"}, "earlier")


def test_a_folder_that_cannot_be_written_and_a_stack_that_would_not_fit(
    scene, tmp_path, monkeypatch
):
    with pytest.raises(CloudmaskError, match="Cannot write in"):
        jobs.predict(scene, scene / "mask.tif")
    usage = shutil.disk_usage(tmp_path)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(CloudmaskError, match="its disk has 1 MB free"):
        jobs.features(scene, tmp_path / "stack.tif")
    assert not files_in(tmp_path)


def test_two_runs_at_once_leave_one_whole_mask(scene, tmp_path):
    command = [sys.executable, "-m", "cloudmask_core", "predict", scene, "-o", tmp_path / "m.tif"]
    children = [subprocess.Popen([*command, "--resolution", size]) for size in ("30", "60")]
    assert [child.wait() for child in children] == [0, 0]
    assert read(tmp_path / "m.tif").shape in [(256, 256), (128, 128)]
    assert files_in(tmp_path) == {"m.tif", "m.tif.aux.xml"}
