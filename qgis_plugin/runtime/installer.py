"""Builds the private environment with uv, in a new folder that counts only once it has passed."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import uuid
from collections import deque
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingMultiStepFeedback
from qgis.PyQt.QtCore import QLockFile

from ..core import ROOT, tr
from . import engine, environments, interpreter, workers
from .child import Child
from .environments import Variables

UV = "uv>=0.8"
FREE_GIGABYTES = {False: 2, True: 4}  # while installing, by whether it is deep
PIP_TO_UV = {"PIP_INDEX_URL": "UV_DEFAULT_INDEX", "PIP_FIND_LINKS": "UV_FIND_LINKS"}


def install(deep: bool, gpu: bool, feedback: Any) -> dict[str, Any]:
    """Return the result of `doctor`. Until that passes, any earlier environment stays in use."""
    pointer = interpreter.pointer()
    home = pointer.parent
    home.mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(home / "setup.lock"))
    lock.setStaleLockTime(0)
    if not lock.tryLock(0):
        raise QgsProcessingException(tr("Another set-up is running: wait for it to finish."))
    folder = home / uuid.uuid4().hex[:6]  # short, as Windows limits the length of paths
    try:
        if shutil.disk_usage(home).free < FREE_GIGABYTES[deep] * 1e9:
            message = tr("Set-up needs {} GB free on the disk of {}.")
            raise QgsProcessingException(message.format(FREE_GIGABYTES[deep], home))
        result = _build(folder, deep, gpu, QgsProcessingMultiStepFeedback(4, feedback))
        (folder / pointer.name).write_text(folder.name, "utf-8")
        (folder / pointer.name).replace(pointer)
    finally:
        current = pointer.read_text("utf-8") if pointer.is_file() else None
        workers.stop_idle()
        for each in home.iterdir():
            if each.is_dir() and each.name != current and not workers.in_use(each):
                shutil.rmtree(each, ignore_errors=True)
        lock.unlock()
    return result


def _build(folder: Path, deep: bool, gpu: bool, steps: Any) -> dict[str, Any]:
    def begin(step: int, text: str) -> None:
        steps.setCurrentStep(step)
        steps.setProgressText(text)

    begin(0, tr("Fetching the installer."))
    uv, variables = _uv(folder / "tools", steps), interpreter.foreign_variables()
    variables = {
        theirs: variables[n] for n, theirs in PIP_TO_UV.items() if n in variables
    } | variables
    variables |= {
        "UV_CACHE_DIR": str(folder / "tools/cache"),
        "UV_PYTHON_INSTALL_DIR": str(folder / "python"),
        "UV_NATIVE_TLS": "1",  # the system's authorities include a company's own
        "UV_SYSTEM_CERTS": "1",
        "UV_HTTP_TIMEOUT": "300",
        "NO_COLOR": "1",
    }
    begin(1, tr("Making a private Python."))
    _run([uv, "venv", "--no-project", *_base_python(), folder / "env"], variables, steps)

    begin(2, tr("Downloading the packages."))
    python = environments.program(folder / "env", "python", sys.platform)
    command = [
        uv,
        "pip",
        "install",
        "--python",
        python,
        "--only-binary=:all:",
        "--compile-bytecode",
    ]
    # uv splits the path of a requirements file at spaces, so it is given from its own folder.
    command += ["--directory", ROOT, "--requirements", "pyproject.toml"]
    _run(command, variables, steps)
    if deep:
        _add_deep_learning([*command, "--extra=deep"], gpu, variables, steps)
    shutil.rmtree(folder / "tools", ignore_errors=True)
    if sys.platform == "win32":
        system = Path(os.environ["SYSTEMROOT"], "System32")
        environments.lend_runtime(folder / "env", system, [Path(sys.executable).parent])

    begin(3, tr("Compiling and testing."))
    return engine.run(python, interpreter.for_core(python), ["doctor"], [], steps)


def _add_deep_learning(command: list[Any], gpu: bool, variables: Variables, steps: Any) -> None:
    """Masking needs none of it, so a failure here does not fail the set-up."""
    backend = torch_backend(sys.platform, gpu)
    for options in [backend, []] if backend else [[]]:
        try:
            return _run(command + options, variables, steps)
        except _Failure as failure:
            if options:
                steps.pushWarning(
                    tr("PyTorch's own index failed: trying the usual, larger, build.")
                )
            else:
                message = tr("Deep learning could not be added; all else will work. {}")
                steps.pushWarning(message.format(failure.cause))


def _base_python() -> list[str]:
    translated = sys.platform == "darwin" and "ARM64" in platform.version().upper()
    version = "{}.{}".format(*interpreter.CORE_PYTHON)
    return environments.wanted_python(version, sys.platform, platform.machine(), translated)


def torch_backend(system: str, gpu: bool) -> list[str]:
    """Return uv's options. The usual torch is for the CPU alone, except on Linux."""
    if gpu and system != "darwin":
        return ["--torch-backend=auto"]
    return ["--torch-backend=cpu"] if system == "linux" else []


def _uv(tools: Path, feedback: Any) -> str | Path:
    """Have pip put uv in a folder of ours, which leaves QGIS's packages as they are."""
    python, variables = interpreter.qgis_python(), interpreter.own_variables()
    if python and not find_spec("pip") and find_spec("ensurepip"):
        _run([python, "-m", "venv", tools / "pip"], variables, feedback)
        python = environments.program(tools / "pip", "python", sys.platform)
    elif not (python and find_spec("pip")):
        if found := shutil.which("uv"):
            return found
        raise QgsProcessingException(
            tr("QGIS's Python has no pip: install the system's python3-pip, or uv, and try again.")
        )
    options = "--no-cache-dir", "--no-user", "--only-binary=:all:", "--disable-pip-version-check"
    _run([python, "-m", "pip", "install", *options, "--target", tools, UV], variables, feedback)
    return next(path for path in tools.glob("*/uv*") if path.name in ("uv", "uv.exe"))


class _Failure(QgsProcessingException):
    def __init__(self, output: str) -> None:
        advice = {
            "disk": tr("The disk is full."),
            "certificate": tr("A certificate is not trusted: ask whoever runs your network."),
            "connection": tr("Check the connection, and the proxy under Settings > Options."),
            "wheels": tr(
                "A library has no build for this system. A Mac needs Apple silicon and macOS 14."
            ),
            "permission": tr("Access to a file was refused, perhaps by a virus scanner."),
        }
        self.cause = f"{advice.get(environments.cause_of(output), '')} {output}".strip()
        super().__init__(tr("Set-up failed, and nothing was changed. {}").format(self.cause))


def _run(command: list[Any], variables: Variables, feedback: Any) -> None:
    child, last = Child(command, variables | {"PYTHONUTF8": "1"}), deque[str](maxlen=8)
    try:
        child.tell(None)
        for count, line in enumerate(filter(None, map(str.strip, child.lines(feedback)))):
            last.append(line)
            feedback.pushConsoleInfo(line)
            feedback.setProgress(100 * count / (count + 15))  # the number of lines is not known
    finally:
        status = child.stop()
    if status:
        raise _Failure(" ".join(last))
