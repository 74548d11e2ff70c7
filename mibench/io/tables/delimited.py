"""Finding the table in a CSV or TSV file, among titles, notes and empty rows."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from mibench.core.errors import MibenchError
from mibench.io.tables.selection import select

DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 50

Row = tuple[int, list[str]]
"""A line number and its cells."""


def read_cells(
    path: Path, wanted: Sequence[str], encoding: str, has_header: bool
) -> tuple[pd.DataFrame, str]:
    """The table as text, indexed by line number, and its delimiter."""
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise MibenchError(
            f"{path} is not {encoding} text ({error}); set --encoding, such as cp1252 or utf-16"
        ) from None
    delimiter, start, names = _find_header(text, wanted, has_header)
    rows = {}
    for line, cells in itertools.islice(_rows(text, delimiter, is_certain=True), start, None):
        if any(cells[len(names) :]):
            raise MibenchError(
                f"line {line} has {len(cells)} fields, and the table has {len(names)} columns; "
                f"quote any value that holds {delimiter!r}"
            )
        cells = (cells + [""] * len(names))[: len(names)]
        if cells != names or not has_header:  # Joined files and printed pages repeat the header.
            rows[line] = cells
    return pd.DataFrame(list(rows.values()), list(rows), names, dtype=object), delimiter


def _find_header(text: str, wanted: Sequence[str], has_header: bool) -> tuple[str, int, list[str]]:
    """The delimiter, the rows before the data, and the names.

    The header is the first row that, under some delimiter, names all the wanted columns and is
    as wide as the rows below it.
    """
    heads = {
        each: [c for _, c in itertools.islice(_rows(text, each), HEADER_WITHIN_ROWS)]
        for each in DELIMITERS
    }
    if not any(heads.values()):
        raise MibenchError("the file is empty")
    widths = {each: statistics.mode(map(_width, rows or [[]])) for each, rows in heads.items()}
    # Decimal commas can make a file with another delimiter look comma-separated.
    best_guess = max(DELIMITERS, key=lambda each: (widths[each] > 1, each != ",", widths[each]))
    if not has_header:
        return best_guess, 0, [str(n + 1) for n in range(widths[best_guess])]
    for delimiter in dict.fromkeys([best_guess, *DELIMITERS]):
        for index, names in enumerate(heads[delimiter]):
            if _width(names) >= min(2, widths[delimiter]) and _has_all(wanted, names):
                return delimiter, index + 1, names
    # No row names all the wanted columns. Take the first full row, for `select` to report on.
    # pandas and R leave the first column without a name.
    index, names = next(
        (i, row)
        for i, row in enumerate(heads[best_guess])
        if 1 + _width(row[1:]) >= widths[best_guess]
    )
    return best_guess, index + 1, names


def _has_all(wanted: Sequence[str], names: list[str]) -> bool:
    try:
        return bool(select(wanted, names))
    except MibenchError:
        return False


def _width(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _rows(text: str, delimiter: str, is_certain: bool = False) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        last_line = 0
        for raw in reader:
            if is_certain and reader.line_num > last_line + 1:
                _refuse_swallowed_rows(raw, delimiter, last_line + 1)
            last_line = reader.line_num
            if any(cells := [" ".join(cell.split()) for cell in raw]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise MibenchError(f"line {reader.line_num} is not valid CSV: {error}") from None


def _refuse_swallowed_rows(cells: list[str], delimiter: str, line: int) -> None:
    """Refuse a quoted cell that spans lines which look like rows: its quote was not closed."""
    for inner in (inner for cell in cells for inner in cell.split("\n")[1:]):
        if inner.count(delimiter) >= max(1, len(cells) - 1) and re.search(r"\d", inner):
            raise MibenchError(
                f'line {line} opens a quote (") that swallows the rows below; remove it'
            )
