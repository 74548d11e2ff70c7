"""A user's table, read one column at a time."""

from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.conversion import column_variable, to_table
from mibench.core.columns import columns
from mibench.core.errors import MibenchError
from mibench.core.variables import Variable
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
        self._columns = [column for _, column in frame.items()]
        self.rows = len(table)
        self.unusable: dict[Any, str] = dict(getattr(data, "attrs", {}).get(UNREADABLE, {}))

    def __len__(self) -> int:
        return len(self._columns)

    def variable(self, index: int) -> Variable:
        if reason := self.unusable.get(self._columns[index].name):
            raise MibenchError(reason)
        return column_variable(self._columns[index])

    def missing(self, index: int) -> int:
        return int(self._columns[index].isna().sum())


def joined(variables: list[Variable], name: str) -> Variable:
    kinds = tuple(kind for each in variables for kind in each.kinds)
    names = tuple(label for each in variables for label in each.names)
    return Variable(np.hstack([each.columns for each in variables]), kinds, names, name)
