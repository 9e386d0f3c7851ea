"""Kinds of form field. Each pairs a Processing parameter with the arguments that it becomes.

A field's option is its key in lower case, so `PIXEL_SIZE` becomes `--pixel-size`.
"""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingException,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsProperty,
    QgsVectorLayer,
)

from ..core import tr


@dataclass
class Form:
    """One run's values. `outputs` collects the path of each file that it will write."""

    algorithm: Any
    values: dict[str, Any]
    context: Any
    feedback: Any
    outputs: dict[str, str] = field(default_factory=dict)

    def get(self, kind: str, key: str) -> Any:
        """Call one of the algorithm's `parameterAs...` methods."""
        return getattr(self.algorithm, f"parameterAs{kind}")(self.values, key, self.context)

    def given(self, key: str) -> bool:
        """Whether a parameter has a value, of its own or by default."""
        return bool(self.get("String", key) or self.values.get(key))

    def listed(self, key: str) -> list[Any]:
        """Return the items of a parameter that takes several."""
        given = self.values.get(key) or []
        return given if isinstance(given, list) else [given]

    def name_of(self, value: Any) -> str:
        """Return a layer's name in the project; nothing for a file that is not loaded."""
        if isinstance(value, str):
            value = QgsProcessingUtils.mapLayerFromString(value, self.context, False)
        return str(value.name()) if isinstance(value, QgsMapLayer) else ""

    def path_of(self, value: Any) -> str:
        """Return the file or folder behind a layer, a layer's name or id, or a path."""
        if isinstance(value, QgsProperty):
            value = value.valueAsString(self.context.expressionContext())[0]
        elif hasattr(value, "sink"):
            return self.path_of(value.sink)
        if isinstance(value, str) and not os.path.exists(value):
            value = QgsProcessingUtils.mapLayerFromString(value, self.context) or value
        if isinstance(value, QgsVectorLayer):
            return _vector_file(*self._saved(value))
        source = value if isinstance(value, str) else value.source()
        # A layer of GDAL's Sentinel-2 driver, perhaps inside a zip, stands for its whole product.
        source = re.sub(r"^SENTINEL2_\w+:(.*):\w+:EPSG_\d+$", r"\1", source)
        source = re.sub(r"^/vsizip/\{?(.*?\.zip)\}?[/\\].*MTD_MSIL\w+\.xml$", r"\1", source)
        return source if source.startswith("/vsi") else os.path.abspath(source)

    def _saved(self, layer: Any) -> tuple[str, str]:
        """Return the file and layer name, saving a memory layer, a filter or unsaved edits."""
        return QgsProcessingUtils.convertToCompatibleFormatAndLayerName(
            layer, False, layer.name(), _formats(layer), "gpkg", self.context, self.feedback
        )


def _on_disk(value: Any) -> bool:
    return isinstance(value, str) and os.path.exists(value)


def _formats(layer: Any) -> list[str]:
    """Return the formats that the core may read in place: none, if the layer has unsaved edits."""
    return [] if layer is not None and layer.isModified() else ["gpkg", "shp", "geojson"]


def _vector_file(path: str, layer: str) -> str:
    return os.path.abspath(path) + (f"|layername={layer}" if layer else "")


@dataclass(frozen=True)
class Field:
    """`read` returns the field's values as text; each is passed after `option`, or bare."""

    parameter: Any
    read: Callable[[Form], Sequence[str]]
    option: str

    def arguments(self, form: Form) -> list[str]:
        """Return the command's arguments. Joining with = keeps a leading - from being an option."""
        return [f"{self.option}={value}" if self.option else value for value in self.read(form)]


def advanced(*fields: Field) -> list[Field]:
    """Move fields under Advanced."""
    for parameter in (each.parameter for each in fields):
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return list(fields)


def _field(
    parameter: Any, tip: str, read: Callable[[Form], Sequence[str]], option: str | None = None
) -> Field:
    parameter.setHelp(tip)
    usual = "--" + parameter.name().lower().replace("_", "-")
    return Field(parameter, read, usual if option is None else option)


