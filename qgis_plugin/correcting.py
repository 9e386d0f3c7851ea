"""The button that corrects a mask: a first press starts the drawing, and later ones learn."""

from __future__ import annotations

import json
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsTask,
)

from .algorithms.form import vector_file
from .core import tr
from .runtime import engine, interpreter
from .styles import MADE_WITH
from .training_layer import start_drawing

# Custom properties of a layer: the ids of a mask's drawing and its corrected mask; and the reverse.
DRAWING, CORRECTED, ORIGINAL = "cloudmask/drawing", "cloudmask/corrected", "cloudmask/original"


class _Round(QgsTask):
    """`refine`, in the background."""

    def __init__(self, arguments: list[str], outputs: list[str], done: Any) -> None:
        super().__init__(tr("Correcting the mask"), QgsTask.Flag.CanCancel | QgsTask.Flag.Silent)
        self._job, self._done = (arguments, outputs), done
        self._feedback = QgsProcessingFeedback()
        self._result: Any = None
        self._python = interpreter.find_python()
        self._feedback.progressChanged.connect(self.setProgress)

    def run(self) -> bool:
        try:
            self._result = engine.run(*self._python, *self._job, self._feedback)
        except QgsProcessingException as error:
            self._result = str(error)
        return True

    def cancel(self) -> None:
        self._feedback.cancel()
        super().cancel()

    def finished(self, _: bool) -> None:
        self._done(self._result or tr("Cancelled."))


class Corrector:
    """Each round learns from the whole drawing, starting from the model that made the mask."""

    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self.round: _Round | None = None

    def press(self) -> None:
        """Do the next step for the chosen mask, or else for the topmost."""
        if self.round:
            return
        bar = self._iface.messageBar()
        if not (mask := self._mask()):
            bar.pushInfo("Cloudmask", tr("There is no mask to correct: run Mask Clouds first."))
        elif not (drawing := _linked(mask, DRAWING)):
            hint = tr("Draw a few small polygons where the mask is wrong, and press Correct Mask.")
            if drawing := start_drawing(self._iface, hint):
                mask.setCustomProperty(DRAWING, drawing.id())
                drawing.setCustomProperty(ORIGINAL, mask.id())
        elif drawing.isModified() and not drawing.commitChanges(False):
            bar.pushWarning("Cloudmask", " ".join(drawing.commitErrors()))
        elif not drawing.featureCount():
            bar.pushInfo("Cloudmask", tr("First draw a polygon in {}.").format(drawing.name()))
        else:
            try:
                self._begin(mask, drawing)
            except QgsProcessingException as error:
                bar.pushCritical("Cloudmask", str(error))

    def _mask(self) -> Any:
        layers = [self._iface.activeLayer(), *QgsProject.instance().layerTreeRoot().layerOrder()]
        own = (_linked(layer, ORIGINAL) or layer for layer in layers if layer)
        return next((layer for layer in own if layer.customProperty(MADE_WITH)), None)

    def _begin(self, mask: Any, drawing: Any) -> None:
        # Each round has new files, as Windows cannot replace one that QGIS shows.
        file, _, layer = drawing.source().partition("|layername=")
        stems = (Path(file).with_name(f"{Path(file).stem}_corrected_{n}") for n in count(1))
        stem = next(s for s in stems if not any(Path(f"{s}{e}").exists() for e in _ENDINGS))
        model, output = (f"{stem}{ending}" for ending in _ENDINGS[:2])
        arguments = ["refine", *json.loads(mask.customProperty(MADE_WITH))]
        arguments += [
            f"--labels={vector_file(file, layer)}",
            f"--output={model}",
            f"--mask={output}",
        ]
        name = mask.id()
        self.round = _Round(arguments, [model, output], lambda result: self._show(name, result))
        QgsApplication.taskManager().addTask(self.round)

    def _show(self, name: str, result: Any) -> None:
        project, bar, self.round = QgsProject.instance(), self._iface.messageBar(), None
        if isinstance(result, str) or not (mask := project.mapLayer(name)):
            bar.pushCritical(
                "Cloudmask", str(result) if isinstance(result, str) else tr("Cancelled.")
            )
            return
        if shown := _linked(mask, CORRECTED):
            earlier = Path(shown.source()).with_suffix("")
            shown.setDataSource(result["mask"], shown.name(), "gdal")
            for ending in _ENDINGS[1:] if "_corrected_" in earlier.name else ():
                with suppress(OSError):  # its model stays, and can make it again
                    Path(f"{earlier}{ending}").unlink()
        else:
            shown = QgsRasterLayer(result["mask"], tr("{}, corrected").format(mask.name()))
            shown.setRenderer(mask.renderer().clone())
            shown.setCustomProperty(ORIGINAL, mask.id())
            mask.setCustomProperty(CORRECTED, project.addMapLayer(shown, False).id())
            node = project.layerTreeRoot().findLayer(mask)
            node.parent().insertLayer(node.parent().children().index(node), shown)
            node.setItemVisibilityChecked(False)
        shown.triggerRepaint()
        if drawing := _linked(mask, DRAWING):
            self._iface.setActiveLayer(drawing)
        text = tr("Corrected. Draw more if need be. For other scenes, the model is {}.")
        bar.clearWidgets()
        bar.pushSuccess("Cloudmask", text.format(result["output"]))


_ENDINGS = (".cloudmask", ".tif", ".tif.aux.xml")


def _linked(layer: Any, link: str) -> Any:
    return QgsProject.instance().mapLayer(layer.customProperty(link) or "")
