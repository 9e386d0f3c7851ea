"""The core's options, loaded by path so that `sys.path` stays QGIS's own."""

import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.PyQt.QtCore import QCoreApplication

__all__ = ["ICON", "MODELS", "ROOT", "codes", "declaring", "legends", "options", "summaries", "tr"]

ROOT = Path(__file__).resolve().parents[1]  # the folder that holds `cloudmask_core`
MODELS = Path(__file__).with_name("models")
ICON = str(Path(__file__).with_name("icon.svg"))


def tr(text: str) -> str:
    """Translate a string."""
    return str(QCoreApplication.translate("Cloudmask", text))


if TYPE_CHECKING:
    from cloudmask_core import declaring, options, summaries
    from cloudmask_core.masks import codes, legends
else:  # these five use only the standard library
    _spec = importlib.util.spec_from_file_location(
        f"{__package__}.shared", ROOT / "cloudmask_core" / "__init__.py"
    )
    sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    codes, legends, declaring, options, summaries = (
        importlib.import_module(f"{_spec.name}.{name}")
        for name in ("masks.codes", "masks.legends", "declaring", "options", "summaries")
    )
