"""Labels that were drawn as polygons or points, read as meanings on any grid."""

import logging
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import shapely

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.files import PathName
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.tables import CLASS_FIELDS, key
from cloudmask_core.io.vectors import Layer, ShapeIndex, read_layer
from cloudmask_core.masks import legends
from cloudmask_core.masks.codes import Meaning
from cloudmask_core.masks.legends import MAX_VALUE, NONE, Legend
from cloudmask_core.sensors.identity import date_in

log = logging.getLogger(__name__)

ID_FIELDS = ("id", "fid", "ogc_fid", "objectid")


class DrawnLabels(ExitStack):
    """A layer whose `field` holds words for classes, or the numbers of a legend.

    Where shapes overlap, the smaller one wins. `skipped` counts the features left out, by cause.
    """

    def __init__(
        self, source: PathName, legend: Legend | None, field: str | None, training: bool
    ) -> None:
        super().__init__()
        self._grid: Grid | None = None
        self._layer = layer = read_layer(source)
        self.name, self.files = layer.name, layer.files
        self.meanings, self.legend = _interpret(layer, _class_field(layer, field), legend, training)
        self.skipped: Counter[str] = Counter()
        self._skip(shapely.is_missing(layer.shapes) | shapely.is_empty(layer.shapes), "no shape")
        self.skipped["no class"] = int(np.sum(self.meanings == NONE)) - self.skipped.total()
        if not self.meanings.any():
            raise CloudmaskError(f"{self.name} has no feature with both a shape and a class.")
        self._skip(
            _disputed(layer.shapes, self.meanings, training),
            "the same shape as one of another class",
        )
        if not self.meanings.any():
            raise CloudmaskError(f"Every shape in {self.name} is there twice, with two classes.")
        self.only_points = not shapely.get_dimensions(layer.shapes[self.meanings > 0]).any()

    def _skip(self, features: Array, cause: str) -> None:
        self.skipped[cause] += int(np.count_nonzero(features & (self.meanings > 0)))
        self.meanings[features] = NONE

    def share_with(self, grid: Grid, date: str | None) -> None:
        """Serve one of many scenes: with the shapes that lie on it, and that are of its date."""
        self._grid, shapes = grid, self._layer.shapes_in(grid).copy()
        if date and (field := next((f for f in self._layer.fields if key(f) == "date"), None)):
            cells = (str(cell).replace("/", "-") for cell in self._layer.fields[field])
            self.meanings[[str(date_in(cell) or date) != date for cell in cells]] = NONE
        shapes[self.meanings == NONE] = None
        self._index = ShapeIndex(shapes)

    def place_on(self, grid: Grid, other: str) -> None:
        """Bring the shapes to the CRS of `grid`, that of the file named `other`."""
        if grid == self._grid:
            return
        self._grid, shapes = grid, self._layer.shapes_in(grid)
        inside = np.zeros(len(shapes), bool)
        inside[ShapeIndex(shapes).touching(grid)] = True
        self._size = partial(_size, shapes[self.meanings > 0], grid)
        self._skip(~inside, "a place outside the raster")
        if not self.meanings.any():
            raise CloudmaskError(f"{self.name} does not overlap {other}: check both files' CRS.")
        self.skipped = +self.skipped
        for cause, count in self.skipped.items():
            log.warning("%s: skipped %d features with %s.", self.name, count, cause)
        shapes = shapes.copy()
        shapes[self.meanings == NONE] = None
        self._index = ShapeIndex(shapes)

    def count_valid(self) -> int:
        """Return the points, or else the pixels in the shapes, on the grid or beyond it."""
        return self._size()

    def features_on(self, grid: Grid, small: bool = False) -> Array:
        """Return each pixel's feature, from 1. With `small`, every polygon has at least a pixel."""
        return self._index.number(grid, small)

    def meanings_of(self, features: Array) -> Array:
        """Return the meanings of what `features_on` returned."""
        return np.insert(self.meanings, 0, NONE)[features]

    def read_on(self, grid: Grid) -> Array:
        """Return the meaning under each pixel's centre."""
        return self.meanings_of(self.features_on(grid))

    def points_on(self, grid: Grid) -> tuple[Array, Array, Array]:
        """Return the row, column and meaning of each point inside the grid."""
        near = self._index.touching(grid)
        places, owner = shapely.get_coordinates(self._index.shapes[near], return_index=True)
        columns, rows = np.floor(np.round(~grid.transform * tuple(places.T), 6)).astype(int)
        inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
        return rows[inside], columns[inside], self.meanings[near[owner[inside]]]


