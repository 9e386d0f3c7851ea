"""Styles for outputs, applied once QGIS has loaded them."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsContrastEnhancement,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsRendererCategory,
    QgsSingleBandPseudoColorRenderer,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QColor

from .core import codes, tr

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


def style_polygons(context: Any, path: str, names: Sequence[str]) -> None:
    """Colour each class as a mask has it, half transparent."""
    colours = {name: codes.CLASS_COLOURS[code] for code, name in codes.CLASS_NAMES.items()}

    def category(name: str) -> Any:
        colour = QColor(*colours.get(name, colours["low cloud"]))
        symbol = QgsFillSymbol.createSimple({"outline_color": colour.name()})
        colour.setAlpha(110)
        symbol.setColor(colour)
        return QgsRendererCategory(name, symbol, tr(name))

    _style(
        context, path, lambda _: QgsCategorizedSymbolRenderer("class", list(map(category, names)))
    )


def load_in_place_of(context: Any, named: str, paths: Sequence[str]) -> None:
    """If an output is to be loaded, load these files instead."""
    layers = context.layersToLoadOnCompletion()
    for name in [name for name in layers if os.path.abspath(name) == named]:
        project = layers.pop(name).project
        for path in paths:
            title = os.path.splitext(os.path.basename(path))[0]
            layers[path] = QgsProcessingContext.LayerDetails(title, project, "OUTPUT")
    context.setLayersToLoadOnCompletion(layers)


def load_series(context: Any, path: str, numbers: Sequence[str]) -> None:
    """Load a time series with its fields' types, and with its dates for the temporal controller."""
    if not context.project():
        return
    types = ["zone:text", "date:date", "scene:text", *(f"{name}:double" for name in numbers)]
    query = "&".join(
        ["type=csv", "geomType=none", "encoding=UTF-8", *(f"field={t}" for t in types)]
    )
    address = f"{QUrl.fromLocalFile(path).toEncoded().data().decode()}?{query}"
    layer = QgsVectorLayer(address, tr("Time series"), "delimitedtext")
    time = layer.temporalProperties()
    time.setMode(Qgis.VectorTemporalMode.FeatureDateTimeInstantFromField)
    time.setStartField("date")
    time.setDurationUnits(Qgis.TemporalUnit.Days)
    time.setFixedDuration(1)
    time.setIsActive(True)
    context.temporaryLayerStore().addMapLayer(layer)
    details = QgsProcessingContext.LayerDetails(layer.name(), context.project(), "OUTPUT")
    context.addLayerToLoadOnCompletion(layer.id(), details)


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
