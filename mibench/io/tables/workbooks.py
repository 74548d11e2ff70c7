"""Sheets of workbooks, such as .xlsx files."""

import datetime
import itertools
import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError

from mibench.core.errors import MibenchError, one_line, unknown
from mibench.io.tables.cells import TEXT, tidy
from mibench.io.tables.grids import CellGrid
from mibench.io.tables.layout import HEAD_ROWS, Row, find_header, first_full_row
from mibench.io.tables.numbers import decimal_mark
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted

logger = logging.getLogger(__name__)


class Sheet(CellGrid):
    """Every cell is written out as text, since a column may mix numbers with numbers as text."""

    def __init__(self, values: pd.DataFrame, wanted: Wanted, reading: Reading) -> None:
        self._values = values.set_axis(range(1, len(values) + 1))
        self._decimal = reading.decimal or "."
        kept = itertools.filterfalse(reading.skips, range(1, len(values) + 1))
        first_rows = self.whole_rows(list(itertools.islice(kept, HEAD_ROWS)))
        rows = [row for row in first_rows if row.filled]
        self.is_empty = not rows
        self.names, self.head = [str(n + 1) for n in range(values.shape[1])], rows
        self.has_wanted_columns, self._lines_above = bool(rows), 0
        if reading.has_header and rows:
            position = find_header(rows, wanted)
            self.has_wanted_columns = position is not None
            header, *self.head = rows[first_full_row(rows) if position is None else position :]
            self.names, self._lines_above = header.cells, header.line
        self.usual_decimal = decimal_mark([row.cells for row in self.head])

    def cells(self, positions: Sequence[int], as_text: Collection[int]) -> pd.DataFrame:
        return self._values.iloc[self._lines_above :, list(positions)].map(self._text).astype(TEXT)

    def whole_rows(self, lines: Collection[int]) -> list[Row]:
        rows = zip(sorted(lines), self._values.loc[sorted(lines)].to_numpy(), strict=True)
        return [Row(line, line, [tidy(self._text(cell)) for cell in row]) for line, row in rows]

    def _text(self, value: object) -> str:
        if isinstance(value, datetime.timedelta):
            value = value.total_seconds()
        if not isinstance(value, float):
            return str(value)
        # 1.250 could be read as 1250, and 1.2500 cannot.
        has_three_decimals = repr(value)[-4:-3] == "."
        return (repr(value) + "0" * has_three_decimals).replace(".", self._decimal)


def open_sheet(path: Path, wanted: Wanted, reading: Reading) -> Sheet:
    """The sheet that the user chose, or else the first that has the wanted columns."""
    try:
        with pd.ExcelFile(path, engine="calamine") as book:

            def sheet(name: str, rows: int | None = None) -> Sheet:
                values = pd.read_excel(
                    book, name, header=None, nrows=rows, dtype=object, na_filter=False
                )
                return Sheet(values, wanted, reading)

            names = list(map(str, book.sheet_names))
            if reading.sheet is not None:
                names = [_named_sheet(reading.sheet, names)]
            elif len(names) > 1:
                names = _likely_sheets({name: sheet(name, HEAD_ROWS) for name in names})
            chosen = sheet(names[0])
    except CalamineError as error:
        raise MibenchError(
            f"cannot read {path.name} as a workbook ({one_line(error)}); "
            "if a spreadsheet program opens it, save it as CSV"
        ) from None
    if chosen.is_empty:
        raise MibenchError(f"the sheet {names[0]!r} is empty")
    return chosen


def _named_sheet(wanted: str, names: list[str]) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name.casefold(): name for name in names}
    if wanted.casefold() not in known:
        raise unknown("sheet", wanted, names)
    return known[wanted.casefold()]


def _likely_sheets(heads: dict[str, Sheet]) -> list[str]:
    fitting = [name for name, head in heads.items() if head.has_wanted_columns]
    if len(fitting) > 1:
        others = ", ".join(map(repr, fitting[1:]))
        logger.warning("read the sheet %r alone; set --sheet for %s", fitting[0], others)
    return fitting or sorted(heads, key=lambda name: -len(heads[name].head))
