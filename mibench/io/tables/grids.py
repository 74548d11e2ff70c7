"""Reading columns from a grid of cells: a text file, or a sheet of a workbook."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError
from mibench.io.tables.cells import TEXT
from mibench.io.tables.columns import interpret
from mibench.io.tables.layout import Row
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted, select_all
from mibench.io.tables.summaries import LAST_ROWS, computed_rows, marked_rows, without_summaries


class CellGrid(ABC):
    """A table whose header has been found."""

    names: list[str]
    head: list[Row]
    """The first rows under the header."""
    usual_decimal: str | None
    """The decimal mark for a column that can be read with either."""

    @abstractmethod
    def cells(self, positions: Sequence[int], as_text: Collection[int]) -> pd.DataFrame:
        """The columns at these positions, labelled by position and indexed by line number.

        A column holds text, unless it is certain to be numbers and is not in `as_text`.
        """

    @abstractmethod
    def whole_rows(self, lines: Collection[int]) -> list[Row]:
        """All cells of the rows that start in these lines, in order."""

    def starts_of_rows(self, lines: Collection[int]) -> list[Row]:
        """As `whole_rows`, but very long rows may be cut short, to save time."""
        return self.whole_rows(lines)


def read_grid(grid: CellGrid, wanted: Wanted, reading: Reading) -> dict[str, pd.DataFrame]:
    chosen = select_all(wanted, grid.names)
    text_roles = [role for role in chosen if reading.is_corpus or role in reading.as_text]
    positions = sorted({position for role in chosen for position in chosen[role]})
    cells = grid.cells(positions, {position for role in text_roles for position in chosen[role]})
    cells = _samples(cells, grid, reading)
    cells.index.name = "line"
    if not len(cells):
        raise MibenchError("the table has a header and 0 rows")
    finds_summaries = not reading.is_corpus and reading.summary_rows != "keep"
    last_rows = grid.starts_of_rows(set(cells.index[-LAST_ROWS:])) if finds_summaries else []
    cells = without_summaries(cells, marked_rows(grid.head, last_rows), reading)
    data = {}
    for role, found in chosen.items():
        table = cells[found].set_axis([grid.names[position] for position in found], axis=1)
        data[role] = interpret(table, role, reading, grid.usual_decimal)
    summaries = computed_rows(data.values(), grid.head, last_rows) if finds_summaries else None
    return {
        role: without_summaries(table, summaries, reading, is_quiet=place > 0)
        for place, (role, table) in enumerate(data.items())
    }


def _samples(cells: pd.DataFrame, grid: CellGrid, reading: Reading) -> pd.DataFrame:
    """Without skipped lines, empty rows, and the header where joined files or pages repeat it."""
    first = cells.iloc[:, 0]
    is_suspect = first.isna()
    if first.dtype == TEXT:
        is_suspect |= (
            first.str.strip().str.strip("\ufeff").isin(["", grid.names[int(cells.columns[0])]])
        )
    header = grid.names if reading.has_header else None
    dropped = [
        row.line
        for row in grid.whole_rows(set(cells.index[is_suspect]))
        if not row.filled or row.cells[: len(grid.names)] == header
    ]
    if not dropped and not reading.skipped_lines:
        return cells
    is_dropped = np.isin(cells.index, dropped)
    for lines in reading.skipped_lines:
        is_dropped |= (cells.index >= lines.start) & (cells.index < lines.stop)
    return cells[~is_dropped]
