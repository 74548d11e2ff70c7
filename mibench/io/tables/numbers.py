"""Reading numbers and dates as people write them, without guessing where two readings differ."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", "."])

_UNITS = re.compile(r"[$€£¥%]")
_ACCOUNTANTS_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d.*)?"
_SPACES = re.compile(r"[\s'’]")
_PATTERNS = {
    decimal: re.compile(
        rf"[+-]?(inf(inity)?|((\d+|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{decimal}\d*)?"
        rf"|\{decimal}\d+)(e[+-]?\d+)?)"
    )
    for decimal, group in (".,", ",.")
}


def read_column(
    cells: "pd.Series[Any]", decimal: str | None, usual: str | None
) -> "pd.Series[Any]":
    """Floats if the cells are numbers, times if they are dates, and else text. Gaps are NA.

    Args:
        decimal: The only decimal mark to accept, if the user gave one.
        usual: The decimal mark to use if the column can be read with either.
    """
    present = _present(cells)
    if (is_date := present.str.fullmatch(_ISO_DATE)).sum() > len(present) / 2:
        return _times(present, is_date).reindex(cells.index)
    readings = {mark: _numbers(present, mark) for mark in ".,"}
    allowed = [readings[mark] for mark in decimal or ".,"]
    whole = [values for values in allowed if values.notna().all()]
    if len(whole) == 2 and usual:
        whole = [readings[usual]]
    if len(whole) == 2 and not whole[0].equals(whole[1]):
        line = present.index[whole[0] != whole[1]][0]
        raise MibenchError(
            f"column {cells.name!r}, line {line}: {cells[line]!r} is {whole[0][line]:g} or "
            f"{whole[1][line]:g}; set --decimal . or --decimal ,"
        )
    if whole and len(present):
        return whole[0].reindex(cells.index)
    best = max(allowed, key=lambda values: values.count())
    numeric = readings["."].notna() | readings[","].notna()
    if numeric.sum() <= len(present) / 2:
        return cells.where(cells != "")
    line = present.index[best.isna()][0]
    raise MibenchError(
        f"column {cells.name!r}, line {line}: {cells[line]!r} is not a number like the others; "
        "mend it, check --decimal, or set --labels to read the column as labels"
    )


def decimal_mark(table: pd.DataFrame) -> str | None:
    """The file's decimal mark, if some columns can be read with only one and they all agree."""
    shown = set()
    for _, cells in table.head(200).items():
        present = _present(cells)
        marks = [mark for mark in ".," if _numbers(present, mark).notna().all()]
        shown |= set(marks if len(marks) == 1 else [])
    return shown.pop() if len(shown) == 1 else None


def _present(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    return cells[~cells.str.lower().isin(MISSING)]


def _times(cells: "pd.Series[Any]", is_date: "pd.Series[bool]") -> "pd.Series[pd.Timestamp]":
    times = pd.to_datetime(cells.where(is_date), format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        line = cells.index[times.isna()][0]
        raise MibenchError(
            f"column {cells.name!r}, line {line}: {cells[line]!r} is not a date like the others; "
            "mend it, or set --labels to read the column as labels"
        )
    return times


def _numbers(cells: "pd.Series[Any]", decimal: str) -> "pd.Series[float]":
    """The cells as floats, with NaN for a cell that is not a number with this decimal mark."""
    values = {cell: _number(cell, decimal) for cell in cells.unique()}
    return cells.map(values).astype(float)


def _number(cell: str, decimal: str) -> float:
    plain = _UNITS.sub("", cell).strip().lower().replace("−", "-")
    if negative := _ACCOUNTANTS_NEGATIVE.fullmatch(plain):
        plain = f"-{(negative[1] or negative[2]).strip()}"
    group = "," if decimal == "." else "."
    plain = _SPACES.sub(group, plain)
    if not _PATTERNS[decimal].fullmatch(plain):
        return np.nan
    value = float(plain.replace(group, "").replace(decimal, "."))
    return value / 100 if "%" in cell else value
