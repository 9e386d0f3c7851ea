"""Classified photos as a CSV file, and as a layer that QGIS opens with each photo in its form."""

import colorsys
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cloudmask_core.reports.page import Html, tag
from cloudmask_core.reports.sheets import write_sheet

COLUMNS = ("file", "class", "confidence", "time", "longitude", "latitude")
LAYER = "sky_photos"


class Row(NamedTuple):
    """One photo, in the order of `COLUMNS`."""

    file: str
    name: str
    confidence: float
    time: str | None
    longitude: float | None
    latitude: float | None


def write_photo_table(path: Path, rows: Sequence[Row]) -> None:
    """Write the CSV file. What a photo's EXIF lacks is left empty."""
    write_sheet(path, [COLUMNS, *rows], missing="")


def write_photo_layer(path: Path, rows: Sequence[Row], classes: Sequence[str]) -> None:
    """Write a GeoPackage of points, with no geometry for a photo that has no position."""
    from cloudmask_core.io.vectors import write_layer  # noqa: PLC0415 - slow to load

    files, names, confidence, times, *_ = zip(*rows, strict=True)
    points = [None if r.latitude is None else struct.pack("<BIdd", 1, 1, *r[4:]) for r in rows]
    values = [
        np.array([file.encode(errors="replace").decode() for file in files], object),
        np.array(names, object),
        np.round(confidence, 6),
        np.array([time and time[:19] for time in times], "datetime64[s]"),  # the camera's clock
    ]
    style = {  # the table in which QGIS looks for a layer's default style
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": LAYER,
        "f_geometry_column": "geom",
        "styleName": LAYER,
        "styleQML": str(_style(classes)),
        "useAsDefault": True,
        **dict.fromkeys(("styleSLD", "description", "owner", "ui", "update_time"), ""),
    }
    cells = [np.array([cell], object if isinstance(cell, str) else bool) for cell in style.values()]
    fields, where = dict(zip(COLUMNS, values, strict=False)), {"geometry_type": "Point"}
    write_layer(path, np.array(points, object), fields, "EPSG:4326", layer=LAYER, **where)
    write_layer(path, None, dict(zip(style, cells, strict=True)), layer="layer_styles")


def _options(**values: str) -> Html:
    entries = (tag("Option", name=key, type="QString", value=text) for key, text in values.items())
    return tag("Option", *entries, type="Map")


def _style(classes: Sequence[str]) -> Html:
    categories, symbols = [], []
    for number, name in enumerate(classes):
        colour = (
            round(255 * part) for part in colorsys.hsv_to_rgb(number / len(classes), 0.7, 0.9)
        )
        marker = _options(color=",".join(map(str, colour)), size="3")
        layer = tag("layer", marker, class_="SimpleMarker")
        symbols.append(tag("symbol", layer, type="marker", name=str(number)))
        categories.append(tag("category", value=name, label=name, symbol=str(number)))
    viewer = _options(DocumentViewer="1", DocumentViewerWidth="480", FileWidget="true")
    widget = tag("editWidget", tag("config", viewer), type="ExternalResource")
    parts = tag("categories", *categories), tag("symbols", *symbols)
    return tag(
        "qgis",
        tag("renderer-v2", *parts, type="categorizedSymbol", attr="class"),
        tag("fieldConfiguration", tag("field", widget, name="file")),
        tag("previewExpression", "file_name(file) || ': ' || class"),
        version="3.40.0",
        styleCategories="Symbology|Fields|Forms|LayerConfiguration",
    )
