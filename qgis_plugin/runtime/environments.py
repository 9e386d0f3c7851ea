"""Where Pythons lie on each system, and the variables that a foreign one gets. No QGIS here."""

import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, urlsplit

Variables = dict[str, str]

# These point a foreign Python at QGIS's own libraries and data, which do not fit it.
QGIS_VARIABLES = (
    *("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "PYTHONSTARTUP", "PYTHONEXECUTABLE"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PIP_USER", "PIP_TARGET", "PIP_PREFIX"),
    *("PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH", "GEOTIFF_CSV"),
    *("QGIS_PREFIX_PATH", "QGIS_PLUGINPATH"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH"),
)
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
RUNTIME = ("msvcp140.dll", "msvcp140_1.dll", "vcomp140.dll")
CAUSES = {  # by their signs, of which the first that fits counts
    "no space left|not enough space|disk quota": "disk",
    "certificate|ssl": "certificate",
    "proxy|connect|timed out|dns|name resolution|failed to (fetch|download)": "connection",
    "no usable wheels|no wheels with a matching|no matching distribution": "wheels",
    "permission denied|access is denied": "permission",
}
CONDA_DATA = {
    "GDAL_DRIVER_PATH": "lib/gdalplugins",
    "GDAL_DATA": "share/gdal",
    "PROJ_DATA": "share/proj",
}


def own_pythons(prefix: Path, executable: Path, version: tuple[int, int]) -> list[Path]:
    """List what may be QGIS's interpreter: on Windows and macOS, `sys.executable` is QGIS itself.

    In a recent macOS bundle, `python` is a script that sets what `python3.12` needs to start.
    """
    name = "python{}.{}".format(*version)
    beside = (executable.parent / each for each in ("python", "bin/python3", f"bin/{name}", name))
    candidates = prefix / "python.exe", prefix / "bin" / name, *beside
    return [path for path in dict.fromkeys(candidates) if path.is_file()]


def wanted_python(version: str, platform: str, machine: str, translated: bool) -> list[str]:
    """Return uv's options. On Linux the system's Python will do; otherwise uv downloads one.

    Windows on ARM lacks some wheels, and runs those for x86-64. A `translated` QGIS is one for
    Intel on Apple silicon, where only the native wheels exist.
    """
    if platform == "win32":
        version = f"cpython-{version}-windows-x86_64-none"
    elif platform == "darwin" and (translated or machine == "arm64"):
        version = f"cpython-{version}-macos-aarch64-none"
    return ["--python", version, *["--managed-python"] * (platform != "linux")]


def lend_runtime(env: Path, system: Path, folders: Iterable[Path]) -> None:
    """On a Windows with no Visual C++ runtime, give an environment the one that others carry.

    scikit-learn's copy is newer than that in QGIS's `folders`, and so goes first.
    """
    packages, lent = env / "Lib/site-packages", env / "runtime"
    for name in (name for name in RUNTIME if not (system / name).exists()):
        places = (folder / name for folder in (packages / "sklearn/.libs", *folders))
        if found := next(filter(Path.is_file, places), None):
            lent.mkdir(exist_ok=True)
            shutil.copy(found, lent)
    if lent.is_dir():
        line = "import os, sys; os.add_dll_directory(os.path.join(sys.prefix, 'runtime'))\n"
        (packages / "cloudmask-runtime.pth").write_text(line, "utf-8")


def cause_of(output: str) -> str:
    """Return what an installer's failure comes down to, as far as its last lines tell."""
    return next((cause for signs, cause in CAUSES.items() if re.search(signs, output, re.I)), "")


def program(folder: Path, name: str, platform: str) -> Path:
    """Return the path of a virtual environment's program."""
    return folder / (f"Scripts/{name}.exe" if platform == "win32" else f"bin/{name}")


def installation(variables: Mapping[str, str], executable: Path) -> list[Path]:
    """Return the folders that hold QGIS and nothing of the system's."""
    bundles = [parent for parent in executable.parents if parent.suffix == ".app"]
    return bundles + [Path(root) for root in [variables.get("OSGEO4W_ROOT")] if root]


def without_qgis(variables: Mapping[str, str], folders: Iterable[Path], platform: str) -> Variables:
    """Drop what leads into QGIS: its DLLs shadow ours, and its certificates lack a company's."""
    folders, separator = list(folders), ";" if platform == "win32" else ":"

    def outside(path: str) -> bool:
        return not any(Path(path).resolve().is_relative_to(each.resolve()) for each in folders)

    kept = {
        name: value
        for name, value in variables.items()
        if name not in QGIS_VARIABLES and (name not in CERTIFICATES or outside(value))
    }
    return kept | {"PATH": separator.join(filter(outside, kept.get("PATH", "").split(separator)))}


def activation(python: Path, path: str, platform: str) -> Variables:
    """Return what a Python's own libraries need; `path` is the present PATH."""
    prefix = python.parent if platform == "win32" else python.parents[1]
    added = {}
    if (prefix / "conda-meta").is_dir():
        root = prefix / "Library" if platform == "win32" else prefix
        # Where rasterio came as a wheel, these folders are absent and it has its own.
        added = {name: str(root / p) for name, p in CONDA_DATA.items() if (root / p).is_dir()}
        added["PATH"] = (";" if platform == "win32" else ":").join([str(root / "bin"), path])
    if platform == "darwin":
        # XGBoost's wheel looks for Homebrew's OpenMP, and scikit-learn's wheel carries one.
        for folder in prefix.glob("lib/*/site-packages/sklearn/.dylibs"):
            added["DYLD_FALLBACK_LIBRARY_PATH"] = f"{folder}:/usr/local/lib:/usr/lib"
    return added


def proxy(
    scheme: str, host: str, port: int, user: str, password: str, exempt: Iterable[str]
) -> Variables:
    """Return the variables by which pip, uv, GDAL and the model hub's client find a proxy."""
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    hosts = filter(None, (urlsplit(url if "//" in url else f"//{url}").hostname for url in exempt))
    values = dict.fromkeys(("http_proxy", "https_proxy"), f"{scheme}://{login}{host}:{port}")
    values["no_proxy"] = ",".join(["localhost", "127.0.0.1", *hosts])
    return {name.upper(): value for name, value in values.items()} | (
        {} if Path().absolute().drive else values  # Windows has one spelling for each name
    )
