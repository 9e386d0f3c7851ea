"""Styles for outputs, applied once QGIS has loaded them."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qgis.core import (
    QgsGradientColorRamp,
    QgsPalettedRasterRenderer,
    QgsProcessingLayerPostProcessorInterface,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtGui import QColor

from .core import tr

Classes = Mapping[Any, tuple[str, Sequence[int]]]  # each value's name and colour


class _Style(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, renderer: Callable[[Any], Any]) -> None:
        super().__init__()
        self._renderer = renderer

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.setRenderer(self._renderer(layer.dataProvider()))
        layer.triggerRepaint()


def _style(context: Any, path: str, renderer: Callable[[Any], Any]) -> None:
    for name in context.layersToLoadOnCompletion():
        if os.path.abspath(name) == path:
            style = _Style(renderer)
            context.layerToLoadOnCompletionDetails(name).setPostProcessor(style)
            sip.transferto(style, style)  # or Python collects it before QGIS calls it


def style_classes(context: Any, path: str, classes: Classes) -> None:
    """Give a legend of only the real classes, where QGIS would list a whole colour table."""
    entries = [
        QgsPalettedRasterRenderer.Class(int(code), QColor(*colour), tr(name))
        for code, (name, colour) in classes.items()
    ]
    _style(context, path, lambda provider: QgsPalettedRasterRenderer(provider, 1, entries))


def style_uncertainty(context: Any, path: str) -> None:
    """Leave what is certain transparent, so that the layer can lie over the scene."""

    def renderer(provider: Any) -> Any:
        shaded = QgsSingleBandPseudoColorRenderer(provider, 1)
        shaded.setClassificationMin(0)
        shaded.setClassificationMax(1)
        shaded.createShader(QgsGradientColorRamp(QColor(255, 0, 200, 0), QColor(255, 0, 200)))
        return shaded

    _style(context, path, renderer)
