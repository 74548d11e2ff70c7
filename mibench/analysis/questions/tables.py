"""A user's table, read one column at a time."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.conversion import column_variable, to_table
from mibench.core.columns import columns
from mibench.core.errors import MibenchError
from mibench.core.types import Array
from mibench.core.variables import Variable
from mibench.io.clocks import as_dates
from mibench.io.tables.options import UNREADABLE


class ColumnTable:
    """Columns of any kind, which may have missing values.

    Attributes:
        unusable: Why a column must not be used, by its label.
    """

    def __init__(self, data: Any, name: str) -> None:
        table = to_table(data, name)
        is_array = isinstance(table, np.ndarray)
        self.labels = pd.RangeIndex(table[0].size) if is_array else pd.DataFrame(table).columns
        if self.labels.has_duplicates:
            twice = self.labels[self.labels.duplicated()][0]
            raise MibenchError(f"{name} has several columns named {twice!r}; rename them")
        frame = pd.DataFrame(columns(table), copy=False) if isinstance(table, np.ndarray) else table
        self._frame, self._lock = frame, threading.Lock()
        self.rows = len(table)
        self.unusable: dict[Any, str] = dict(getattr(data, "attrs", {}).get(UNREADABLE, {}))

    def __len__(self) -> int:
        return len(self.labels)

    def variable(self, index: int) -> Variable:
        if reason := self.unusable.get(self.labels[index]):
            raise MibenchError(reason)
        return column_variable(self._column(index))

    def missing(self, index: int) -> int:
        return int(self._column(index).isna().sum())

    def holds_dates(self, index: int) -> bool:
        return as_dates(self._column(index)) is not None

    def float_positions(self) -> Array:
        is_float = [dtype in (np.float32, np.float64) for dtype in self._frame.dtypes]
        return np.flatnonzero(is_float & ~self.labels.isin(list(self.unusable)))

    def lines(self, positions: Array) -> Array:
        """Those columns of floats, as the rows of a matrix."""
        with self._lock:
            return np.ascontiguousarray(self._frame.iloc[:, positions].to_numpy(float).T)

    def _column(self, index: int) -> "pd.Series[Any]":
        with self._lock:  # pandas does not promise that threads can share a DataFrame.
            return self._frame.iloc[:, index]


def joined(variables: list[Variable], name: str) -> Variable:
    kinds = tuple(kind for each in variables for kind in each.kinds)
    names = tuple(label for each in variables for label in each.names)
    return Variable(np.hstack([each.columns for each in variables]), kinds, names, name)


def title_of(variable: Variable, given: Variable | None = None) -> str:
    """Its columns' names, or its own if they are only numbered."""
    names = [name for name in variable.names if not name.isdecimal()]
    title = ", ".join(names) or variable.name
    return f"{title}, given {title_of(replace(given, name='the condition'))}" if given else title
