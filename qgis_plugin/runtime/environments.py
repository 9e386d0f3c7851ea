"""Where Pythons lie on each system, and the variables that a foreign one gets. No QGIS here."""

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
CONDA_DATA = {
    "GDAL_DRIVER_PATH": "lib/gdalplugins",
    "GDAL_DATA": "share/gdal",
    "PROJ_DATA": "share/proj",
}


def own_python(prefix: Path, executable: Path, version: tuple[int, int]) -> Path | None:
    """Find QGIS's interpreter: on Windows and macOS, `sys.executable` is QGIS itself."""
    name = "python{}.{}".format(*version)
    beside = (executable.parent / each for each in (name, f"bin/{name}", "python", "bin/python3"))
    candidates = prefix / "python.exe", prefix / "bin" / name, *beside
    return next((path for path in candidates if path.is_file()), None)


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