def _disputed(shapes: Array, meanings: Array, training: bool) -> Array:
    """Mark shapes that are drawn twice with different classes. A comparison scores every point."""
    judged = np.flatnonzero((meanings > 0) & (training | (shapely.get_dimensions(shapes) > 0)))
    keys = shapely.to_wkb(shapely.normalize(shapes[judged])).tolist()
    said: defaultdict[bytes, set[int]] = defaultdict(set)
    for shape, meaning in zip(keys, meanings[judged].tolist(), strict=True):
        said[shape].add(meaning)
    disputed = np.zeros(len(shapes), bool)
    disputed[judged] = [len(said[shape]) > 1 for shape in keys]
    return disputed


def _size(shapes: Array, grid: Grid) -> int:
    flat = shapely.get_dimensions(shapes) == 2
    area = shapely.area(shapely.disjoint_subset_union_all(shapely.make_valid(shapes[flat])))
    points = shapely.get_num_coordinates(shapes[~flat]).sum()
    return round(area / abs(grid.transform.determinant) + points)


def _class_field(layer: Layer, given: str | None) -> str:
    by_name = {key(name): name for name in layer.fields}
    usual = [name for name in CLASS_FIELDS if name in by_name]
    found = [key(given)] if given else usual or [n for n in by_name if n not in ID_FIELDS]
    if not found or found[0] not in by_name or (len(found) > 1 and found[0] != "class"):
        raise CloudmaskError(
            f"Name the field of {layer.name} that holds the class with {spell('field')}; "
            f"it has {', '.join(layer.fields) or 'no field'}."
        )
    return by_name[found[0]]


def _interpret(
    layer: Layer, field: str, legend: Legend | None, training: bool
) -> tuple[Array, Legend]:
    """Return each feature's meaning, and the legend that they add up to."""
    cells = [_number_or_words(value) for value in layer.fields[field].tolist()]
    numbers = {cell for cell in cells if isinstance(cell, float)}
    if numbers and legend is None:
        raise CloudmaskError(
            f"The classes of {layer.name} are numbers: name their legend, such as cloudmask, "
            "or give a mapping such as 1=cloud,2=clear."
        )
    found: dict[float | str, int] = {"": NONE}
    for cell in dict.fromkeys(filter(lambda cell: cell != "", cells)):
        if isinstance(cell, str):
            usual = legends.meaning_of(cell, legends.UNDEFINED)
            found[cell] = legend.words.get(cell.lower(), usual) if legend else usual
        elif legend:
            whole = cell.is_integer() and 0 <= cell <= MAX_VALUE
            found[cell] = int(legend.table[int(cell)]) if whole else legends.UNDEFINED
        if found[cell] == legends.UNDEFINED:
            raise CloudmaskError(
                f"The field {field} of {layer.name} holds '{cell}', which is none of "
                f"{', '.join(legends.WORDS)}: say what it is with a legend such as {cell}=ground."
                if isinstance(cell, str)
                else f"The field {field} of {layer.name} holds {cell:g}, which the legend "
                f"'{legend and legend.name}' does not have: name the layer's own legend."
            )
    if not (legend and numbers):
        # A reference of only "cloud" and "clear" says nothing about shadow.
        marks_shadow = any(meaning & Meaning.SHADOW for meaning in found.values())
        named = (
            legend.can_tell(Meaning.CLOUD | Meaning.SHADOW)
            if legend and legend.base
            else marks_shadow
        )
        if not (training or named):
            found = {
                cell: Meaning.NOT_CLOUD if m == Meaning.CLEAR else m for cell, m in found.items()
            }
        legend = Legend("class names", dict(enumerate(found.values())))
    return np.array([found[cell] for cell in cells], np.uint8), legend


def _number_or_words(value: Any) -> float | str:
    try:
        return "" if value is None or np.isnan(float(value)) else float(value)
    except TypeError, ValueError:
        return str(value).strip()
