"""From the zip to a mask."""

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
    assert installer.base_python("win32")[-1] == "--managed-python"
    assert installer.base_python("linux") == ["--python", "3.14"]
    assert [installer.torch_backend(p, False) for p in ("linux", "win32")] == [
        ["--torch-backend=cpu"],
        [],
    ]


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


@pytest.mark.parametrize(
    ("prefix", "executable", "python"),
    [
        ("apps/Python312", "bin/qgis-bin.exe", "apps/Python312/python.exe"),
        ("Q.app/Contents/MacOS", "Q.app/Contents/MacOS/QGIS", "Q.app/Contents/MacOS/bin/python3"),
        (
            "Q.app/Contents/Frameworks",
            "Q.app/Contents/MacOS/QGIS",
            "Q.app/Contents/MacOS/python3.12",
        ),
    ],
)
def test_qgis_python_is_found_where_the_executable_is_qgis(tmp_path, prefix, executable, python):
    expected = touch(tmp_path / python)
    assert (
        environments.own_python(tmp_path / prefix, touch(tmp_path / executable), (3, 12))
        == expected
    )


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
