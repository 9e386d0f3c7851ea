"""An empty layer for drawing labels, as `train` and `refine` take them."""

from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsEditorWidgetSetup,
    QgsFieldConstraints,
    QgsFillSymbol,
    QgsProject,
    QgsRendererCategory,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QStandardPaths

from .core import codes, tr


def start_drawing(iface: Any, hint: str) -> Any:
    """Add a training layer, ready for its first polygon; None if it cannot be made."""
    bar = iface.messageBar()
    try:
        layer = add_training_layer(QgsProject.instance().crs())
    except OSError as error:
        bar.pushCritical("Cloudmask", tr("Cannot make the layer: {}").format(error))
        return None
    iface.setActiveLayer(layer)
    layer.startEditing()
    iface.actionAddFeature().trigger()
    bar.pushInfo("Cloudmask", f"{hint} " + tr("They are saved in {}.").format(layer.source()))
    return layer


def add_training_layer(crs: Any) -> Any:
    """Add a new GeoPackage to the project, in its folder or else the user's documents."""
    project = QgsProject.instance()
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    folder = Path(project.homePath() or documents)
    folder.mkdir(parents=True, exist_ok=True)
    path = next(p for n in count(1) if not (p := folder / f"training_{n}.gpkg").exists())
    empty = QgsVectorLayer("Polygon?crs=EPSG:4326&field=class:string", path.stem, "memory")
    if crs.isValid():
        empty.setCrs(crs)
    failed, cause, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        empty, str(path), project.transformContext(), QgsVectorFileWriter.SaveVectorOptions()
    )
    if failed != QgsVectorFileWriter.WriterError.NoError:
        raise OSError(cause)
    layer = QgsVectorLayer(str(path), path.stem, "ogr")
    _dress(layer)
    layer.saveNamedStyle(str(path.with_suffix(".qml")))
    return project.addMapLayer(layer)


def _dress(layer: Any) -> None:
    field = layer.fields().indexOf("class")
    names = [{tr(name): name} for name in codes.CLASS_NAMES.values()]
    layer.setEditorWidgetSetup(field, QgsEditorWidgetSetup("ValueMap", {"map": names}))
    layer.setEditorWidgetSetup(layer.fields().indexOf("fid"), QgsEditorWidgetSetup("Hidden", {}))
    layer.setFieldConstraint(field, QgsFieldConstraints.Constraint.ConstraintNotNull)
    categories = []
    for code, name in codes.CLASS_NAMES.items():
        colour = ",".join(map(str, codes.CLASS_COLOURS[code]))
        look = {"color": f"{colour},110", "outline_color": colour, "outline_width": "0.5"}
        categories.append(QgsRendererCategory(name, QgsFillSymbol.createSimple(look), tr(name)))
    layer.setRenderer(QgsCategorizedSymbolRenderer("class", categories))
