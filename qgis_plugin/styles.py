"""A legend of only the real classes, where QGIS would list all 256 entries of a colour table."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from qgis.core import QgsPalettedRasterRenderer, QgsProcessingLayerPostProcessorInterface
from qgis.PyQt import sip
from qgis.PyQt.QtGui import QColor

from .core import tr

Classes = Mapping[Any, tuple[str, Sequence[int]]]  # each value's name and colour


class _Legend(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, classes: Classes) -> None:
        super().__init__()
        self._classes = classes

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        entries = [
            QgsPalettedRasterRenderer.Class(int(code), QColor(*colour), tr(name))
            for code, (name, colour) in self._classes.items()
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries))
        layer.triggerRepaint()


def style_classes(context: Any, path: str, classes: Classes) -> None:
    """Style an output once QGIS has loaded it, if it is going to."""
    for name in context.layersToLoadOnCompletion():
        if os.path.abspath(name) == path:
            legend = _Legend(classes)
            context.layerToLoadOnCompletionDetails(name).setPostProcessor(legend)
            sip.transferto(legend, legend)  # or Python collects it before QGIS calls it
