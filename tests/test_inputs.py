"""Scenes as each archive delivers them. Every form must give the mask of the same reflectance."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
from affine import Affine
from rasters import SIX_BANDS, about, at, read, write, write_mask

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote

COMMON = dict(zip(SIX_BANDS, ("blue", "green", "red", "nir", "swir16", "swir22"), strict=True))


@pytest.fixture(scope="module")
def expected(scene, tmp_path_factory):
    """The mask for each level, which the bundled network is told."""
    path, levels = tmp_path_factory.mktemp("expected") / "m.tif", {"L2A": "l2a", "unknown": "auto"}
    return {tag: read(jobs.predict(scene, path, level=n).output) for tag, n in levels.items()}


@pytest.fixture
def same(expected, tmp_path):
    def check(scene, **options):
        mask = read(jobs.predict(scene, tmp_path / "out/mask.tif", **options).output)
        return (
            np.mean(mask == expected[about(tmp_path / "out/mask.tif")["CLOUDMASK_LEVEL"]]) > 0.998
        )

    return check


def band_files(folder, image, pattern):
    return [write(folder / pattern.format(b), v) for b, v in zip(SIX_BANDS, image, strict=True)]


def write_item(folder, image, links=(), raster=None, query="", **properties):
    files = band_files(folder, image, "T31 é_{}.tif")
    assets = {
        COMMON[band]: {"href": f"./{path.name}{query}", "raster:bands": [raster or {}]}
        for band, path in zip(SIX_BANDS, files, strict=True)
    }
    assets["visual"] = {"href": "TCI.tif", "eo:bands": [{"name": b} for b in SIX_BANDS[:3]]}
    item = {"stac_version": "1.0.0", "id": "S2B_L2A", "links": list(links), "assets": assets}
    properties["s2:processing_baseline"] = "05.10"
    (folder / "item.json").write_text(json.dumps(item | {"properties": properties}))
    return folder / "item.json"


@pytest.fixture(params=["ranges", "whole files"])
def server(request, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [sys.executable, Path(__file__).with_name("file_server.py"), request.param]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as child:
        yield f"http://127.0.0.1:{int(child.stdout.readline())}"
        child.kill()


def test_a_stac_item_and_a_cog_over_http(server, simulated, scene, tmp_path, same, caplog):
    caplog.set_level("INFO")
    query = "?sig=KEY" * remote.serves_ranges(f"{server}/{Path(shutil.copy(scene, tmp_path)).name}")
    write_item(tmp_path, simulated[0] + 1000, raster={"offset": -0.1}, query=query)
    assert same(f"{server}/item.json?token=KEY")
    rasterio.shutil.copy(scene, tmp_path / "cog.tif", driver="COG")
    assert same(f"{server}/cog.tif{query}")
    if not query:
        with pytest.raises(CloudmaskError, match="only whole files"):
            same(f"{server}/cog.tif?sig=KEY")
    assert "KEY" not in caplog.text + str(about(tmp_path / "out/mask.tif"))
    with pytest.raises(CloudmaskError, match=r"Cannot fetch \S+/gone.json \(HTTP Error 404"):
        same(f"{server}/gone.json?sig=KEY")


def test_an_item_from_a_server_cannot_point_at_this_disk(server, scene, tmp_path, same):
    assets = {band: {"href": scene.as_uri()} for band in SIX_BANDS}
    item = {"stac_version": "1.0.0", "properties": {}, "assets": assets}
    (tmp_path / "item.json").write_text(json.dumps(item))
    with pytest.raises(CloudmaskError, match="No asset of item"):
        same(f"{server}/item.json")


def test_planetary_computer_keeps_the_offset(simulated, tmp_path, same):
    links = [{"href": "https://planetarycomputer.example/api"}]
    item = write_item(tmp_path / "pc", simulated[0] + 1000, links)
    assert same(item)
    assert same(item.parent)
    band_files(
        item.parent, simulated[0], "T31 é_{}.tif"
    )  # harmonized, with the item left as it was
    assert same(item)


def test_earth_searchs_claim_of_an_offset_is_not_believed(simulated, tmp_path, same, unsure):
    flag = {"earthsearch:boa_offset_applied": False}
    with pytest.raises(CloudmaskError, match="--offset"):
        same(write_item(tmp_path, simulated[0] + 1000, raster={"offset": -0.1}, **flag))


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float32", 1)])
def test_copernicus_browsers_zip(simulated, tmp_path, same, dtype, white):
    image = (simulated[0] / 1e4).clip(0, 1) * white
    name = "2024-05-06-00_00_2024-05-06-23_59_Sentinel-2_L2A_{}_(Raw).tiff"
    band_files(tmp_path / "b", image.astype(dtype), name)
    assert same(shutil.make_archive(tmp_path / "Browser_images", "zip", tmp_path / "b"))


def test_earth_engines_files_a_vrt_and_odd_paths(simulated, scene, tmp_path, same):
    files = band_files(
        tmp_path / "a b [1] {x} #%&!雲", simulated[0].astype("f8"), "download.{}.tif"
    )
    assert same(files)
    assert same(files[0].parent)
    assert same(
        [shutil.copy(f, tmp_path / f"{n}.tif") for n, f in enumerate(files)], bands=SIX_BANDS
    )
    rasterio.shutil.copy(scene, tmp_path / "scene.vrt", driver="VRT")
    assert same(tmp_path / "scene.vrt")


def test_degrees_feet_and_no_crs(simulated, tmp_path, same):
    step, scene = 30 / 111_320, partial(write, tmp_path / "s.tif", simulated[0], SIX_BANDS)
    assert same(scene(Affine(2 * step, 0, 10, 0, -step, 60), "EPSG:4326"))
    assert same(scene(at(30 / 0.3048), "EPSG:2263"))
    assert same(scene(crs=None), pixel_size=30)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image: (image / 20).clip(1, 255).astype("u1"), "8-bit"),
        (lambda image: (image / 10).clip(1, 255).astype("u2"), "none passes 255"),
        (lambda image: (image / 100).astype("f4"), "per cents"),
        (lambda image: (image * 6.5535).clip(0, 65535).astype("u2"), "stretched to 65535"),
    ],
)
def test_another_scale_is_never_taken_for_reflectance(simulated, tmp_path, same, change, cause):
    with pytest.raises(CloudmaskError, match=cause):
        same(write(tmp_path / "s.tif", change(simulated[0]), SIX_BANDS))


def test_a_mask_is_not_a_scene(labels, simulated, tmp_path, same):
    for mask in labels, write(tmp_path / "qa.tif", simulated[1].astype("u2")):
        with pytest.raises(CloudmaskError, match="a mask"):
            same(mask)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,class\n500025.0,4999995,cloud\n500055.5,4999995,cloud\n",
        "Points\n\nClass;Easting;Northing\ncloud;500.025,0;4.999.995\n;;\nCloud;500.055,5;4.999.995\n",
        'wkt\tlabel\n"POINT (500025 4999995)"\tcloud\nPOINT(500055 4999995)\tcloud',
        "lat;lon;class\n45,153432;3,000318;cloud\n45,153432;3,000700;cloud\n",
    ],
)
def test_labels_in_a_table(tmp_path, text):
    (tmp_path / "points.csv").write_text(text)
    mask = write_mask(tmp_path / "m.tif", [[2, 5], [5, 5]])
    result = jobs.compare(tmp_path / "points.csv", mask, tmp_path / "r.html", legend="cloudmask")
    assert (result.maskers[0].pool.total, result.maskers[0].pool.accuracy) == (2, 0.5)


def test_bands_of_two_scenes_are_never_mixed(simulated, scene, tmp_path, same):
    with pytest.raises(CloudmaskError, match="must each be one band"):
        same([scene] * 4, bands=SIX_BANDS[:4])
    band_files(tmp_path / "z/2023", simulated[0], "{}.tif")[0].unlink()
    band_files(tmp_path / "z/2024", simulated[0], "{}.tif")
    band_files(tmp_path / "f", simulated[0], "20230101_{}.tif")[3].rename(
        tmp_path / "f/20240101_B08.tif"
    )
    for scene in shutil.make_archive(tmp_path / "z", "zip", tmp_path / "z"), tmp_path / "f":
        with pytest.raises(CloudmaskError, match="more than one scene"):
            same(scene)


def test_the_item_that_lists_the_files_describes_them_in_a_zip_too(simulated, tmp_path, same):
    folder = write_item(tmp_path / "s", simulated[0] + 1000, raster={"offset": -0.1}).parent
    old = {"stac_version": "1.0.0", "properties": {"s2:processing_baseline": "02.14"}}
    (folder / "a.json").write_text(json.dumps(old))
    assert same(folder)
    assert same(shutil.make_archive(folder, "zip", folder))
