import json
import subprocess
import sys
from pathlib import Path

import pytest
from rasters import SIX_BANDS, at, files_in, read, write, write_labels

from cloudmask_core.cli import main

ROOT = Path(__file__).resolve().parents[1]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


@pytest.fixture
def command(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run


def test_the_commands_chain(scene, labels, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line, said in [
        (f"features {scene} -o stack.tif --features S+M", "12 planes at 30 m"),
        (f"train --scene stack.tif --labels {labels} --rounds 5 -o own.cloudmask", "Validated on"),
        ("predict stack.tif --model own.cloudmask -o mask.tif", "cloud shadow"),
        ("binarize mask.tif --legend cloudmask -o binary.tif --buffer 30", "are flagged"),
        (f"apply {scene} --mask binary.tif -o clear.tif", "were masked"),
        (
            f"compare --reference {labels} --reference-legend cloudmask --mask mask.tif "
            "--legend cloudmask --mask binary.tif --legend contaminated -o report.html",
            "kappa",
        ),
    ]:
        status, out, _ = command(*line.split())
        assert status == 0
        assert said in out
    assert ((read("clear.tif")[0] == 0) == read("binary.tif")).all()


def test_json_mode_prints_progress_and_messages_and_last_the_result(scene, tmp_path):
    done = python("-m", "cloudmask_core", "predict", scene, "-o", tmp_path / "雲.tif", "--json")
    *events, result = map(json.loads, done.stdout.splitlines())
    assert {event["event"] for event in events} == {"message", "progress"}
    assert (result["event"], result["output"]) == ("result", str(tmp_path / "雲.tif"))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_fault_is_one_sentence_a_status_and_no_output(simulated, scene, tmp_path, command):
    three = write(tmp_path / "three.tif", simulated[0][:3], SIX_BANDS[:3])
    far = write_labels(tmp_path / "far.tif", [[2, 5]], transform=at(30, 90_000))
    one = write_labels(tmp_path / "one.tif", [[5, 5]])
    (junk := tmp_path / "junk.tif").write_bytes(scene.read_bytes()[:100])
    before = files_in(tmp_path)
    for arguments, cause in [
        (["predict", three], "lacks B08"),
        (["predict", junk], "junk.tif cannot be read"),
        (["predict", scene, "--model", junk], "is not a Cloudmask model"),
        (["predict", scene, "--buffer", "wide"], "--buffer"),
        (["train", "--scene", scene, "--labels", far], "does not overlap"),
        (["train", "--scene", scene, "--labels", one], "only one class"),
    ]:
        status, out, err = command(*arguments, "-o", tmp_path / "out.tif")
        assert (bool(status), out) == (True, "")
        assert err.splitlines()[-1].startswith("Error: ")
        assert cause in err.splitlines()[-1]
        _, out, _ = command(*arguments, "-o", tmp_path / "out.tif", "--json")
        assert cause in json.loads(out.splitlines()[-1])["message"]
    assert files_in(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="no limit on file size to set")
def test_a_disk_that_fills_up_leaves_nothing(scene, tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    arguments = "features", scene, "--features", "S", "-o", tmp_path / "stack.tif"
    done = python("-m", "cloudmask_core", *arguments, preexec_fn=limit)
    assert done.returncode == 1
    assert "is its disk full?" in done.stderr
    assert not files_in(tmp_path)


def test_help_loads_no_library_and_predict_no_trainer(scene, tmp_path):
    def loaded(*arguments):
        lines = python("-X", "importtime", "-m", "cloudmask_core", *arguments).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    assert not loaded("--help") & {"numpy", "rasterio", "numba"}
    modules = loaded("predict", scene, "-o", tmp_path / "mask.tif")
    assert "numba" in modules
    assert not modules & {"xgboost", "sklearn", "torch", "qgis"}


def test_doctor_runs_the_jobs(command):
    status, out, _ = command("doctor")
    assert status == 0
    assert "can run Cloudmask" in out
