"""Finding a table's header among the first rows of a file, which may hold titles and notes."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from mibench.io.tables.selection import Wanted, has_all

HEADER_WITHIN_ROWS = 50
HEAD_ROWS = 250
"""The layout, the decimal mark and the likely kind of each column are taken from this many rows."""

_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)


class Row(NamedTuple):
    """The cells of a row, which takes several lines if a cell holds line breaks."""

    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def usual_width(rows: Sequence[Row]) -> int:
    """The most common number of filled cells. A tie goes to later rows, as titles come first."""
    return statistics.mode(row.filled for row in reversed(rows)) if rows else 0


def find_header(rows: Sequence[Row], wanted: Wanted) -> int | None:
    """The position of the first row that names all the wanted columns, if there is one.

    A title can match a wildcard too. So a later row is preferred if it also names them, has more
    filled cells, and holds no number.
    """
    width, best = usual_width(rows), None
    for position, row in enumerate(rows[:HEADER_WITHIN_ROWS]):
        if best is not None and (row.filled <= rows[best].filled or any(map(is_number, row.cells))):
            continue
        if row.filled >= min(2, width) and has_all(wanted, row.cells):
            best = position
            if _is_full(row, width):
                break
    return best


def first_full_row(rows: Sequence[Row]) -> int:
    """The likeliest header if no row names the wanted columns, so that an error can list its names.

    The header of an R table has one cell fewer than the rows below it.
    """
    width = usual_width(rows)
    for position, row in enumerate(rows):
        if _is_full(row, width) and not any(map(is_number, row.cells)):
            return position
        if _is_full(row, width):
            is_below_short_header = position and rows[position - 1].filled == width - 1
            return position - 1 if is_below_short_header else position
    return 0


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_full(row: Row, width: int) -> bool:
    """pandas and R leave the first column without a name."""
    return row.filled + (row.cells[0] == "") >= width
