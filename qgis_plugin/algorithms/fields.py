"""Kinds of form field. Each pairs a Processing parameter with the arguments that it becomes."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDateTime,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameters,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
)

from ..core import options, tr
from .form import Form, on_disk, readable_formats, text_table, vector_file


@dataclass(frozen=True)
class Field:
    """`read` returns the field's values as text; each is passed after `option`, or bare."""

    parameter: Any
    read: Callable[[Form], Sequence[str]]
    option: str = ""

    def arguments(self, form: Form) -> list[str]:
        """Return the command's arguments. Joining with = keeps a leading - from being an option."""
        return [f"{self.option}={value}" if self.option else value for value in self.read(form)]


def advanced(*fields: Field) -> list[Field]:
    """Move fields under Advanced."""
    for parameter in (each.parameter for each in fields):
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return list(fields)


def _field(parameter: Any, tip: str, read: Callable[[Form], Sequence[str]]) -> Field:
    parameter.setHelp(tip)
    return Field(parameter, read)


def _scene_filter() -> str:
    patterns = (spelt for each in options.SCENE_FILES for spelt in (each, each.upper()))
    return tr("Scenes ({});;All files (*.*)").format(" ".join(patterns))


class _Product(QgsProcessingParameterRasterLayer):
    """A raster input that also takes a .SAFE, a zip or a folder, which QGIS cannot load as one."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return on_disk(value) or bool(super().checkValueIsAcceptable(value, context))

    def createFileFilter(self) -> str:
        return _scene_filter()

    def clone(self) -> _Product:
        return _Product(self)


class _Products(QgsProcessingParameterMultipleLayers):
    """Several such inputs."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        accepts = super().checkValueIsAcceptable
        items = value if isinstance(value, list) else [value]
        others = [item for item in items if not on_disk(item)]
        return (bool(items) and not others) or bool(accepts(others if value else value, context))

    def createFileFilter(self) -> str:
        rasters = self.layerType() == Qgis.ProcessingSourceType.Raster
        return _scene_filter() if rasters else tr("All files (*.*)")

    def clone(self) -> _Products:
        return _Products(self)


def raster(key: str, label: str, tip: str, optional: bool = False) -> Field:
    """Return a field for a raster layer, or a product on disk."""
    return _field(_Product(key, label, optional=optional), tip, _paths(key))


def _paths(key: str) -> Callable[[Form], list[str]]:
    return lambda form: [form.path_of(item) for item in form.listed(key)]


def layers(
    key: str,
    label: str,
    tip: str,
    vectors: bool = False,
    optional: bool = False,
) -> Field:
    """Return a field for several raster layers or products, in order; perhaps vectors too."""
    kind = Qgis.ProcessingSourceType.MapLayer if vectors else Qgis.ProcessingSourceType.Raster
    return _field(_Products(key, label, kind, optional=optional), tip, _paths(key))