class _Product(QgsProcessingParameterRasterLayer):
    """A raster input that also takes a .SAFE, a zip or a folder, which QGIS cannot load as one."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return _on_disk(value) or bool(super().checkValueIsAcceptable(value, context))

    def createFileFilter(self) -> str:
        return tr("Scenes (*.tif *.tiff *.jp2 *.vrt *.img *.zip MTD_MSIL*.xml);;All files (*.*)")

    def clone(self) -> "_Product":
        return _Product(self)


class _Products(QgsProcessingParameterMultipleLayers):
    """Several such inputs."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        accepts = super().checkValueIsAcceptable
        items = value if isinstance(value, list) else [value]
        others = [item for item in items if not _on_disk(item)]
        return (bool(items) and not others) or bool(accepts(others if value else value, context))

    def clone(self) -> "_Products":
        return _Products(self)


def raster(key: str, label: str, tip: str, option: str | None = None) -> Field:
    """Return a field for a raster layer, or a product on disk."""
    return _field(_Product(key, label), tip, _paths(key), option)


def _paths(key: str) -> Callable[[Form], list[str]]:
    return lambda form: [form.path_of(item) for item in form.listed(key)]


def layers(
    key: str,
    label: str,
    tip: str,
    option: str | None = None,
    vectors: bool = False,
    optional: bool = False,
) -> Field:
    """Return a field for several raster layers or products, in order; perhaps vectors too."""
    kind = Qgis.ProcessingSourceType.MapLayer if vectors else Qgis.ProcessingSourceType.Raster
    return _field(_Products(key, label, kind, optional=optional), tip, _paths(key), option)


class _Drawn(QgsProcessingParameterFeatureSource):
    """Polygons or points, or the path of a label raster."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return _on_disk(value) or bool(super().checkValueIsAcceptable(value, context))

    def clone(self) -> "_Drawn":
        return _Drawn(self)


def polygons(key: str, label: str, tip: str) -> Field:
    """Return an optional field for polygons."""
    kinds = [Qgis.ProcessingSourceType.VectorPolygon]
    parameter = QgsProcessingParameterFeatureSource(key, label, kinds, optional=True)
    return _field(parameter, tip, _features(key))


def drawn(key: str, label: str, tip: str, optional: bool) -> Field:
    """Return a field for labels as polygons or points."""
    kinds = [Qgis.ProcessingSourceType.VectorPolygon, Qgis.ProcessingSourceType.VectorPoint]
    return _field(_Drawn(key, label, kinds, optional=optional), tip, _features(key), "--labels")


def _features(key: str) -> Callable[[Form], list[str]]:
    """A selection, a memory layer or unsaved edits are saved first."""

    def read(form: Form) -> list[str]:
        if not form.given(key):
            return []
        formats = _formats(form.get("VectorLayer", key))
        path, layer = form.algorithm.parameterAsCompatibleSourceLayerPathAndLayerName(
            form.values, key, form.context, formats, "gpkg", form.feedback
        )
        if not (path or _on_disk(form.values[key])):
            raise QgsProcessingException(form.algorithm.invalidSourceError(form.values, key))
        return [_vector_file(path or form.values[key], layer)]

    return read


def file(key: str, label: str, tip: str, file_filter: str) -> Field:
    """Return an optional field for a file."""

    def read(form: Form) -> list[str]:
        return [os.path.abspath(form.get("File", key))] if form.given(key) else []

    return _field(
        QgsProcessingParameterFile(key, label, optional=True, fileFilter=file_filter), tip, read
    )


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
    key: str,
    label: str,
    tip: str,
    values: Sequence[str],
    labels: Sequence[str] = (),
    default: int | None = 0,
) -> Field:
    """Return a drop-down, optional if it has no default."""
    parameter = QgsProcessingParameterEnum(
        key, label, list(labels or values), defaultValue=default, optional=default is None
    )
    return _field(
        parameter, tip, lambda form: [values[form.get("Enum", key)]] if form.given(key) else []
    )


def choices(key: str, label: str, tip: str, values: Sequence[str], default: list[int]) -> Field:
    """Return a list to tick."""
    parameter = QgsProcessingParameterEnum(key, label, list(values), True, default)
    return _field(parameter, tip, lambda form: [values[i] for i in form.get("Enums", key)])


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

    def read(form: Form) -> list[str]:
        if path := form.get("FileOutput" if file_filter else "OutputLayer", key):
            form.outputs[key] = os.path.abspath(path)
        return [form.outputs[key]] if path else []

    return _field(parameter, "", read)
