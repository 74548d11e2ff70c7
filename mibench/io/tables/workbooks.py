"""Sheets of workbooks, such as .xlsx files."""

import datetime
import functools
import itertools
import logging
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, SheetVisibleEnum, load_workbook

from mibench.core.errors import MibenchError, one_line, unknown
from mibench.io.tables.cells import TEXT, tidy
from mibench.io.tables.grids import CellGrid
from mibench.io.tables.layout import HEAD_ROWS, Row, find_header, first_full_row
from mibench.io.tables.numbers import decimal_mark
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted

logger = logging.getLogger(__name__)


class Sheet(CellGrid):
    """Every cell is written out as text, since a column may mix numbers with numbers as text.

    A column that is empty in the first rows is no part of the table, so a stray cell costs little.
    """

    def __init__(self, sheet: CalamineSheet, wanted: Wanted, reading: Reading) -> None:
        self._sheet, self._decimal, self.title = sheet, reading.decimal or ".", sheet.name
        kept = ((line, row) for line, row in self._rows() if not reading.skips(line))
        first = {line: row for line, row in itertools.islice(kept, HEAD_ROWS) if _is_filled(row)}
        self._is_used = list(map(_is_filled, zip(*first.values(), strict=True)))
        rows = [self._row(n, itertools.compress(row, self._is_used)) for n, row in first.items()]
        rows = [row for row in rows if row.filled]
        numbers = itertools.count(sheet.start[1] + 1 if sheet.start else 1)
        self.names, self.head = list(map(str, itertools.compress(numbers, self._is_used))), rows
        self.is_empty, self.has_wanted_columns, self._lines_above = not rows, bool(rows), 0
        if reading.has_header and rows:
            position = find_header(rows, wanted)
            self.has_wanted_columns = position is not None
            header, *self.head = rows[first_full_row(rows) if position is None else position :]
            self.names, self._lines_above = header.cells, header.line
        self.usual_decimal = decimal_mark([row.cells for row in self.head])

    def cells(self, positions: Sequence[int], as_text: Collection[int]) -> pd.DataFrame:
        below = self._values.index > self._lines_above
        return self._values.loc[below, list(positions)].map(self._text).astype(TEXT)

    def whole_rows(self, lines: Collection[int]) -> list[Row]:
        return list(map(self._row, sorted(lines), self._values.loc[sorted(lines)].to_numpy()))

    @functools.cached_property
    def _values(self) -> pd.DataFrame:
        filled = ((line, row) for line, row in self._rows() if _is_filled(row))
        used = {line: list(itertools.compress(row, self._is_used)) for line, row in filled}
        return pd.DataFrame(list(used.values()), list(used), dtype=object)

    def _rows(self) -> Iterator[tuple[int, list[Any]]]:
        return enumerate(self._sheet.iter_rows() if self._sheet.start else [], 1)

    def _row(self, line: int, values: Any) -> Row:
        return Row(line, line, [tidy(self._text(value)) for value in values])

    def _text(self, value: object) -> str:
        if isinstance(value, datetime.timedelta):
            value = value.total_seconds()
        if not isinstance(value, float):
            return str(value)
        # 1.250 could be read as 1250, and 1.2500 cannot.
        text = repr(value).removesuffix(".0")
        return (text + "0" if text[-4:-3] == "." else text).replace(".", self._decimal)


def open_sheet(path: Path, wanted: Wanted, reading: Reading) -> Sheet:
    """The sheet that the user chose, or else the first visible one that has the wanted columns."""
    try:
        with load_workbook(path) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if reading.sheet is not None:
                names = [_named_sheet(reading.sheet, book.sheet_names, names)]
            sheets = [Sheet(book.get_sheet_by_name(name), wanted, reading) for name in names]
    except CalamineError as error:
        raise _unreadable(path, one_line(error)) from None
    fitting = [sheet for sheet in sheets if sheet.has_wanted_columns and len(sheet.names) > 1]
    if len(fitting) > 1:
        others = ", ".join(repr(sheet.title) for sheet in fitting[1:])
        if all("*" in texts for texts in wanted.values()):  # No name tells the data from notes.
            raise MibenchError(
                f"the sheets {fitting[0].title!r}, {others} hold tables; set --sheet"
            )
        logger.warning("read the sheet %r alone; set --sheet for %s", fitting[0].title, others)
    if all(sheet.is_empty for sheet in sheets):
        raise MibenchError(f"no cell is filled in the sheets {names}; set --sheet for another")
    return fitting[0] if fitting else max(sheets, key=lambda sheet: len(sheet.head))


def _is_filled(values: Sequence[Any]) -> bool:
    return values.count("") < len(values)


def _named_sheet(wanted: str, names: list[str], visible: list[str]) -> str:
    known = {str(number): name for number, name in enumerate(visible, 1)}
    known |= {name.casefold(): name for name in names}
    if wanted.casefold() not in known:
        raise unknown("sheet", wanted, names)
    return known[wanted.casefold()]


def _unreadable(path: Path, cause: str) -> MibenchError:
    """calamine refuses a vast sheet without saying where it ends, which an .xlsx file records."""
    advice = "if a spreadsheet program opens it, save it as CSV"
    if "Cell limit" in cause and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            starts = b"".join(book.open(name).read(4096) for name in book.namelist())
        if corners := re.findall(rb'dimension ref="\w+:(\w+)', starts):
            cause = f"a sheet reaches to the cell {max(corners, key=len).decode()}"
            advice = "delete any stray cell there, or save the table as CSV"
    return MibenchError(f"cannot read {path.name} as a workbook ({cause}); {advice}")
