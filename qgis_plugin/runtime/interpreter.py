"""Which Python runs the core, and in what environment."""

from __future__ import annotations

import os
import subprocess  # nosec B404
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsProcessingException, QgsSettings
from qgis.PyQt.QtNetwork import QNetworkProxy

from ..core import ROOT, options, tr
from . import environments
from .child import NO_WINDOW
from .environments import Variables

PYTHON_SETTING = "CLOUDMASK_PYTHON"  # the name of both the variable and the provider's setting
CORE_PYTHON = (3, 14)


class NotSetUpError(QgsProcessingException):
    """No Python can run the core yet."""


def pointer() -> Path:
    """Return the file that names the private environment, which lies beside it."""
    return Path(QgsApplication.qgisSettingsDirPath(), "cloudmask", "current.txt").absolute()


def chosen_python() -> str:
    """Return the user's own choice, if any."""
    setting = f"Processing/Configuration/{PYTHON_SETTING}"
    chosen = os.environ.get(PYTHON_SETTING) or QgsSettings().value(setting, "", type=str)
    return str(chosen).strip().strip('"')


def qgis_python() -> Path | None:
    """Return QGIS's own interpreter: the first that starts, and is of this version."""
    version = sys.version_info[:2]
    for python in environments.own_pythons(Path(sys.exec_prefix), Path(sys.executable), version):
        command = [str(python), "-c", f"import sys; sys.exit(sys.version_info[:2] != {version})"]
        settings: dict[str, Any] = {"env": own_variables(), "creationflags": NO_WINDOW}
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(command, check=True, capture_output=True, timeout=30, **settings)  # nosec B603
            return python
    return None


def find_python() -> tuple[Path, Variables]:
    """Return the interpreter, and an environment in which it finds the plugin's own core."""
    if chosen := chosen_python():
        if not Path(chosen).is_file():
            raise QgsProcessingException(
                tr("The Python chosen for Cloudmask, {}, does not exist.").format(chosen)
            )
        return Path(chosen).absolute(), for_core(Path(chosen).absolute())
    if pointer().is_file():
        folder = pointer().parent / pointer().read_text("utf-8").strip()
        if (private := environments.program(folder / "env", "python", sys.platform)).is_file():
            return private, for_core(private)
    equipped = sys.version_info >= CORE_PYTHON and all(map(find_spec, options.LIBRARIES))
    if equipped and (own := qgis_python()):
        return own, _with_core(own_variables())
    raise NotSetUpError(
        tr("Cloudmask is not set up yet: run Set up Cloudmask (cloudmask:setup) from the Toolbox.")
    )


def own_variables() -> Variables:
    """Return QGIS's variables, with the proxy of its network settings."""
    network = QgsNetworkAccessManager.instance()
    proxy, variables = network.fallbackProxy(), dict(os.environ)
    variables.pop("PYTHONEXECUTABLE", None)  # OSGeo4W's, which leads out of a virtual environment
    if not proxy.hostName():
        return variables
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    address = proxy.hostName(), proxy.port(), proxy.user(), proxy.password()
    return variables | environments.proxy(scheme, *address, network.noProxyList())


def foreign_variables() -> Variables:
    """Return the variables for a program that is not QGIS's."""
    folders = environments.installation(os.environ, Path(sys.executable))
    return environments.without_qgis(own_variables(), folders, sys.platform)


def for_core(python: Path) -> Variables:
    """Return the variables with which a Python that is not QGIS's runs the core."""
    variables = foreign_variables()
    return _with_core(variables | environments.activation(python, variables["PATH"], sys.platform))


def _with_core(variables: Variables) -> Variables:
    paths = os.pathsep.join(filter(None, [str(ROOT), variables.get("PYTHONPATH")]))
    return variables | {"PYTHONPATH": paths, "PYTHONSAFEPATH": "1", "PYTHONUTF8": "1"}
