"""The core's two dependency-free modules, loaded by path so that `sys.path` stays QGIS's own."""

import importlib.util
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from qgis.PyQt.QtCore import QCoreApplication

__all__ = ["ICON", "MODELS", "ROOT", "choices", "summaries", "tr"]

ROOT = Path(__file__).resolve().parents[1]  # the folder that holds `cloudmask_core`
MODELS = Path(__file__).with_name("models")
ICON = str(Path(__file__).with_name("icon.svg"))


def tr(text: str) -> str:
    """Translate a string."""
    return str(QCoreApplication.translate("Cloudmask", text))


def _load(name: str) -> ModuleType:
    path = ROOT / "cloudmask_core" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(f"{__name__}.{name}", path)
    if spec is None or spec.loader is None:
        raise ImportError(path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from cloudmask_core import choices, summaries
else:
    choices, summaries = _load("choices"), _load("summaries")
