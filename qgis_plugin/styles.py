"""Styles for outputs, applied once QGIS has loaded them."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsContrastEnhancement,
    QgsGradientColorRamp,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsProcessingLayerPostProcessorInterface,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtGui import QColor

from .core import tr

Classes = Mapping[Any, tuple[str, Sequence[int]]]  # each value's name and colour


class _Step(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, action: Callable[[Any], object]) -> None:
        super().__init__()
        self._action = action

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        self._action(layer)
        layer.triggerRepaint()


def _once_loaded(context: Any, path: str, action: Callable[[Any], object]) -> None:
    for name in context.layersToLoadOnCompletion():
        if os.path.abspath(name) == path:
            step = _Step(action)
            context.layerToLoadOnCompletionDetails(name).setPostProcessor(step)
            sip.transferto(step, step)  # or Python collects it before QGIS calls it


def _style(context: Any, path: str, renderer: Callable[[Any], Any]) -> None:
    def action(layer: Any) -> None:
        if made := renderer(layer.dataProvider()):
            layer.setRenderer(made)

    _once_loaded(context, path, action)


def style_as_stored(context: Any, path: str) -> None:
    """Apply the style inside a GeoPackage, which Processing would pass over."""
    _once_loaded(context, path, lambda layer: layer.loadDefaultStyle())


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


def style_true_colour(context: Any, path: str) -> None:
    """Show red, green and blue with one stretch, where QGIS would take the first three bands."""

    def renderer(provider: Any) -> Any:
        names = {n: provider.generateBandName(n) for n in range(1, provider.bandCount() + 1)}
        bands = [
            next((n for n, name in names.items() if re.search(pattern, name, re.IGNORECASE)), 0)
            for pattern in (r"\b(B0?4|red)$", r"\b(B0?3|green)$", r"\b(B0?2|blue)$")
        ]
        if not all(bands):
            return None
        cuts = [provider.cumulativeCut(band, 0.01, 0.98, sampleSize=100_000) for band in bands]
        stretch = QgsContrastEnhancement(Qgis.DataType.Float32)
        kinds = QgsContrastEnhancement.ContrastEnhancementAlgorithm
        stretch.setContrastEnhancementAlgorithm(kinds.StretchToMinimumMaximum)
        stretch.setMinimumValue(min(low for low, _ in cuts))
        stretch.setMaximumValue(max(high for _, high in cuts))
        colour = QgsMultiBandColorRenderer(provider, *bands)
        colour.setRedContrastEnhancement(QgsContrastEnhancement(stretch))
        colour.setGreenContrastEnhancement(QgsContrastEnhancement(stretch))
        colour.setBlueContrastEnhancement(stretch)
        return colour

    _style(context, path, renderer)
