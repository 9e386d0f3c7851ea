"""A user's polygons, with their identifiers, laid on the grid of each scene."""

import hashlib
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window

from cloudmask_core.arrays import Array
from cloudmask_core.declaring import spell
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.grid import Grid
from cloudmask_core.io.vectors import Layer

log = logging.getLogger(__name__)

USUAL_FIELDS = ("zone", "id", "name")
APART = 6000  # metres: zones that are nearer share their context, and so are read together
POINT = 1e-3  # the radius, in pixels, that gives a point or a line an area


class Laid(NamedTuple):
    """Zones in one CRS. `edges` and `starts` are as `timeseries.zonal` takes them."""

    shapes: Array
    edges: Array
    starts: Array


def identifiers(layer: Layer, field: str | None) -> Array:
    """Return each feature's value in a field: by default, the likeliest that tells them apart."""
    columns = layer.fields | {layer.id_name: layer.ids} if layer.ids is not None else layer.fields
    if field:
        name = next(
            (n for n in (field, *columns) if n in columns and n.lower() == field.lower()), ""
        )
        if not name:
            raise CloudmaskError(
                f"{layer.name} has no field {field}; it has {', '.join(columns) or 'none'}."
            )
        if "" in (texts := as_texts(columns[name])):
            raise CloudmaskError(f"Feature {texts.index('') + 1} of {layer.name} has no {name}.")
        return columns[name]
    made_up = {"id"} if layer.name.lower().endswith((".kml", ".kmz")) else set()
    own = sorted(
        (n for n in layer.fields if n not in made_up),
        key=lambda n: (n.lower() not in USUAL_FIELDS, "id" not in n.lower()),
    )
    for name in (name for name in (*own, *columns) if columns[name].dtype.kind in "iuOU"):
        if "" not in (texts := as_texts(columns[name])) and len(set(texts)) == len(texts):
            log.info("Zones are named by their %s; %s names another.", name, spell("id_field"))
            return columns[name]
    return np.arange(1, len(layer.shapes) + 1)


def as_texts(values: Array) -> list[str]:
    """Return identifiers as a table has them; an empty text for a missing one."""

    def text(value: Any) -> str:
        whole = isinstance(value, float) and value.is_integer()
        return "" if value is None or value != value else str(int(value) if whole else value)

    return list(map(text, values.tolist()))


class Zones:
    """Features that share an identifier are one zone."""

    def __init__(self, layer: Layer, names: Sequence[str]) -> None:
        if shapely.is_empty(layer.shapes[~shapely.is_missing(layer.shapes)]).all():
            raise CloudmaskError(f"{layer.name} holds no polygon.")
        self._layer, self.names = layer, list(dict.fromkeys(names))
        self._members: dict[str, list[int]] = {name: [] for name in self.names}
        for position, name in enumerate(names):
            self._members[name].append(position)
        if len(self.names) < len(names):
            log.info("The %d features make %d zones.", len(names), len(self.names))
        stored = [*shapely.to_wkb(layer.shapes, hex=True), *names, layer.crs]
        self.key = hashlib.sha256(ascii(stored).encode()).hexdigest()
        self._laid: dict[object, Laid] = {}

    @classmethod
    def whole(cls, grid: Grid, name: str) -> Zones:
        """Return one zone that is all of a grid."""
        outline = shapely.segmentize(shapely.box(*grid.bounds), np.ptp(grid.bounds[::2]) / 16)
        return cls(Layer(name, [], np.array([outline]), {}, grid.crs, not grid.crs), [name])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_laid": {}}

    def on(self, grid: Grid) -> Laid:
        """Return the zones in a grid's CRS, as valid polygons."""
        if (key := (grid.crs and grid.crs.to_wkt(), grid.turns_to(0))) not in self._laid:
            bare = not (self._layer.files or self._layer.crs or grid.crs)
            shapes = self._layer.shapes if bare else self._layer.near(grid).shapes_in(grid)
            self._laid[key] = self._lay(shapes.copy(), abs(grid.transform.determinant) ** 0.5)
        return self._laid[key]

    def _lay(self, shapes: Array, pixel: float) -> Laid:
        shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = shapely.Polygon()
        kinds = shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON
        thin = ~np.isin(shapely.get_type_id(shapes), kinds)
        shapes[thin] = shapely.buffer(shapes[thin], POINT * pixel, quad_segs=1)
        wrong = ~shapely.is_valid(shapes)
        shapes[wrong] = shapely.make_valid(shapes[wrong], method="structure", keep_collapsed=False)
        if len(self.names) < len(shapes):
            shapes = np.array([shapely.union_all(shapes[each]) for each in self._members.values()])
        parts, zone = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        joined = ring[1:] == ring[:-1]
        starts = np.searchsorted(zone[part[ring[1:][joined]]], np.arange(len(shapes) + 1))
        return Laid(shapes, np.hstack([points[:-1], points[1:]])[joined], starts)

    def boxes(self, grid: Grid, margin: int = 0) -> Array:
        """Return the pixels (left, top, right, bottom) that each zone touches; zeros for none."""
        bounds, to = shapely.bounds(self.on(grid).shapes).T, ~grid.transform
        corners = np.array([to * (x, y) for x in bounds[::2] for y in bounds[1::2]])
        low, high = np.floor(corners.min(axis=0) + 1e-6), np.ceil(corners.max(axis=0) - 1e-6)
        size = np.array([[grid.width], [grid.height]])
        inside = ((low < size) & (high > 0)).all(axis=0)
        boxes = np.vstack([(low - margin).clip(0, size), (high + margin).clip(0, size)])
        return np.where(inside, boxes, 0).T.astype(np.int64)

    def windows(self, grid: Grid, margin: int = 0) -> list[Window]:
        """Return windows that hold all the zones, and leave out the land between far ones."""
        return [window for window, _ in clusters(self.boxes(grid, margin), grid)]


def clusters(boxes: Array, grid: Grid) -> list[tuple[Window, Array]]:
    """Return the window of each group of boxes that lie near one another, and their positions."""
    places, cell = np.flatnonzero(boxes[:, 2]), max(round(APART / grid.pixel_size), 1)
    snapped = np.hstack([boxes[places, :2] // cell, -(-boxes[places, 2:] // cell)])
    _, first, which = np.unique(
        snapped @ (1 << np.arange(0, 60, 15)), return_index=True, return_inverse=True
    )
    squares = shapely.box(*snapped[first].T)
    found = []
    for group in shapely.get_parts(shapely.union_all(squares)) if len(places) else ():
        members = places[shapely.contains(group, shapely.centroid(squares))[which]]
        (left, top), (right, bottom) = boxes[members, :2].min(0), boxes[members, 2:].max(0)
        found.append((Window(*map(int, (left, top, right - left, bottom - top))), members))
    return found
