"""CSV files in which text stays text."""

import csv
from collections.abc import Iterable
from pathlib import Path


def write_sheet(path: Path, rows: Iterable[Iterable[object]], missing: str = "undefined") -> None:
    """Write UTF-8 with the mark that Excel needs. None becomes `missing`."""
    write_cells(path, ((missing if c is None else cell(c) for c in row) for row in rows))


def write_cells(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write rows whose texts have been through `cell` already. None is left empty."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(rows)


def cell(value: object) -> object:
    """Return a value as it is to be written."""
    if isinstance(value, str) and value.removeprefix("-").isdecimal():
        return value  # such as an identifier from OpenStreetMap
    if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return round(value, 6) if isinstance(value, float) else value
