"""Which Python runs the core, and in what environment."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from qgis.core import QgsProcessingException, QgsSettings

from .core import ROOT, tr

PYTHON_SETTING = "CLOUDMASK_PYTHON"  # the name of both the variable and the provider's setting
NEEDED = ("numba", "rasterio", "defusedxml")

# These point a foreign Python at QGIS's own libraries and data, which do not fit it.
QGIS_VARIABLES = (
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "PYTHONSTARTUP",
    "VIRTUAL_ENV",
    "PROJ_LIB",
    "PROJ_DATA",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
    "GEOTIFF_CSV",
    "QGIS_PREFIX_PATH",
    "QGIS_PLUGINPATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "DYLD_FRAMEWORK_PATH",
)


def find_python() -> tuple[Path, dict[str, str]]:
    """Return the interpreter, and an environment in which it finds the plugin's own core."""
    chosen = os.environ.get(PYTHON_SETTING) or QgsSettings().value(
        f"Processing/Configuration/{PYTHON_SETTING}", "", type=str
    )
    environment = dict(os.environ)
    if chosen:
        python = Path(chosen.strip().strip('"'))
        if not python.is_file():
            raise QgsProcessingException(
                tr("The Python chosen for Cloudmask, {}, does not exist.").format(python)
            )
        for name in QGIS_VARIABLES:
            environment.pop(name, None)
    else:
        python = _qgis_python()
    paths = filter(None, [str(ROOT), environment.get("PYTHONPATH")])
    return python, environment | {
        "PYTHONPATH": os.pathsep.join(paths),
        "PYTHONSAFEPATH": "1",
        "PYTHONUTF8": "1",
    }


def _qgis_python() -> Path:
    """`sys.executable` is QGIS itself on Windows and macOS, so look beside the library."""
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    candidates = Path(sys.exec_prefix, "python.exe"), Path(sys.exec_prefix, "bin", name)
    python = next((path for path in candidates if path.is_file()), None)
    if python is None or sys.version_info < (3, 11) or not all(map(find_spec, NEEDED)):
        raise QgsProcessingException(
            tr(
                "Cloudmask needs a Python with its packages: choose one under Settings > Options > "
                "Processing > Providers > Cloudmask."
            )
        )
    return python
