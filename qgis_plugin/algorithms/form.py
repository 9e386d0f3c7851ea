"""One run's values, and the files that stand behind its layers."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
)

GDALS_OWN = r"/vsi|SENTINEL2_\w+:|NETCDF:|ZARR:"  # names that the core traces to their files
REMOTE = ("/vsi", "http://", "https://")


@dataclass
class Form:
    """One run's values. `outputs` collects the path of each file that it will write."""

    algorithm: Any
    values: dict[str, Any]
    context: Any
    feedback: Any
    outputs: dict[str, str] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)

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
        if isinstance(value, str) and not on_disk(value):
            value = QgsProcessingUtils.mapLayerFromString(value, self.context) or value
        if isinstance(value, QgsVectorLayer):
            return text_table(value) or vector_file(*self._saved(value))
        source = value if isinstance(value, str) else value.source()
        return (
            source
            if re.match(GDALS_OWN, source) or source.startswith(REMOTE)
            else os.path.abspath(source)
        )

    def _saved(self, layer: Any) -> tuple[str, str]:
        """Return the file and layer name, saving a memory layer, a filter or unsaved edits."""
        return QgsProcessingUtils.convertToCompatibleFormatAndLayerName(
            layer, False, layer.name(), readable_formats(layer), "gpkg", self.context, self.feedback
        )


def on_disk(value: Any) -> bool:
    """Whether a value is a path or an address, which the core reads without QGIS's help."""
    return isinstance(value, str) and (os.path.exists(value) or value.startswith(REMOTE))


def readable_formats(layer: Any) -> list[str]:
    """Return the formats that the core may read in place: none, if the layer has unsaved edits."""
    return [] if layer is not None and layer.isModified() else ["gpkg", "shp", "geojson"]


def vector_file(path: str, layer: str) -> str:
    """Return the core's name for a layer of a file."""
    return os.path.abspath(path) + (f"|layername={layer}" if layer else "")


def text_table(layer: Any) -> str:
    """Return the CSV file that a layer with no geometry shows whole and unchanged, if it does."""
    if layer is None or layer.isSpatial() or layer.isModified() or layer.subsetString():
        return ""
    path = (
        QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    )
    return os.path.abspath(path) if str(path).lower().endswith((".csv", ".tsv", ".txt")) else ""
