"""Text files with a separator between cells, such as CSV and TSV.

The first lines give the layout, and pyarrow then reads the chosen columns.
"""

import itertools
import re
import statistics
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mibench.core.errors import MibenchError, one_line
from mibench.core.limits import check_cells
from mibench.io.tables.cells import MISSING, TEXT, tidy_row
from mibench.io.tables.grids import CellGrid
from mibench.io.tables.layout import Row
from mibench.io.tables.numbers import decimal_mark
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted
from mibench.io.tables.text_files import TextFile
from mibench.io.tables.text_layout import find_layout

BLOCK_BYTES = 2**20
START_CHARACTERS = 2000
ROWS_PER_BLOCK = 128
"""pyarrow makes an array for each block and column, so a block should hold many rows."""


class DelimitedFile(CellGrid):
    def __init__(self, path: Path, wanted: Wanted, reading: Reading) -> None:
        self._file, self._reading = TextFile(path, reading.encoding, reading.skips), reading
        self._dialect, self._lines_above, self.names, self.head = find_layout(
            self._file, wanted, reading
        )
        if self._dialect.separator != ",":
            self.usual_decimal = decimal_mark([row.cells for row in self.head])
        elif any('"' in line for line in self._file.head):  # A decimal comma would be quoted.
            self.usual_decimal = decimal_mark([row.cells for row in self.head]) or "."
        else:
            self.usual_decimal = "."
        # A separator at the end of each line adds a field that the header may lack.
        widths = [len(row.cells) for row in self.head] or [0]
        self._width = max(len(self.names), statistics.mode(widths))

    def cells(self, positions: Sequence[int], as_text: Collection[int]) -> pd.DataFrame:
        if not self.head:
            return pd.DataFrame(columns=list(positions), dtype=TEXT)
        check_cells(self._file.line_count - self._lines_above, len(positions))
        unnamed = range(len(self.names), self._width)
        types = dict.fromkeys([*positions, *unnamed], pa.string())
        odd_rows: dict[int, str] = {}
        try:
            table = self._read(types | self._numeric_types(set(positions) - set(as_text)))
        except pa.ArrowInvalid:  # Some cell is not a plain number, or some row has another width.
            table = self._read_as_text(types, odd_rows)
        lines = self._line_numbers(len(table) + len(odd_rows))
        cells = table.to_pandas(types_mapper={pa.string(): TEXT}.get, use_threads=False)
        del table
        pa.default_memory_pool().release_unused()
        cells.columns = pd.Index(list(types))
        cells.index = lines.delete(list(odd_rows)) if odd_rows else lines
        for position in unnamed:
            filled = cells.index[cells.pop(position).str.strip() != ""]
            odd_lines = {line for line in filled if not self._reading.skips(line)}
            for row in self.whole_rows(odd_lines):
                self._fitted(row.line, row.cells)
        return self._with_odd_rows(cells, {lines[i]: text for i, text in odd_rows.items()})

    def whole_rows(self, lines: Collection[int]) -> list[Row]:
        return [self._row(line, text) for line, text in self._file.lines_at(lines)]

    def starts_of_rows(self, lines: Collection[int]) -> list[Row]:
        found = self._file.lines_at(lines)
        return [self._row(line, text[:START_CHARACTERS]) for line, text in found]

    def _row(self, line: int, text: str) -> Row:
        return Row(line, line, tidy_row(self._dialect.split(text)))

    def _read(self, types: dict[int, Any], on_odd_row: Any = None) -> Any:
        """Read the columns at the positions in `types`, with an empty line as a row of its own."""
        rows_per_block = ROWS_PER_BLOCK if len(types) > 100 else 6
        block_bytes = max(BLOCK_BYTES, rows_per_block * self._file.longest_line)
        with pa.OSFile(str(self._file.path)) as file:
            return pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(self._width))),
                    skip_rows=self._lines_above,
                    encoding=self._reading.encoding,
                    block_size=min(block_bytes, 2**30),
                    use_threads=False,  # Only then does an odd row come with its number.
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._dialect.separator,
                    quote_char=self._dialect.has_quotes and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_odd_row,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(map(str, types)),
                    column_types={str(position): kind for position, kind in types.items()},
                    null_values=self._missing_in_head(),
                    decimal_point=self._reading.decimal or self.usual_decimal or ".",
                ),
            )

    def _missing_in_head(self) -> list[str]:
        """pyarrow keeps a search tree of these words for each column, so they should be few."""
        return sorted({""}.union(*(set(MISSING).intersection(row.cells) for row in self.head)))

    def _read_as_text(self, types: dict[int, Any], odd_rows: dict[int, str]) -> Any:
        """Rows with another number of fields are put into `odd_rows`, by their position."""

        def set_aside(row: Any) -> str:
            odd_rows[row.number - self._lines_above - 1] = row.text
            return "skip"

        try:
            return self._read(types, set_aside)
        except pa.ArrowInvalid as error:
            self._first_lines_of_rows()  # It names the line, if the cause is an unclosed quote.
            raise MibenchError(f"the file is not valid CSV: {one_line(error)}") from None

    def _numeric_types(self, positions: Collection[int]) -> dict[int, Any]:
        """A type for each column whose first cells are all plain numbers or missing.

        Where the decimal mark is unknown, only whole numbers are plain, as 1.250 has two readings.
        """
        mark = self._reading.decimal or self.usual_decimal
        plain = r"-?(0|[1-9]\d{0,14})" + (rf"(\{mark}\d*)?([eE][-+]?\d+)?" if mark else "")
        rows = [row.cells for row in self.head if len(row.cells) >= len(self.names)]
        cells = pa.array([row[i] for row in rows for i in positions], pa.string())
        is_plain, is_missing = (
            found.to_numpy(False).reshape(len(rows), len(positions))
            for found in (
                pc.match_substring_regex(cells, f"^{plain}$"),
                pc.is_in(cells, pa.array(MISSING)),
            )
        )
        is_numeric = is_plain.any(axis=0) & (is_plain | is_missing).all(axis=0)
        kind = pa.float64() if mark else pa.int64()
        return dict.fromkeys(itertools.compress(positions, is_numeric), kind)

    def _line_numbers(self, rows: int) -> "pd.Index[int]":
        """The line in which each row starts."""
        if rows == self._file.line_count - self._lines_above:
            return pd.RangeIndex(self._lines_above + 1, self._file.line_count + 1)
        if len(lines := self._first_lines_of_rows()) != rows:
            raise MibenchError('the file is not valid CSV: its quotes (") do not pair up')
        return pd.Index(lines)

    def _first_lines_of_rows(self) -> list[int]:
        """For a file whose cells hold line breaks. It refuses a quote that was never closed."""
        lines = []
        with self._file.opened() as file:
            below = itertools.chain(itertools.islice(file, self._lines_above, None), ["\n"])
            for row in self._dialect.rows(below, self._lines_above + 1):
                lines.append(row.line)
                if row.last_line > row.line and self._swallows_rows(row):
                    raise MibenchError(
                        f'line {row.line} opens a quote (") that swallows the rows below; remove it'
                    )
        return lines[:-1]  # The empty line that was added is a row only if every quote is closed.

    def _swallows_rows(self, row: Row) -> bool:
        """Whether a cell runs past the end of the file, or over lines that look like rows."""
        if row.last_line > self._file.line_count:
            return True
        least_separators = max(1, len(row.cells) - 1)
        return not self._reading.is_corpus and any(
            inner.count(self._dialect.separator) >= least_separators and re.search(r"\d", inner)
            for cell in row.cells
            for inner in cell.split("\n")[1:]
        )

    def _with_odd_rows(self, cells: pd.DataFrame, odd_rows: dict[int, str]) -> pd.DataFrame:
        """Add the rows that pyarrow set aside, and unquote the cells that begin with a space."""
        if self._dialect.has_quotes and not self._reading.is_corpus:
            for position in cells.columns[cells.dtypes == TEXT]:
                if cells[position].str.startswith(' "').any():
                    cells[position] = cells[position].str.replace(
                        r'^ +"(.*)" *$', r"\1", regex=True
                    )
        picked = {}
        for line, text in odd_rows.items():
            if not self._reading.skips(line):
                fields = self._fitted(line, self._dialect.split(text))
                picked[line] = [fields[int(position)] for position in cells.columns]
        if not picked:
            return cells
        added = pd.DataFrame(list(picked.values()), list(picked), cells.columns, TEXT)
        return pd.concat([cells, added]).sort_index()

    def _fitted(self, line: int, fields: list[str]) -> list[str]:
        """The fields of a row, padded to the width of the table."""
        width, separator = len(self.names), self._dialect.separator
        problem = f"line {line} has {len(fields)} fields, and the table has {width} columns"
        skipping = f"or set --skip-lines {line}"
        if any(map(str.strip, fields[width:])):
            raise MibenchError(f"{problem}; quote any value that holds {separator!r}, {skipping}")
        if separator == " " and any(fields) and len(fields) < width:
            raise MibenchError(f"{problem}; write NA for a missing value, {skipping}")
        return fields + [""] * (width - len(fields))
