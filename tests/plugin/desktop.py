"""Run by `qgis --code`: drives the dialogs as a user would, and saves pictures and what it saw.

CLOUDMASK_DESKTOP names the folder to write in, and CLOUDMASK_SCENE a raster or a subdataset.
"""

import json
import os
import time
import traceback
from pathlib import Path

import processing
from cloudmask.qgis_plugin.core import MODELS
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerDialog import ModelerDialog
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingModelAlgorithm,
    QgsProject,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QMessageBox, QTextEdit
from qgis.utils import iface, loadPlugin, plugins, startPlugin, unloadPlugin

FOLDER, SCENE = Path(os.environ["CLOUDMASK_DESKTOP"]), os.environ["CLOUDMASK_SCENE"]
registry, project, seen = QgsApplication.processingRegistry(), QgsProject.instance(), {}


def wait(seconds):
    QTimer.singleShot(int(1000 * seconds), (loop := QEventLoop()).quit)
    loop.exec()


def picture(widget, name, width=860, height=680):
    widget.resize(width, height)
    widget.show()
    wait(0.15)
    widget.grab().save(str(FOLDER / f"{name}.png"))


def finish(dialog):
    """Press Run, and return the longest time for which the window did not answer."""
    dialog.runButton().click()
    longest = 0
    while not dialog.runButton().isEnabled():
        began = time.perf_counter()
        wait(0.01)
        longest = max(longest, time.perf_counter() - began)
    return longest


def forms():
    for algorithm in registry.providerById("cloudmask").algorithms():
        dialog = processing.createAlgorithmDialog(algorithm.id())
        picture(dialog, algorithm.name())
        seen.setdefault("forms", []).append(algorithm.name())
        dialog.close()


def mask():
    dialog = processing.createAlgorithmDialog("cloudmask:predict")
    dialog.show()
    seen["longest_freeze"] = finish(dialog)
    picture(dialog, "log")
    dialog.close()
    (layer,) = project.mapLayersByName("Cloud mask")
    project.layerTreeRoot().findLayer(layer).setExpanded(True)
    seen["opacity"] = [entry.color.alpha() for entry in layer.renderer().classes()]
    seen["legend"] = [entry.label for entry in layer.renderer().classes()]


def until(condition):
    while not condition():
        wait(0.002)


def menu_entry(word):
    menu = next(action for action in iface.rasterMenu().actions() if action.text() == "Cloudmask")
    return next(action for action in menu.menu().actions() if word in action.text())


def window(name):
    for dock in iface.mainWindow().findChildren(QDockWidget):
        dock.setVisible(dock.objectName() in ("Layers", "ProcessingToolbox"))
    iface.mainWindow().findChild(QDockWidget, "ProcessingToolbox").searchBox.setText("cloudmask")
    picture(iface.mainWindow(), name, 1300, 860)
    iface.mapCanvas().zoomToFullExtent()
    wait(1.5)
    picture(iface.mainWindow(), name, 1300, 860)


def correct():
    """Call a few places snow, one a round, and see the mask follow."""
    project.setPresetHomePath(str(FOLDER))
    (original,), corrector = project.mapLayersByName("Cloud mask"), plugins["cloudmask"].corrector
    window("masked")
    menu_entry("Correct").trigger()
    drawing, extent = iface.activeLayer(), original.extent()
    seen["editing"] = [drawing.name(), drawing.isEditable()]
    for step in range(4):
        spot = QgsPointXY(
            extent.xMinimum() + (0.2 + step / 6) * extent.width(), extent.center().y()
        )
        feature = QgsFeature(drawing.fields())
        feature.setGeometry(QgsGeometry.fromPointXY(spot).buffer(60, 4))
        feature["class"] = "snow"
        drawing.addFeature(feature)
        began = time.perf_counter()
        menu_entry("Correct").trigger()
        until(lambda: not corrector.round)
        seen.setdefault("rounds", []).append(time.perf_counter() - began)
        (shown,) = project.mapLayersByName("Cloud mask, corrected")
        pair = [layer.dataProvider().sample(spot, 1)[0] for layer in (original, shown)]
        seen.setdefault("corrected", []).append(pair)
    seen["still_drawing"] = iface.activeLayer() is drawing and drawing.isEditable()
    window("corrected")


def folder():
    (scenes := FOLDER / "scenes").mkdir()
    (scenes / "bad.tif").write_text("no raster")
    inputs = {"FOLDER": str(scenes), "INPUT": [SCENE], "OUTPUT": str(FOLDER / "masks")}
    dialog = processing.createAlgorithmDialog("cloudmask:predictfolder", inputs)
    dialog.show()
    finish(dialog)
    picture(dialog, "folder log")
    seen["folder_log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()[-400:]
    seen["summary"] = project.mapLayersByName("Summary of masks")[0].featureCount()
    dialog.close()


def offer():
    """With no Python yet, Run asks, sets up, and goes on. Set-up itself has its own test."""
    from cloudmask.qgis_plugin.runtime import installer

    def answer():
        if not isinstance(box := QApplication.activeModalWidget(), QMessageBox):
            return QTimer.singleShot(20, answer)
        box.grab().save(str(FOLDER / "offer.png"))
        box.button(QMessageBox.StandardButton.Yes).click()

    python = os.environ.pop("CLOUDMASK_PYTHON")
    installer.install = lambda *_: os.environ.update(CLOUDMASK_PYTHON=python)
    inputs = {"INPUT": SCENE, "OUTPUT": str(FOLDER / "offered.tif")}
    dialog = processing.createAlgorithmDialog("cloudmask:predict", inputs)
    dialog.show()
    QTimer.singleShot(0, answer)
    finish(dialog)
    dialog.close()


def batch():
    dialog = BatchAlgorithmDialog(
        registry.createAlgorithmById("cloudmask:predict"), iface.mainWindow()
    )
    panel = dialog.mainWidget()
    (bad := FOLDER / "bad.tif").write_text("no raster")
    panel.addRow(3 - panel.batchRowCount())
    for row, scene in enumerate([SCENE, str(bad), SCENE]):
        cells = panel.parameter_to_column
        panel.wrappers[row][cells["INPUT"]].setParameterValue(scene, dialog.processingContext())
        panel.tblParameters.cellWidget(row + 1, cells["OUTPUT"]).setValue(
            str(FOLDER / f"row{row}.tif")
        )
    picture(dialog, "batch", 1300, 420)
    finish(dialog)
    while not (FOLDER / "row2.tif").exists():
        wait(0.1)
    wait(0.3)
    picture(dialog, "batch log")
    dialog.close()


def designer():
    for path in sorted(MODELS.glob("*.model3")):
        (model := QgsProcessingModelAlgorithm()).fromFile(str(path))
        seen.setdefault("valid_models", []).append(model.validate()[0])
        dialog = ModelerDialog.create(model)
        picture(dialog, path.stem, 1400, 860)
        dialog.close()


def training_layer():
    menu_entry("Training").trigger()
    seen["second_layer"] = iface.activeLayer().name()


def reload():
    unloadPlugin("cloudmask")  # which forgets its modules
    began = time.perf_counter()
    loadPlugin("cloudmask")
    startPlugin("cloudmask")
    seen["start_up"] = time.perf_counter() - began


def drive():
    try:
        iface.addRasterLayer(SCENE, "scene")
        for step in reload, forms, mask, correct, folder, offer, batch, designer, training_layer:
            step()
    except Exception:
        seen["error"] = traceback.format_exc()
    (FOLDER / "seen.json").write_text(json.dumps(seen))
    os._exit(0)


QTimer.singleShot(0, drive)
