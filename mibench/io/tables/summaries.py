"""Finding rows of totals, means and counts, which would pass for samples and swamp the estimate."""

import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError
from mibench.core.types import Array
from mibench.io.tables.layout import Row
from mibench.io.tables.options import Reading

logger = logging.getLogger(__name__)

LAST_ROWS = 12
"""Summary rows are looked for in the first row, and in this many at the end."""

COLUMNS_WITH_MARKS = 100
COLUMNS_COMPARED = 10
"""A mark such as Total is looked for in the first columns, and values in the first chosen ones."""

_TOTAL = r"(grand |sub-?)?totals?|sum|summe|gesamt|somme|suma|totale"
_MEAN = r"mean|average|avg|mittelwert|durchschnitt|moyenne|promedio"
_STATISTICS: dict[str, Callable[[Array], Any]] = {
    _TOTAL: np.sum,
    _MEAN: np.mean,
    r"median|50%": np.median,
    r"sd|std|stdev|(std|st|standard)\.? ?dev(iation)?": lambda values: np.std(values, ddof=1),
    r"se|sem|(std|standard)\.? ?err(or)?": lambda values: np.std(values) / len(values) ** 0.5,
    r"var|variance": np.var,
    r"min|minimum": np.min,
    r"max|maximum": np.max,
    r"n|count|anzahl": len,
}
_SUFFIX = r"\.?( ?\(.*\))? ?:?"
_MARK = re.compile(rf"({'|'.join(_STATISTICS)}|[27]5%){_SUFFIX}", re.IGNORECASE)
_CLEAR_MARK = re.compile(rf"({_TOTAL}|{_MEAN}){_SUFFIX}", re.IGNORECASE)
"""Other marks, such as N or SD, are also common labels. They need values that agree."""


class SummaryRows(NamedTuple):
    lines: list[int]
    evidence: str


def marked_rows(head: Sequence[Row], last_rows: Sequence[Row]) -> SummaryRows | None:
    """The last rows, if each has a mark such as Total, Mean or SD, and one mark is a clear one."""
    run = list(itertools.takewhile(lambda row: _mark(row, head, last_rows), reversed(last_rows)))
    marks = {row.line: _mark(row, head, last_rows) for row in reversed(run)}
    if not any(map(_CLEAR_MARK.fullmatch, marks.values())):
        return None
    evidence = ", ".join(f"line {line} is marked {mark!r}" for line, mark in marks.items())
    return SummaryRows(list(marks), evidence)


def computed_rows(
    tables: Iterable[pd.DataFrame], head: Sequence[Row], last_rows: Sequence[Row]
) -> SummaryRows | None:
    """A first row that summarises the others, or the rows from one that summarises those above.

    Such a row holds the statistic that its mark names, or else the sum, in half of the columns.
    """
    columns = list(itertools.islice(_numeric_columns(tables), COLUMNS_COMPARED))
    if not columns or len(lines := columns[0].index) < 8:
        return None
    marks = {row.line: _mark(row, head, last_rows) for row in [*head[:1], *last_rows]}
    count = len(lines)
    candidates = [(row, slice(0, row)) for row in range(max(count - LAST_ROWS, 6), count)]
    for row, others in [*candidates, (0, slice(1, None))]:
        mark = marks.get(lines[row], "")
        agreeing = [
            column for column in columns if _summarises(column.to_numpy(float), row, others, mark)
        ]
        if len(agreeing) >= len(columns) / 2:
            value, side = agreeing[0].iloc[row], "above" if row else "below"
            return SummaryRows(
                lines[row:].tolist() if row else [lines[0]],
                f"column {agreeing[0].name!r}, line {lines[row]}: {value:g} is the "
                f"{mark.lower() or 'total'} of the rows {side} it",
            )
    return None


def without_summaries(
    table: pd.DataFrame, found: SummaryRows | None, reading: Reading, is_quiet: bool = False
) -> pd.DataFrame:
    """Leave out the rows that were found, or refuse them if the user has not chosen."""
    if found is None:
        return table
    first, last = found.lines[0], found.lines[-1]
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    if reading.summary_rows != "drop":
        raise MibenchError(
            f"{found.evidence}; set --summary-rows drop to leave out {lines}, "
            "or --summary-rows keep if every row is a sample"
        )
    if not is_quiet:
        logger.warning("left out %s, since %s", lines, found.evidence)
    return table.drop(index=found.lines)


def _mark(row: Row, head: Sequence[Row], last_rows: Sequence[Row]) -> str:
    """The row's word such as Total, unless that is a label that other rows have as well."""
    for position, word in enumerate(row.cells[:COLUMNS_WITH_MARKS]):
        if _MARK.fullmatch(word):
            others = (other for other in [*head, *last_rows] if other.line != row.line)
            if all(other.cells[position : position + 1] != [word] for other in others):
                return word
    return ""


def _numeric_columns(tables: Iterable[pd.DataFrame]) -> Iterator["pd.Series[float]"]:
    for table in tables:
        for position, dtype in enumerate(table.dtypes):
            if dtype.kind in "if" and isinstance(dtype, np.dtype):
                yield table.iloc[:, position]


def _summarises(column: Array, row: int, others: slice, mark: str) -> bool:
    value, values = column[row], column[others]
    if not np.isfinite(value):
        return False
    nearby = np.nan_to_num(values[-1000:], posinf=0, neginf=0)
    stands_out = abs(value) > 3 * np.abs(nearby).max()
    # Without a mark, only a value that stands out, or an exact sum in the last row, is evidence.
    could_be_exact = row == len(column) - 1 and value % 1 != 0
    if not (mark or stands_out or could_be_exact):
        return False
    if not (is_finite := np.isfinite(values)).all():
        values = values[is_finite]
    if len(values) < 6 or len(np.unique(nearby)) < 2:
        return False
    if not mark:
        return bool(np.isclose(value, values.sum(), 0.01 if stands_out else 1e-6, 0))
    for words, statistic in _STATISTICS.items():
        if re.fullmatch(f"({words}){_SUFFIX}", mark, re.IGNORECASE):
            expected = statistic(values)
            return bool(abs(value - expected) <= 0.02 * min(abs(expected), np.std(nearby)) + 1e-9)
    return False
