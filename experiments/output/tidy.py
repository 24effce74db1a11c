"""Writes tables as tidy CSV files: a row for each observation, and a column for each variable."""

import codecs
import csv
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

from bluffbox_common.errors import printable
from bluffbox_common.formats import TEXT_VERSIONS

VERSION = TEXT_VERSIONS["table"]
Rows = Iterable[Mapping[str, Any]]


def by_row(columns: Mapping[str, Sequence[object]], **shared: object) -> Rows:
    """Turns columns of equal length into rows. Each row starts with the `shared` values."""
    rows = zip(*columns.values(), strict=True)
    return [shared | dict(zip(columns, row, strict=True)) for row in rows]


def split_intervals(rows: Rows) -> list[dict[str, Any]]:
    """Turns a `ci95` into the columns `low` and `high`."""
    return [dict(pair for item in row.items() for pair in _cells(*item)) for row in rows]


def text_of(rows: Rows) -> str:
    """Returns the CSV text of rows that all have the same keys."""
    rows, file = split_intervals(rows), io.BytesIO()
    write(file, list(rows[0]), ([row[name] for name in rows[0]] for row in rows))
    return file.getvalue().decode()


def write(file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a table one row at a time, and adds a last column with the format's version."""
    lines = itertools.chain([(*columns, "format_version")], ((*row, VERSION) for row in rows))
    writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
    writer.writerows(map(_as_text, line) for line in lines)


def _cells(name: str, value: Any) -> Iterable[tuple[str, object]]:
    if name == "ci95":
        return zip(("low", "high"), value or (None, None), strict=True)
    return [(name, value)]


def _as_text(cell: object) -> object:
    """Escapes a cell, so that it holds no spreadsheet formula or terminal control character."""
    cell = printable(cell) if isinstance(cell, str) else cell
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")):
        try:
            float(cell)
        except ValueError:
            return f"'{cell}"
    return cell