class _Drawn(QgsProcessingParameterFeatureSource):
    """Polygons or points, or the path of a label raster."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return on_disk(value) or bool(super().checkValueIsAcceptable(value, context))

    def clone(self) -> _Drawn:
        return _Drawn(self)


def polygons(key: str, label: str, tip: str) -> Field:
    """Return an optional field for polygons."""
    kinds = [Qgis.ProcessingSourceType.VectorPolygon]
    parameter = QgsProcessingParameterFeatureSource(key, label, kinds, optional=True)
    return _field(parameter, tip, _features(key))


def drawn(key: str, label: str, tip: str, optional: bool) -> Field:
    """Return a field for labels as polygons or points."""
    kinds = [Qgis.ProcessingSourceType.VectorPolygon, Qgis.ProcessingSourceType.VectorPoint]
    return _field(_Drawn(key, label, kinds, optional=optional), tip, _features(key))


def _features(key: str) -> Callable[[Form], list[str]]:
    """A selection, a memory layer or unsaved edits are saved first."""

    def read(form: Form) -> list[str]:
        if not form.given(key):
            return []
        given = form.values[key]
        if on_disk(given):
            return [os.path.abspath(given)]
        whole = form.get("VectorLayer", key)
        if (table := text_table(whole)) and not getattr(given, "selectedFeaturesOnly", False):
            return [table]  # a copy would lose the folder that its relative paths start from
        formats = readable_formats(whole)
        path, layer = form.algorithm.parameterAsCompatibleSourceLayerPathAndLayerName(
            form.values, key, form.context, formats, "gpkg", form.feedback
        )
        if not path:
            raise QgsProcessingException(form.algorithm.invalidSourceError(form.values, key))
        return [vector_file(path, layer)]

    return read


def listing(key: str, label: str, tip: str) -> Field:
    """Return an optional field for a table, with or without geometry."""
    parameter = _Drawn(key, label, [Qgis.ProcessingSourceType.Vector], optional=True)
    return _field(parameter, tip, _features(key))


def _file(key: str) -> Callable[[Form], list[str]]:
    return lambda form: [os.path.abspath(form.get("File", key))] if form.given(key) else []


def file(key: str, label: str, tip: str, file_filter: str, optional: bool = True) -> Field:
    """Return a field for a file."""
    parameter = QgsProcessingParameterFile(key, label, optional=optional, fileFilter=file_filter)
    return _field(parameter, tip, _file(key))


def folder(key: str, label: str, tip: str) -> Field:
    """Return an optional field for a folder."""
    kind = Qgis.ProcessingFileParameterBehavior.Folder
    return _field(QgsProcessingParameterFile(key, label, kind, optional=True), tip, _file(key))


def tick(key: str, label: str, tip: str) -> Field:
    """Return a box to tick, which the algorithm reads for itself."""
    return _field(QgsProcessingParameterBoolean(key, label, False), tip, lambda _: [])


def switch(key: str, label: str, tip: str, default: bool, flag: str) -> Field:
    """Return a box to tick, which becomes a flag or its opposite."""

    def read(form: Form) -> list[str]:
        return [flag if form.get("Boolean", key) else flag.replace("--", "--no-")]

    return _field(QgsProcessingParameterBoolean(key, label, default), tip, read)


def date(key: str, label: str, tip: str) -> Field:
    """Return an optional field for a day."""
    kind = Qgis.ProcessingDateTimeParameterDataType.Date

    def read(form: Form) -> list[str]:
        if isinstance(typed := form.values.get(key), str):  # which the core reads, or refuses
            return [typed] if typed else []
        own = form.algorithm.parameterDefinition(key)
        day = QgsProcessingParameters.parameterAsDate(own, form.values, form.context)
        return [day.toString("yyyy-MM-dd")] if day.isValid() else []

    return _field(QgsProcessingParameterDateTime(key, label, kind, optional=True), tip, read)


def crs(key: str, label: str, tip: str) -> Field:
    """Return an optional field for a CRS."""

    def read(form: Form) -> list[str]:
        if not form.values.get(key):
            return []
        chosen = form.get("Crs", key)
        typed = form.values[key] if isinstance(form.values[key], str) else ""
        named = chosen.authid() if chosen.authid().startswith("EPSG") else chosen.toWkt()
        return list(filter(None, [named or typed]))

    return _field(QgsProcessingParameterCrs(key, label, optional=True), tip, read)


def attribute(key: str, label: str, tip: str, layer: str) -> Field:
    """Return an optional choice among the fields of the layer that has the key `layer`."""
    parameter = QgsProcessingParameterField(key, label, None, layer, optional=True)
    return _field(parameter, tip, lambda form: list(filter(None, [form.get("String", key)])))


def text(key: str, label: str, tip: str, default: str | None = None) -> Field:
    """Return an optional field for text."""
    parameter = QgsProcessingParameterString(key, label, default, optional=True)
    return _field(
        parameter, tip, lambda form: list(filter(None, [form.get("String", key).strip()]))
    )


def number(
    key: str,
    label: str,
    tip: str,
    default: float | None,
    limits: tuple[float, float],
    whole: bool = False,
) -> Field:
    """Return a field for a number, optional if it has no default."""
    kinds = Qgis.ProcessingNumberParameterType
    parameter = QgsProcessingParameterNumber(
        key, label, kinds.Integer if whole else kinds.Double, default, default is None, *limits
    )
    parameter.setMetadata({"widget_wrapper": {"decimals": 1}})

    def read(form: Form) -> list[str]:
        return [str(form.get("Int" if whole else "Double", key))] if form.given(key) else []

    return _field(parameter, tip, read)


def choice(
    key: str, label: str, tip: str, labels: Mapping[str, str], default: Any, many: bool = False
) -> Field:
    """Return a drop-down of words' labels, optional if it has no default; or a list to tick."""
    words = list(labels)
    chosen = list(map(words.index, default)) if many else default and words.index(default)
    parameter = QgsProcessingParameterEnum(
        key, label, list(labels.values()), many, chosen, default is None
    )

    def read(form: Form) -> list[str]:
        if many:
            return [words[place] for place in form.get("Enums", key)]
        return [words[form.get("Enum", key)]] if form.given(key) else []

    return _field(parameter, tip, read)


def extent(key: str, label: str, tip: str) -> Field:
    """Return an optional field for a rectangle."""

    def read(form: Form) -> list[str]:
        if not form.given(key):
            return []
        box, crs = form.get("Extent", key), form.get("ExtentCrs", key)
        corners = f"{box.xMinimum()},{box.xMaximum()},{box.yMinimum()},{box.yMaximum()}"
        return [f"{corners} [{crs.toWkt()}]" if crs.isValid() else corners]

    return _field(QgsProcessingParameterExtent(key, label, optional=True), tip, read)


def output(
    key: str, label: str, file_filter: str = "", optional: bool = False, by_default: bool = False
) -> Field:
    """Return a field for an output: a raster, unless a file filter is given."""
    settings = {"optional": optional, "createByDefault": by_default or not optional}
    if file_filter:
        parameter = QgsProcessingParameterFileDestination(key, label, file_filter, **settings)
    else:
        parameter = QgsProcessingParameterRasterDestination(key, label, **settings)
    return _destination(parameter, "FileOutput" if file_filter else "OutputLayer")


def output_layer(key: str, label: str, required: bool) -> Field:
    """Return a field for a layer of points or polygons."""
    kind = Qgis.ProcessingSourceType.VectorAnyGeometry
    parameter = QgsProcessingParameterVectorDestination(key, label, kind, optional=not required)
    return _destination(parameter, "OutputLayer")


def output_folder(key: str, label: str) -> Field:
    """Return a field for a folder to write in."""
    parameter = QgsProcessingParameterFolderDestination(key, label)
    return _destination(parameter, "FileOutput", ending=os.sep)


def _destination(parameter: Any, kind: str, ending: str = "") -> Field:
    key = parameter.name()

    def read(form: Form) -> list[str]:
        if path := form.get(kind, key):
            form.outputs[key] = os.path.abspath(path)
        return [form.outputs[key] + ending] if path else []

    return _field(parameter, tr("It is written whole or not at all."), read)
