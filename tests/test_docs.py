"""The manual's examples run as they are written."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from rasters import box, read, write_layer, write_mask
from seasons import ground, write_dates

from cloudmask_core.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


WITH_EXAMPLES = [page for page in PAGES[1:] if re.search("```(sh|python)", page.read_text("utf-8"))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: f"{page.parent.name}-{page.stem}")
def test_a_pages_examples_run(page, scene, labels, cameras, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in scene, labels:
        shutil.copy(path, tmp_path)
    for folder in cameras:
        shutil.copytree(folder, folder.name)
    write_layer("drawn.geojson", [(box(0, 0, 4, 4), "water")])
    write_layer("fields.geojson", [(box(0, 0, 4, 4), "rye")])
    write_dates(tmp_path / "season", [ground()] * 4)
    write_layer("reference.geojson", [(box(0, 0, 4, 4), "cloud"), (box(8, 8, 12, 12), "clear")])
    for name, codes in ("scl", [0, 0, 9, 10, 3, 4, 6, 11]), ("fmask", [0, 0, 4, 4, 2, 0, 1, 3]):
        write_mask(f"{name}.tif", np.array(codes)[read(labels)])
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, names)
        else:
            assert {main(shlex.split(line)[1:]) for line in code.splitlines()} == {0}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_readmes_commands_run(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(scene, tmp_path)
    write_dates(tmp_path / "scenes", [ground()] * 2)
    write_layer("fields.geojson", [(box(0, 0, 4, 4), "rye")])
    lines = re.findall(r"^cloudmask (.*)", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert [main(shlex.split(line)) for line in lines] == [0] * 4


def test_the_reference_has_every_algorithm_and_only_real_keys():
    pinned = json.loads((ROOT / "tests/plugin/parameters.json").read_text("utf-8"))
    rows = re.findall(
        r"^\| `cloudmask:(.*?)`(.*)", (ROOT / "docs/qgis.md").read_text("utf-8"), re.M
    )
    assert {name for name, _ in rows} == set(pinned)
    for name, row in rows:
        assert set(re.findall(r"`([A-Z_\d]+)`", row)) <= {
            *pinned[name],
            *pinned[name]["outputs"].split(),
        }
