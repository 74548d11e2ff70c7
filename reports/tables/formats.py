"""A table as CSV, as Markdown, and as cells of text for a page or for LaTeX."""

import itertools
import numbers
import re
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype

MISSING = "–"
MOST_KEY_COLUMNS = 3

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER_TEXT = re.compile(r"(< )?[−+]?\d[\d.,e−–+±†/() to]*")
_LONGEST_NUMBER_TEXT = 24


class TextTable(NamedTuple):
    """A table as text.

    Attributes:
        is_number: For each column, whether it is aligned to the right.
        bold: The (row, column) positions of the cells in bold.
        key_columns: How many leading columns identify a row.
    """

    headings: list[str]
    rows: list[list[str]]
    is_number: list[bool]
    bold: Collection[tuple[int, int]]
    key_columns: int


def to_csv(table: pd.DataFrame) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets a leading quote."""
    inert = pd.DataFrame(
        {name: each if is_numeric_dtype(each) else each.map(_inert) for name, each in table.items()}
    )
    return inert.rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def to_markdown(table: pd.DataFrame) -> str:
    """Numbers are aligned to the right. A bar would end its cell, and so becomes a slash."""
    cells = to_cells(table)
    rule = ["--:" if is_number else "---" for is_number in cells.is_number]
    rows = [[cell.replace("|", "/") for cell in row] for row in [cells.headings, rule, *cells.rows]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def to_cells(
    table: pd.DataFrame, bold: Collection[tuple[int, int]] = (), key_columns: int | None = None
) -> TextTable:
    """By default, the leading columns of text identify a row."""
    rows = [[_shown(value) for value in row] for row in table.itertuples(index=False)]
    is_number = [
        is_numeric_dtype(dtype) or _are_numbers([row[index] for row in rows])
        for index, dtype in enumerate(table.dtypes)
    ]
    if key_columns is None:
        leading_text = list(itertools.takewhile(lambda flag: not flag, is_number))
        key_columns = max(1, min(len(leading_text), MOST_KEY_COLUMNS))
    return TextTable(list(map(str, table.columns)), rows, is_number, bold, key_columns)


def _are_numbers(cells: list[str]) -> bool:
    """Whether a column of text holds numbers such as `1.2 ± 0.1`, perhaps among short words."""
    are_short = all(len(cell) <= _LONGEST_NUMBER_TEXT for cell in cells)
    return are_short and any(map(_NUMBER_TEXT.fullmatch, cells))


def _shown(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return MISSING
    if isinstance(value, numbers.Integral) or not isinstance(value, float):
        return str(value)
    is_plain = 1e-3 <= abs(value) < 1e4 or abs(value) < 1e-12
    return format(value, "z.3f" if is_plain else ".1e").replace("-", "−")


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
