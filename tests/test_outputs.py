"""Nothing of a user's is replaced, nothing is left behind, and no cache stops a job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import rasterio
import rasterio.shutil
from rasters import box, files_in, write_layer

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.output import Outputs


def nested(folder, source):
    rasterio.shutil.copy(source, folder / "0.vrt", driver="VRT")
    for depth in 1, 2:
        text = (folder / "0.vrt").read_text().replace(Path(source).name, f"{depth - 1}.vrt")
        (folder / f"{depth}.vrt").write_text(text)
    return folder / "2.vrt"


def test_a_source_under_three_vrts_is_never_replaced(scene, labels, tmp_path):
    source = shutil.copy(scene, tmp_path)
    with pytest.raises(CloudmaskError, match="also an input"):
        jobs.predict(nested(tmp_path, source), source)
    source = shutil.copy(labels, tmp_path)
    with pytest.raises(CloudmaskError, match="also an input"):
        jobs.binarize(nested(tmp_path, source), source, legend="cloudmask")


def test_nor_is_a_zip_or_a_layer_that_is_read(scene, tmp_path):
    archive = shutil.make_archive(tmp_path / "s", "zip", scene.parent)
    layer = write_layer(tmp_path / "l.geojson", [(box(0, 0, 4, 4), "water")])
    for output in archive, layer:
        with pytest.raises(CloudmaskError, match="also an input"):
            jobs.refine(f"/vsizip/{archive}/scene.tif", layer, output)


def test_erdas_pyramids_go_with_their_mask_but_another_aux_stays(scene, tmp_path):
    jobs.predict(scene, tmp_path / "mask.tif")
    with rasterio.Env(USE_RRD=True), rasterio.open(tmp_path / "mask.tif", "r+") as dataset:
        dataset.build_overviews([2])
    assert (tmp_path / "mask.aux").exists()
    (tmp_path / "paper.aux").write_text("mine")
    for name in "mask.tif", "paper.tif":
        jobs.predict(scene, tmp_path / name)
    assert {name for name in files_in(tmp_path) if name.endswith(".aux")} == {"paper.aux"}


@pytest.mark.parametrize("output", ["/vsimem/mask.tif", "s3://bucket/mask.tif"])
def test_an_output_must_be_on_this_computer(scene, output):
    for job in jobs.predict, jobs.predict_folder:
        with pytest.raises(CloudmaskError, match="not a path on this computer"):
            job(scene, output)


def test_the_next_job_clears_a_killed_ones_folder_but_not_a_running_ones(scene, tmp_path):
    code = "import os, sys; from cloudmask_core.io.output import Outputs\n"
    code += "(outputs := Outputs([])).add(sys.argv[1]).write_text('half'); os._exit(0)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "killed"], check=True)
    assert len(list(tmp_path.glob(".cloudmask-*/killed"))) == 1
    with Outputs([]) as running:
        running.add(tmp_path / "running").write_text("whole")
        jobs.predict(scene, tmp_path / "m.tif")
    assert files_in(tmp_path) == {"running", "m.tif", "m.tif.aux.xml"}


def test_a_damaged_cache_or_none_at_all_stops_nothing(tmp_path):
    (tmp_path / "one.py").write_text(
        "from cloudmask_core.compiling import kernel\n@kernel\ndef f(): return 7\nprint(f())"
    )

    def run(**variables):
        command, variables = [sys.executable, tmp_path / "one.py"], os.environ | variables
        return subprocess.check_output(command, env=variables, text=True).strip()

    assert run() == "7"
    for suffix in "nbi", "nbc":
        (file,) = tmp_path.rglob(f"*.{suffix}")
        file.write_bytes(file.read_bytes()[: (size := file.stat().st_size) // 2])
        assert (run(), file.stat().st_size > 0.9 * size) == ("7", True)
    # Not even root can make a folder where a file is.
    shutil.rmtree(tmp_path / "__pycache__")
    (blocked := tmp_path / "__pycache__").touch()
    assert run(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "7"


def test_large_limits_are_spelt_out(scene, labels, tmp_path):
    with pytest.raises(CloudmaskError, match="between 100 and 5000000, not 5000001"):
        jobs.train(scene, labels, tmp_path / "m", samples=5_000_001)


def test_an_output_that_windows_holds_open_is_refused_before_the_work(scene, tmp_path, monkeypatch):
    def refuse(path, target):
        raise PermissionError(13, "Access is denied")

    (held := tmp_path / "p.tif").write_text("shown in QGIS")
    monkeypatch.setattr(type(held), "replace", refuse)
    with pytest.raises(CloudmaskError, match=r"p\.tif .*remove its layer from QGIS"):
        jobs.predict(scene, tmp_path / "m.tif", probabilities=held, progress=pytest.fail)
