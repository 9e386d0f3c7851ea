"""Styles for outputs, applied once QGIS has loaded them."""

import json
import os
import re
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import qgis.utils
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
    QgsProcessingUtils,
    QgsRendererCategory,
    QgsSingleBandPseudoColorRenderer,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QColor

from .core import codes, tr

Classes = Mapping[Any, tuple[str, Sequence[int]]]  # each value's name and colour
HALF = 128  # of full opacity
MADE_WITH = "cloudmask/arguments"  # a custom property of a mask's layer


class _Step(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, action: Callable[[Any], object], last_words: Sequence[str]) -> None:
        super().__init__()
        self._action, self._last_words = action, last_words

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        self._action(layer)
        layer.triggerRepaint()
        for line in self._last_words:  # after QGIS has listed the results
            feedback.pushWarning(line)


def _once_loaded(
    context: Any, path: str, action: Callable[[Any], object], last_words: Sequence[str] = ()
) -> None:
    for name in context.layersToLoadOnCompletion():
        if path in (name, os.path.abspath(name)):
            step = _Step(action, last_words)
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


def _see_through(layer: Any, classes: Classes, clear: Container[int]) -> None:
    """Give a legend of only the real classes, where QGIS would list a whole colour table."""
    entries = [
        QgsPalettedRasterRenderer.Class(
            int(code), QColor(*colour, 0 if int(code) in clear else HALF), tr(name)
        )
        for code, (name, colour) in classes.items()
    ]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries))


def style_classes(context: Any, path: str, classes: Classes) -> None:
    """Let the scene show through a raster whose 0 is clear."""
    _once_loaded(context, path, lambda layer: _see_through(layer, classes, [0]))


def style_mask(
    context: Any, path: str, names: Mapping[str, str], made_with: Sequence[str] = ()
) -> None:
    """Let the scene show through a mask, and note the arguments that would make it again."""

    def action(layer: Any) -> None:
        classes = {code: (name, codes.CLASS_COLOURS[int(code)]) for code, name in names.items()}
        _see_through(layer, classes, range(codes.Code.GROUND, 256))
        if made_with:
            layer.setCustomProperty(MADE_WITH, json.dumps(made_with))

    _once_loaded(context, path, action)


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


def _load_table(context: Any, path: str, title: str, types: Sequence[str]) -> Any:
    options = ["type=csv", "geomType=none", "encoding=UTF-8", *(f"field={each}" for each in types)]
    address = f"{QUrl.fromLocalFile(path).toEncoded().data().decode()}?{'&'.join(options)}"
    context.temporaryLayerStore().addMapLayer(
        layer := QgsVectorLayer(address, title, "delimitedtext")
    )
    details = QgsProcessingContext.LayerDetails(title, context.project(), "OUTPUT")
    details.forceName = True
    context.addLayerToLoadOnCompletion(layer.id(), details)
    return layer


def load_summary(context: Any, path: str, failures: Sequence[str]) -> None:
    """Load a folder's summary, and tell of its failures as the last thing in the log."""

    def warn(_: Any) -> None:
        if failures and qgis.utils.iface:
            text = tr("{} See the table Summary of masks.").format(failures[0].replace(":", "."))
            qgis.utils.iface.messageBar().pushWarning("Cloudmask", text)

    if context.project():
        layer = _load_table(context, path, tr("Summary of masks"), ["date:date"])
        _once_loaded(context, layer.id(), warn, failures)


def load_series(context: Any, path: str, numbered: bool, numbers: Sequence[str]) -> None:
    """Load a time series with its fields' types, and with its dates for the temporal controller."""
    if Path(QgsProcessingUtils.tempFolder()).resolve() in Path(path).parents:
        # The next step of a model opens the file itself, and finds the types beside it.
        kinds = ["Integer64" if numbered else "String", "Date", "String", *["Real"] * len(numbers)]
        Path(path).with_suffix(".csvt").write_text(",".join(kinds), "utf-8")
    if not context.project():
        return
    types = [
        "zone:longlong" if numbered else "zone:text",
        "date:date",
        "scene:text",
        *(f"{name}:double" for name in numbers),
    ]
    layer = _load_table(context, path, tr("Time series"), types)
    time = layer.temporalProperties()
    time.setMode(Qgis.VectorTemporalMode.FeatureDateTimeInstantFromField)
    time.setStartField("date")
    time.setDurationUnits(Qgis.TemporalUnit.Days)
    time.setFixedDuration(1)
    time.setIsActive(True)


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
