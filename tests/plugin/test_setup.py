"""From the zip to a mask."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rasters import SIX_BANDS, files_in, read, write_safe

from qgis_plugin.runtime import environments


def test_a_stock_qgis_gets_from_the_zip_to_a_mask(
    stock_qgis, command, simulated, scene, data_folder, tmp_path
):
    run, prefix, profile = stock_qgis
    bands = {b: (20, plane + 1000) for b, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    safe = next(data_folder.glob("products/S2A_MSIL2A_*.SAFE"), None) or write_safe(tmp_path, bands)
    inputs = {"INPUT": safe, "OUTPUT": tmp_path / "маска.tif"}
    with pytest.raises(RuntimeError, match="not set up yet: run Set up Cloudmask"):
        run("predict", **inputs)
    packages = set(prefix.glob("**/site-packages/*"))
    assert Path(run("setup")["PYTHON"]).is_relative_to(profile)
    assert set(prefix.glob("**/site-packages/*")) == packages
    expected = read(command("predict", safe, "-o", tmp_path / "expected.tif")["output"])
    assert np.mean(read(run("predict", **inputs)["OUTPUT"]) == expected) > 0.999
    run("Mask and apply", INPUT=scene, mask=tmp_path / "m.tif", clear_scene=tmp_path / "c.tif")
    dated = shutil.copy(scene, tmp_path / "20210601.tif")
    assert run("series", INPUT=[dated], TO="2021-06-01", OUTPUT=tmp_path / "t.csv")["DATES"] == 1
    assert not read(tmp_path / "c.tif")[:, read(tmp_path / "m.tif") <= 4].any()


def test_a_failed_set_up_leaves_the_earlier_one_in_use(qgis, processing, monkeypatch, tmp_path):
    from cloudmask.qgis_plugin.runtime import installer, interpreter

    (tmp_path / "earlier").mkdir()
    (tmp_path / "current.txt").write_text("earlier")
    monkeypatch.setattr(interpreter, "pointer", lambda: tmp_path / "current.txt")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr(installer, "UV", "cloudmask-has-no-such-package")
    with pytest.raises(qgis.QgsProcessingException, match="Set-up failed, and nothing was changed"):
        processing.run("cloudmask:setup", {})
    assert files_in(tmp_path) == {"earlier", "current.txt"}
    assert [installer.torch_backend(p, False) for p in ("linux", "win32")] == [
        ["--torch-backend=cpu"],
        [],
    ]


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


@pytest.mark.parametrize(
    ("prefix", "executable", "working", "broken"),
    [
        ("apps/Python312", "bin/qgis-bin.exe", "apps/Python312/python.exe", ""),
        (
            "Q.app/Contents/MacOS",
            "Q.app/Contents/MacOS/QGIS",
            "Q.app/Contents/MacOS/bin/python3",
            "",
        ),
        (
            "Q.app/Contents/Frameworks",
            "Q.app/Contents/MacOS/QGIS",
            "Q.app/Contents/MacOS/python",
            "python3.12",
        ),
        (
            "Q.app/Contents/Frameworks",
            "Q.app/Contents/MacOS/QGIS",
            "Q.app/Contents/MacOS/python3.12",
            "python",
        ),
    ],
)
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")
def test_qgis_python_is_the_one_that_starts(
    qgis, tmp_path, monkeypatch, prefix, executable, working, broken
):
    from cloudmask.qgis_plugin.runtime import interpreter

    # As in OSGeo4W, where it would lead pip out of its virtual environment.
    monkeypatch.setenv("PYTHONEXECUTABLE", "python3.exe")
    python = touch(tmp_path / working)
    scripts = {python: f'[ -z "$PYTHONEXECUTABLE" ] && exec "{sys.executable}" "$@"'}
    scripts |= {python.with_name(broken): "exit 1"} if broken else {}
    for path, line in scripts.items():
        path.write_text(f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)
    monkeypatch.setattr(sys, "exec_prefix", str(tmp_path / prefix))
    monkeypatch.setattr(sys, "executable", str(touch(tmp_path / executable)))
    assert interpreter.qgis_python() == python


@pytest.mark.parametrize(
    ("system", "python"),
    [
        (("linux", "x86_64", False), "3.14"),
        (("win32", "ARM64", False), "cpython-3.14-windows-x86_64-none --managed-python"),
        (("darwin", "x86_64", True), "cpython-3.14-macos-aarch64-none --managed-python"),
    ],
)
def test_uv_is_asked_for_a_python_that_has_the_wheels(system, python):
    assert environments.wanted_python("3.14", *system) == ["--python", *python.split()]


def test_a_windows_with_no_runtime_is_lent_one(tmp_path):
    env, system, bundle = (tmp_path / name for name in ("env", "System32", "bin"))
    touch(env / "Lib/site-packages/sklearn/.libs/msvcp140.dll").write_text("newer")
    for name in environments.RUNTIME:
        touch(bundle / name)
    environments.lend_runtime(env, bundle, [bundle])
    assert not (env / "runtime").exists()
    environments.lend_runtime(env, system, [bundle])
    assert files_in(env / "runtime") == set(environments.RUNTIME)
    assert (env / "runtime/msvcp140.dll").read_text() == "newer"
    assert "add_dll_directory" in (env / "Lib/site-packages/cloudmask-runtime.pth").read_text()


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("Because llvmlite==0.50.0 has no usable wheels and only llvmlite<=0.50.0", "wheels"),
        ("Failed to fetch: invalid peer certificate: UnknownIssuer", "certificate"),
        ("Failed to download: tcp connect error", "connection"),
        ("Failed to download: No space left on device (os error 28)", "disk"),
        ("something else", ""),
    ],
)
def test_a_failure_is_put_down_to_its_true_cause(output, cause):
    assert environments.cause_of(output) == cause


def test_deep_learning_that_cannot_install_fails_nothing_else(qgis, processing):
    from cloudmask.qgis_plugin.runtime import installer

    feedback = qgis.QgsProcessingFeedback()
    failing = [sys.executable, "-c", "exit('torch has no usable wheels')"]
    installer._add_deep_learning(failing, False, dict(os.environ), feedback)
    assert "all else will work. A library has no build for this system" in feedback.textLog()


def test_set_up_deletes_no_environment_that_a_job_is_using(qgis, processing, monkeypatch, tmp_path):
    from cloudmask.qgis_plugin.runtime import installer, interpreter, workers

    for name in "busy", "unused":
        (tmp_path / name / "env/bin").mkdir(parents=True)
    (python := tmp_path / "busy/env/bin/python").symlink_to(os.environ["CLOUDMASK_PYTHON"])
    worker = workers.Worker(python, interpreter.for_core(python))
    monkeypatch.setattr(interpreter, "pointer", lambda: tmp_path / "current.txt")
    monkeypatch.setattr(installer, "_build", lambda folder, *_: folder.mkdir())
    installer.install(False, False, None)
    assert ((tmp_path / "busy").exists(), (tmp_path / "unused").exists()) == (True, False)
    worker.stop()
    installer.install(False, False, None)
    assert not (tmp_path / "busy").exists()


def test_the_report_for_a_bug_names_qgis_the_system_and_the_libraries(processing):
    report = processing.run("cloudmask:doctor", {})["REPORT"]
    assert all(word in report for word in ("QGIS 3.", "system", "onnxruntime", "gdal"))


def test_a_foreign_python_sees_nothing_of_qgis_on_windows(tmp_path):
    root, system = tmp_path / "QGIS 3.40", tmp_path / "Windows"
    given = {
        "OSGEO4W_ROOT": str(root),
        "PATH": f"{root / 'bin'};{system}",
        "PYTHONHOME": str(root),
        "PROJ_DATA": str(root),
        "CURL_CA_BUNDLE": str(root / "bundle.crt"),
        "SSL_CERT_FILE": str(system / "company.pem"),
    }
    kept = environments.without_qgis(given, environments.installation(given, root), "win32")
    assert (set(kept), kept["PATH"]) == ({"OSGEO4W_ROOT", "PATH", "SSL_CERT_FILE"}, str(system))


def test_conda_gets_its_drivers_and_macos_an_openmp(tmp_path):
    openmp = touch(tmp_path / "lib/python3.12/site-packages/sklearn/.dylibs/libomp.dylib").parent
    added = environments.activation(tmp_path / "bin/python", "", "darwin")
    assert added["DYLD_FALLBACK_LIBRARY_PATH"].startswith(str(openmp))
    (tmp_path / "conda-meta").mkdir()
    assert "PROJ_DATA" not in environments.activation(tmp_path / "python.exe", "", "win32")
    (tmp_path / "Library/lib/gdalplugins").mkdir(parents=True)
    added = environments.activation(tmp_path / "python.exe", "", "win32")
    assert Path(added["GDAL_DRIVER_PATH"]) == tmp_path / "Library/lib/gdalplugins"


def test_the_proxy_of_qgis_reaches_the_child(qgis):
    from cloudmask.qgis_plugin.runtime import interpreter
    from qgis.PyQt.QtNetwork import QNetworkProxy

    network = qgis.QgsNetworkAccessManager.instance()
    proxy = QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, "proxy.test", 3128, "a\\b", "p@ss")
    network.setFallbackProxyAndExcludes(proxy, [], ["http://inside.test/x"])
    variables = interpreter.foreign_variables()
    network.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])
    assert variables["HTTPS_PROXY"] == "http://a%5Cb:p%40ss@proxy.test:3128"
    assert variables["NO_PROXY"].endswith(",inside.test")


def test_the_plugin_runs_in_the_python_of_qgis_for_macos(plugins, scene, tmp_path):
    if not (oldest := os.environ.get("CLOUDMASK_OLDEST_PYTHON")):
        stop = pytest.fail if os.environ.get("CLOUDMASK_REQUIRE_QGIS") else pytest.skip
        stop("CLOUDMASK_OLDEST_PYTHON names no Python 3.9: run scripts/check.py")
    given = plugins, os.environ["CLOUDMASK_PYTHON"], scene, tmp_path / "m.tif"
    command = [oldest, "-I", Path(__file__).with_name("without_qgis.py"), *given]
    assert subprocess.check_output(command, text=True).startswith("(3, 9) low cloud")
