"""Run by Python 3.9: loads the plugin beside a stand-in for QGIS, and masks a scene through it."""

import importlib
import sys
from pathlib import Path
from unittest.mock import MagicMock


class Anything(type):
    def __getattr__(cls, name):
        return MagicMock()


class Base(metaclass=Anything):
    def __init__(self, *_, **__):
        pass

    def __getattr__(self, name):
        return MagicMock()


class Module(MagicMock):
    def _get_child_mock(self, **settings):
        name = settings["name"] or ""
        if name.endswith("Exception"):
            return RuntimeError
        return type(name, (Base,), {}) if name.startswith("Qgs") else MagicMock()


plugins, python, scene, output = sys.argv[1:]
for name in ("qgis", "qgis.core", "qgis.utils", "processing", "processing.core"):
    sys.modules[name] = Module()
for name in ("", ".QtCore", ".QtGui", ".QtNetwork", ".QtWidgets"):
    sys.modules[f"qgis.PyQt{name}"] = MagicMock()
sys.modules["processing.core.ProcessingConfig"] = MagicMock()
sys.modules["qgis.PyQt.QtCore"].QCoreApplication.translate = lambda _, text: text
sys.path.insert(0, plugins)
importlib.import_module("cloudmask").classFactory(MagicMock()).initGui()

from cloudmask.qgis_plugin import algorithms, core  # noqa: E402
from cloudmask.qgis_plugin.runtime import engine, interpreter  # noqa: E402

for kind in algorithms.ALGORITHMS:
    kind().initAlgorithm()
    assert kind().shortHelpString()
interpreter.own_variables = lambda: dict(interpreter.os.environ)
feedback = MagicMock(isCanceled=lambda: False)
variables = interpreter.for_core(Path(python))
result = engine.run(Path(python), variables, ["predict", scene, "-o", output], [output], feedback)
print(sys.version_info[:2], *core.summaries.summarise("predict", result))
