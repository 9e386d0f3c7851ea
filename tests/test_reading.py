"""Damaged files, flaky servers and bands that do not belong together."""

import json
import logging
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasters import SIX_BANDS, at, read, write, write_safe

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError, without_secrets
from cloudmask_core.io import gdal, remote

FOUR = SIX_BANDS[:4]
JP2 = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}


@pytest.fixture(scope="module")
def wide(simulated):
    return np.tile(simulated[0][:4], (1, 2, 5))


@pytest.fixture
def mask(tmp_path):
    def run(scene, **options):
        return read(jobs.predict(scene, tmp_path / "out/m.tif", threads=2, **options).output)

    return run


def stack_in_a_vrt(path, files):
    with rasterio.open(files[0]) as first:
        size = f'rasterXSize="{first.width}" rasterYSize="{first.height}"'
        place = (
            f"<SRS>{first.crs}</SRS><GeoTransform>{str(first.get_transform())[1:-1]}</GeoTransform>"
        )
    bands = "".join(
        f'<VRTRasterBand dataType="UInt16" band="{number}"><Description>{band}</Description>'
        f"<SimpleSource><SourceFilename>{file}</SourceFilename></SimpleSource></VRTRasterBand>"
        for number, (band, file) in enumerate(zip(FOUR, files, strict=True), 1)
    )
    path.write_text(f"<VRTDataset {size}>{place}{bands}</VRTDataset>")
    return path


@pytest.mark.parametrize("size", [10, 30])
@pytest.mark.parametrize("kept", [0.5, 0.98])
def test_a_tiled_jpeg_2000_cut_short_fails_the_job(wide, mask, tmp_path, size, kept):
    safe = write_safe(
        tmp_path, {b: (size, v) for b, v in zip(FOUR, wide, strict=True)}, offset=0, tile=128
    )
    files = sorted(safe.rglob("*.jp2"))
    files[1].write_bytes(files[1].read_bytes()[: int(kept * files[1].stat().st_size)])
    for scene in safe, stack_in_a_vrt(tmp_path / "s.vrt", files):
        with pytest.raises(CloudmaskError, match="damaged"):
            mask(scene)
    with ThreadPoolExecutor(1) as worker, pytest.raises(CloudmaskError, match="damaged"):
        worker.submit(mask, safe).result()


def test_a_damaged_tile_a_short_envi_file_and_a_missing_source_fail_it(wide, mask, tmp_path):
    tiff = write(tmp_path / "s.tif", wide, FOUR, tiled=True, compress="deflate")
    content = bytearray(tiff.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 2000] = bytes(2000)
    tiff.write_bytes(content)
    envi = write(tmp_path / "e.img", wide, FOUR, driver="ENVI")
    envi.write_bytes(envi.read_bytes()[:-50_000])
    files = [write(tmp_path / f"{band}.tif", v) for band, v in zip(FOUR, wide, strict=True)]
    vrt = stack_in_a_vrt(tmp_path / "s.vrt", files)
    files[2].unlink()
    rasterio.shutil.copy(envi, over := tmp_path / "e.vrt", driver="VRT")
    for scene in tiff, envi, vrt, over:
        with pytest.raises(CloudmaskError, match="cannot be read"):
            mask(scene)


def test_an_error_that_rasterio_only_logs_is_heard(tmp_path):
    (tmp_path / "junk.tif").write_bytes(b"II*\0\xff\xff\0\0")

    def open_and_go_on():
        with gdal.strictly(), pytest.raises(rasterio.errors.RasterioIOError):
            rasterio.open(tmp_path / "junk.tif")

    with pytest.raises(rasterio.errors.RasterioError, match="directory"):
        open_and_go_on()


def test_a_zip_with_a_bad_checksum_fails_it_and_braces_in_its_path_do_not(wide, mask, tmp_path):
    (path := tmp_path / "a}b/bands.zip").parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        for band, values in zip(FOUR, wide, strict=True):
            archive.write(write(tmp_path / f"{band}.tif", values), f"{band}.tif")
    assert mask(path).all()
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)
    with pytest.raises(CloudmaskError, match="damaged zip"):
        mask(path)


