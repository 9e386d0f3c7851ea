"""Opening a mask or labels, whatever form they come in."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import LAYER_MARK, PART_MARK, PathName, located
from cloudmask_core.io.raster import Raster
from cloudmask_core.io.remote import is_remote, name_of
from cloudmask_core.io.tables import TABLE_SUFFIXES
from cloudmask_core.labels.maja import MajaReader, find_clm
from cloudmask_core.labels.reader import MaskReader
from cloudmask_core.masks.codes import LEGEND_TAG
from cloudmask_core.masks.legends import LEGENDS, Legend, parse_legend
from cloudmask_core.options import MaskOptions, SceneOptions
from cloudmask_core.scene.band_names import stated_names
from cloudmask_core.scene.finding import find_product, only_file
from cloudmask_core.sensors.bands import band_or_quality
from cloudmask_core.sensors.missions import QUALITY_LEGENDS

if TYPE_CHECKING:
    from cloudmask_core.labels.drawn import DrawnLabels

type Labels = MaskReader | DrawnLabels
VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gml", ".kml", ".sqlite", ".tab")
DELIVERED = {  # masks that still have the names that their makers gave them
    r"^L[COTE]0\d_.*_QA_PIXEL\.TIF$": "landsat-qa",
    r"^HLS\..*\.Fmask\.tif$": "hls",
}


def _legend(text: str, options: MaskOptions) -> Legend:
    """Read a legend, and apply the two choices if it is Sen2Cor's."""
    legend = parse_legend(text)
    if legend.base == "sen2cor":
        changed = {2: options.scl_dark, 7: options.scl_unclassified}
        parts = [f"{value}={word}" for value, word in changed.items() if word != "clear"]
        return parse_legend(",".join([text, *parts]))
    return legend


def open_mask(source: PathName, legend: str | None, options: MaskOptions) -> MaskReader:
    """Open a raster, or a product's own mask: SCL, QA_PIXEL, HLS's Fmask or MAJA's CLM.

    The legend may be left out for those, and for rasters that Cloudmask wrote.
    """
    name = located(only_file(source) or str(source).partition(PART_MARK)[0])
    path = Path(name_of(name) if is_remote(name) else name)
    if clm := find_clm(path):
        return MajaReader(clm, _of_product(clm, legend, "maja", options), options.pixel_size)
    if legend and "_CLM_R" in path.name and os.path.isfile(name):
        return MajaReader(name, _legend(legend, options), options.pixel_size)
    if not only_file(source):
        product = find_product(source, SceneOptions())
        if not (own := product.quality):
            raise CloudmaskError(
                f"{product.name} has no SCL, QA_PIXEL or Fmask layer: L1C products, and Landsat's "
                "Collection 1, hold none."
            )
        chosen = _of_product(path, legend, own.legend, options)
        return MaskReader(own.file.path, chosen, options.pixel_size, own.file.index)
    with Raster(name) as dataset:
        legend = legend or dataset.tags().get(LEGEND_TAG)
        stack = dataset.count - len(dataset.alpha) > 1
        layers = list(map(band_or_quality, stated_names(dataset))) if stack else []
    for key, its in QUALITY_LEGENDS.items():
        if key in layers:
            chosen = _of_product(path, legend, its, options)
            return MaskReader(name, chosen, options.pixel_size, layers.index(key) + 1)
    legend = legend or next(
        (its for end, its in DELIVERED.items() if re.search(end, path.name)), None
    )
    if not legend:
        raise CloudmaskError(
            f"Name the legend of {path.name}, which is never guessed: "
            f"{', '.join(LEGENDS)}, or a mapping such as 0=clear,1=cloud."
        )
    return MaskReader(name, _legend(legend, options), options.pixel_size)


def _of_product(path: PathName, given: str | None, own: str, options: MaskOptions) -> Legend:
    legend = _legend(given or own, options)
    if legend.base not in (own, ""):
        raise CloudmaskError(
            f"The mask of {name_of(path)} has the legend {own}, not {legend.base}."
        )
    return legend


def is_layer(source: PathName) -> bool:
    """Whether a source is named like a vector layer."""
    suffix = Path(name_of(source)).suffix.lower()
    return LAYER_MARK in str(source) or suffix in VECTOR_SUFFIXES + TABLE_SUFFIXES


def open_labels(
    source: PathName,
    legend: str | None,
    field: str | None,
    options: MaskOptions,
    training: bool = False,
) -> Labels:
    """As `open_mask`, or polygons or points with their class in `field`."""
    if not is_layer(source):
        return open_mask(source, legend, options)
    from cloudmask_core.labels.drawn import DrawnLabels  # noqa: PLC0415 - slow to load

    return DrawnLabels(source, _legend(legend, options) if legend else None, field, training)
