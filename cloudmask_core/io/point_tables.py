"""Labels in a table: a row for each point or shape."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from cloudmask_core.arrays import Array
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io.tables import Table, read_table

COORDINATES = (
    *(
        (east, north)
        for east in ("longitude", "lon", "long", "lng")
        for north in ("latitude", "lat")
    ),
    ("x", "y"),
    ("easting", "northing"),
    ("wkt",),
    ("geometry",),
)


def _coordinates(names: Sequence[str]) -> tuple[str, ...]:
    return next((each for each in COORDINATES if set(each) <= set(names)), ())


def read_points(path: Path) -> tuple[Array, dict[str, Array], bool]:
    """Return the shapes, the other columns, and whether the coordinates are degrees."""
    needs = "longitude and latitude, x and y, or wkt"
    table = read_table(path, lambda names: bool(_coordinates(names)), needs)
    used = _coordinates(list(table.columns))
    if len(used) == 2:
        xy = _numbers(path.name, table, used)
        shapes: Array = shapely.points(*np.nan_to_num(xy))
        shapes[np.isnan(xy).any(axis=0)] = None
    else:
        cells = table.columns[used[0]]
        shapes = shapely.from_wkt(np.array([cell or None for cell in cells], object), "ignore")
        for row in np.flatnonzero(shapely.is_missing(shapes) & np.array(cells, bool)):
            raise CloudmaskError(f"Line {table.lines[row]} of {path.name} holds no valid WKT.")
    degrees = bool((np.abs(shapely.get_coordinates(shapes)) <= (180, 90)).all())
    if used[-1].startswith("lat") and not degrees:
        raise CloudmaskError(f"The {' and '.join(used)} of {path.name} are not degrees.")
    others = {name: np.array(c, object) for name, c in table.columns.items() if name not in used}
    return shapes, others, degrees


def _numbers(name: str, table: Table, columns: Sequence[str]) -> Array:
    """A mark groups thousands if any number has it twice, or before the other mark."""
    plain = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys(" '°\xa0\u202f\u2019"))
    cells = [[cell.translate(plain) for cell in table.columns[column]] for column in columns]
    grouping = (re.search(r"([.,])\d{3}[.,]", cell) for column in cells for cell in column)
    mark = next((found[1] for found in grouping if found), "")
    values = np.empty((len(columns), len(table.lines)))
    for column, row in np.ndindex(values.shape):
        try:
            values[column, row] = cells[column][row].replace(mark, "").replace(",", ".") or "nan"
        except ValueError as error:
            raise CloudmaskError(
                f"Line {table.lines[row]} of {name} has '{table.columns[columns[column]][row]}' "
                f"for {columns[column]}, which is not a number."
            ) from error
    return np.where(np.isfinite(values), values, np.nan)
