"""Reading tables as people save them: any usual separator, with a title or empty rows above."""

import csv
import io
import locale
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from cloudmask_core.errors import CloudmaskError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TABLE_BYTES = 256 << 20
HEADER_WITHIN = 50  # rows
ENCODINGS = ["utf-8", locale.getencoding(), "cp1252"]  # in this order, unless the file has a mark
CLASS_FIELDS = ("class", "class_name", "classname", "class_id", "label", "category", "code", "dn")
MISSING = ("", "na", "n/a", "#n/a", "nan", "null")


class Table(NamedTuple):
    """Each column's cells by its `key`, and the line of the file that each row is on."""

    columns: dict[str, list[str]]
    lines: list[int]


def key(name: str) -> str:
    """Return a name without what varies as people type it: case, width, spaces, underscores."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def class_key(name: str) -> str:
    """As `key`, but also without stray punctuation at the ends, and with hyphens as spaces."""
    return key(re.sub(r"(?<=\w)-(?=\w)", " ", name).strip(".,;:!'\"` \t。") or name)


def read_table(path: Path, is_header: Callable[[Sequence[str]], bool], needs: str) -> Table:
    """Read from the first row whose keys satisfy `is_header`; `needs` says that in words."""
    from bs4 import UnicodeDammit  # noqa: PLC0415 - most jobs read no table

    if path.stat().st_size > MAX_TABLE_BYTES:
        raise CloudmaskError(f"{path.name} is past the limit of {MAX_TABLE_BYTES >> 20} MB.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS).unicode_markup or ""
    try:
        for separator in ",;\t|":
            rows = _rows(text, separator)
            for _, cells in islice(rows, HEADER_WITHIN):
                if is_header(names := [key(cell) for cell in cells]):
                    return _table(path.name, names, rows)
    except csv.Error as error:
        raise CloudmaskError(f"{path.name} cannot be read as a table ({error}).") from error
    raise CloudmaskError(f"{path.name} has no header row that names {needs}.")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for row in reader:
        # The apostrophe is what keeps text from running as a formula in a spreadsheet.
        cells = [re.sub(r"^'(?=[=+\-@])", "", cell.strip()) for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _table(name: str, names: list[str], rows: Iterator[tuple[int, list[str]]]) -> Table:
    table = Table({each: [] for each in names if each}, [])
    if twice := [each for each in table.columns if names.count(each) > 1]:
        raise CloudmaskError(f"{name} has two columns named {twice[0]}.")
    for line, cells in rows:
        open_quote = len(cells) < len(names) and "\n" in cells[-1]
        if open_quote or any(cells[len(names) :]):
            raise CloudmaskError(
                f"Line {line} of {name} does not fit its header: check its quotes and separators."
            )
        if all(key(cell) == each for cell, each in zip_longest(cells, names, fillvalue="")):
            continue  # the header again, where tables were pasted together
        table.lines.append(line)
        for each, cell in zip_longest(names, cells, fillvalue=""):
            if each:
                table.columns[each].append("" if cell.lower() in MISSING else cell)
    return table