@pytest.mark.parametrize("suffix", ["jp2", "tif"])
def test_stale_pyramids_change_nothing(unsure, simulated, mask, tmp_path, suffix):
    large = np.tile(simulated[0][:4], (1, 2, 7))
    options = JP2 if suffix == "jp2" else {}
    files = [
        write(tmp_path / f"b/{band}.{suffix}", values + 1000, transform=at(10), **options)
        for band, values in zip(FOUR, large, strict=True)
    ]
    expected = mask(files, offset=-1000)
    for file, values in zip(files, large, strict=True):
        with (
            rasterio.Env(TIFF_USE_OVR=True),
            rasterio.open(write(tmp_path / "t.tif", values), "r+") as other,
        ):
            other.build_overviews([2, 8])
        shutil.move(tmp_path / "t.tif.ovr", f"{file}.ovr")
    assert np.array_equal(mask(files, offset=-1000), expected)
    with pytest.raises(CloudmaskError, match="Cannot tell"):
        mask(files)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(remote, "PAUSES", (0.01, 0.01, 0.01))
    monkeypatch.setitem(gdal.SETTINGS, "GDAL_HTTP_RETRY_DELAY", 0.01)
    command = [sys.executable, Path(__file__).with_name("file_server.py"), "ranges"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as child:
        yield f"127.0.0.1:{int(child.stdout.readline())}"
        child.kill()


@pytest.mark.parametrize("layout", [{}, {"tiled": True}, {"tiled": True, "compress": "deflate"}])
def test_a_passing_fault_is_retried_and_a_lasting_one_fails(
    server, wide, mask, tmp_path, caplog, layout
):
    caplog.set_level(logging.INFO)
    expected = mask(write(tmp_path / "s.tif", wide, FOUR, **layout))
    for fault in "503-1", "503-4", "drop-1", "drop-3":
        assert np.array_equal(mask(f"http://{server}/{fault}/s.tif?sig=KEY"), expected)
    for fault in "503-999", "drop-999":
        with pytest.raises(CloudmaskError, match="cannot be read from its server"):
            mask(f"http://{server}/{fault}/s.tif?sig=KEY")
    assert "KEY" not in caplog.text


def test_an_item_is_fetched_again_and_a_login_is_used(server, scene, labels, mask, tmp_path):
    shutil.copy(scene, tmp_path)
    shutil.copy(labels, tmp_path)
    assert np.array_equal(mask(f"http://me:p%40ss@{server}/login/scene.tif"), mask(scene))
    with pytest.raises(CloudmaskError, match=r"fetch http://127\S+ .* a login"):
        mask(f"http://me:wrong@{server}/login/scene.tif")
    (tmp_path / "item.json").write_text("{}")
    with pytest.raises(CloudmaskError, match="is not one STAC item"):
        mask(f"http://{server}/503-2/item.json")
    address = f"http://me:p%40ss@{server}/login/labels.tif?sig=KEY"
    result = jobs.compare(address, address, tmp_path / "r.html", table=tmp_path / "t.csv")
    written = (tmp_path / "r.html").read_text("utf-8") + (tmp_path / "t.csv").read_text("utf-8")
    assert "sig=" not in written + json.dumps(result.scenes) + str(result.ranking)


@pytest.mark.parametrize(
    "text",
    [
        "https://me:SECRET@host/a.tif does not exist.",
        "No such file: '/home/a/https:/host/a b.tif?se=1&sig=SECRET'.",
        "/vsicurl?empty_dir=yes&url=https%3A%2F%2Fhost%2Fa.tif%3Fsig%3DSECRET: band 1",
        "Unrecognized arguments: https://host/a.tif?SECRET; see --help.",
        "PG:host=a password=SECRET",
    ],
)
def test_no_secret_stays_in_a_message(text):
    assert "SECRET" not in str(CloudmaskError(text))
    assert without_secrets("Is its disk full? Give 0=clear.") == "Is its disk full? Give 0=clear."


@pytest.mark.parametrize(
    "patterns",
    [
        ("T33TVL_20230101T100000_{}.tif", "T33TVL_20240601T100000_{}.tif"),
        ("T33TVL_20230101T100000_{}.tif", "T33TVL_20230101T101500_{}.tif"),
        ("2023-01-01/{}.tif", "2023-01-06/{}.tif"),
        ("HLS.S30.2023150T100000.{}.tif", "HLS.S30.2023180T100000.{}.tif"),
        ("site_10-06-2023_{}.tif", "site_20-06-2023_{}.tif"),
        ("site_2023-06_{}.tif", "site_2023-07_{}.tif"),
        ("T33TVL_{}.tif", "T33TVM_{}.tif"),
        ("S2A_{}.tif", "LC08_{}.tif"),
        ("L1C/{}.tif", "L2A/{}.tif"),
    ],
)
def test_bands_of_different_scenes_never_make_one(simulated, mask, tmp_path, patterns):
    names = [patterns[band == "B08"].format(band) for band in FOUR]
    files = [write(tmp_path / n, values) for n, values in zip(names, simulated[0], strict=False)]
    stack = write(tmp_path / "s.tif", simulated[0][:4], names)
    for scene in files, stack, stack_in_a_vrt(tmp_path / "s.vrt", files):
        with pytest.raises(CloudmaskError, match="more than one scene"):
            mask(scene, bands=FOUR)


@pytest.mark.parametrize(
    ("file", "pattern", "numbers", "cause"),
    [
        ("LE07_L1TP_198031_20200627.tif", "B{}", (1, 2, 3, 4, 8), "Landsat"),
        ("export.tif", "SR_B{}", (1, 2, 3, 4, 5), "Landsat"),
        ("export.tif", "b{}", range(1, 11), "only counted from 1"),
    ],
)
def test_another_sensors_numbers_are_not_sentinel_2s(
    simulated, mask, tmp_path, file, pattern, numbers, cause
):
    values = simulated[0][np.arange(len(numbers)) % 6]
    scene = write(tmp_path / file, values, [pattern.format(number) for number in numbers])
    with pytest.raises(CloudmaskError, match=cause):
        mask(scene)
    assert mask(scene, bands="blue,green,red,nir" + ",-" * (len(numbers) - 4)).all()


def test_an_open_raster_is_a_scene_and_an_array_is_not(simulated, scene, mask):
    with rasterio.open(scene) as dataset:
        assert np.array_equal(mask(dataset), mask(scene))
    with pytest.raises(CloudmaskError, match=r"takes a path.* ndarray.* mask_array"):
        mask(simulated[0])


def test_a_vrt_that_coarsens_reads_no_pyramid(simulated, mask, tmp_path):
    source = write(tmp_path / "s.tif", simulated[0], SIX_BANDS)
    rasterio.shutil.copy(source, vrt := tmp_path / "s.vrt", driver="VRT")
    halved = re.sub(
        r"(<VRTDataset|<DstRect).*", lambda m: m[0].replace("256", "128"), vrt.read_text()
    )
    vrt.write_text(halved)
    expected = mask(vrt)
    other = write(tmp_path / "t.tif", simulated[0][:, ::-1])
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(other, "r+") as dataset:
        dataset.build_overviews([2])
    shutil.move(f"{other}.ovr", f"{source}.ovr")
    assert np.array_equal(mask(vrt), expected)


@pytest.mark.parametrize("file", ["east_L1C.tif", "Landsat_comparison.tif"])
def test_a_name_that_only_resembles_another_sensors_is_read(simulated, mask, tmp_path, file):
    assert mask(write(tmp_path / file, simulated[0][:4], ("B2", "B3", "B4", "B8"))).all()
