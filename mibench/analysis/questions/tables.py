"""A user's table, read one column at a time, and the check of its rows."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.conversion import column_variable, to_table
from mibench.analysis.preparation import RowContext
from mibench.analysis.rows.checking import check_rows
from mibench.core.columns import columns
from mibench.core.errors import MibenchError
from mibench.core.variables import PairedData, Variable

MOST_CHECKED_COLUMNS = 64


class ColumnTable:
    """Columns of any kind, which may have missing values."""

    def __init__(self, data: Any, name: str) -> None:
        table = to_table(data, name)
        is_array = isinstance(table, np.ndarray)
        self.labels = pd.RangeIndex(table[0].size) if is_array else pd.DataFrame(table).columns
        if self.labels.has_duplicates:
            twice = self.labels[self.labels.duplicated()][0]
            raise MibenchError(f"{name} has several columns named {twice!r}; rename them")
        frame = pd.DataFrame(columns(table), copy=False) if isinstance(table, np.ndarray) else table
        self._columns = [column for _, column in frame.items()]
        self.rows = len(table)

    def __len__(self) -> int:
        return len(self._columns)

    def variable(self, index: int, name: str) -> Variable:
        return column_variable(self._columns[index], name)

    def missing(self, index: int) -> int:
        return int(self._columns[index].isna().sum())

    def some_columns(self) -> list[Variable]:
        """Evenly spaced ones, without those that cannot be read."""
        found = []
        for index in range(0, len(self), 1 + (len(self) - 1) // MOST_CHECKED_COLUMNS):
            with contextlib.suppress(MibenchError):  # Its own row of the result says why.
                found.append(self.variable(index, "x"))
        return found


def joined(variables: list[Variable], name: str) -> Variable:
    kinds = tuple(kind for each in variables for kind in each.kinds)
    names = tuple(label for each in variables for label in each.names)
    return Variable(np.hstack([each.columns for each in variables]), kinds, names, name)


def checked_context(
    context: RowContext, xs: list[Variable], ys: list[Variable], block: int | None
) -> tuple[RowContext, tuple[str, ...]]:
    """Look once for copied rows and for series. The new context allows for what was found."""
    if not (xs and ys):
        return context, ()
    rng = np.random.default_rng(0)
    x, y = (_filled(joined(parts, name), rng) for parts, name in ((xs, "x"), (ys, "y")))
    groups = None if context.groups is None else context.groups + 1
    data = PairedData(x, y, groups)
    rows = check_rows(data, block)
    found = rows.groups
    if found is not None and context.groups is not None:
        found = np.where(context.groups < 0, -1, found)
    warnings = rows.warnings
    if rows.series_warnings and rows.window is not None:  # Rankings allow for the series.
        warnings = tuple(each for each in warnings if each not in rows.series_warnings)
        warnings += (
            f"the rows depend on earlier rows, as in a time series, so rows up to {rows.window:,} "
            "apart are not taken as neighbours, and tests shift the series; unrelated series can "
            "still look dependent, so rely on the p-values; if the rows are just sorted, and not "
            "in time order, set block=1",
        )
    return replace(context, groups=found, timeline=rows.marked(data).timeline), warnings


def _filled(variable: Variable, rng: np.random.Generator) -> Variable:
    """Gaps get random values, so that they look neither like copies nor like a series."""
    values = variable.values.copy()
    for column, is_label in zip(values.T, variable.has_kind("label"), strict=True):
        if (is_gap := np.isnan(column)).any():
            present = column[~is_gap] if not is_gap.all() else np.zeros(1)
            noise = 0 if is_label else 1e-3 * present.std() * rng.normal(size=is_gap.sum())
            column[is_gap] = rng.choice(present, is_gap.sum()) + noise
    return replace(variable, values=values)
