"""`mibench.rank`: the information in each column of a table."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request
from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.questions.plain_columns import plain_answers
from mibench.analysis.questions.tables import ColumnTable, title_of
from mibench.analysis.survey import (
    INTERVAL,
    Pair,
    resolution_warnings,
    summary,
    survey,
    with_warnings,
)
from mibench.core.errors import MibenchError
from mibench.core.types import Array
from mibench.core.variables import Variable

COLUMNS = ["bits", *INTERVAL, "entropy_share", "p_value", "q_value", "null_high_bits"]
COLUMNS += ["correlation", "rows", "missing", "note"]
FEWEST_NUMBERED_ROWS = 20
MOST_STEPS_BACK = 0.03
"""A share of the rows. A table may be sorted within a few batches, or by classes in any order."""


class ColumnRanking:
    """The columns of a table, a target, and what is known about their rows.

    Args:
        named: The columns that the user asked for by name. An only column counts as named.
    """

    def __init__(
        self, features: Any, target: Any, options: RowOptions, named: Collection[Any] = ()
    ) -> None:
        inputs = AlignedInputs(options, features=features, target=target)
        self.table = ColumnTable(inputs.tables[0], "features")
        self.target = to_variable(inputs.tables[1], "the target", allows_missing=True)
        self.context = inputs.context(self.table.rows, len(self.target))
        self._named = named

    def feature(self, index: int) -> Variable:
        """In a table that is sorted by its target, a running number would give the target away."""
        column = self.table.variable(index)
        is_named = len(self.table) == 1 or column.names[0] in self._named
        if not is_named and _sorts(column.values[:, 0], self.target.columns[:, 0]):
            raise MibenchError("it is a running number that sorts the target; name it to rank it")
        return column

    def pair(self, index: int) -> Pair:
        return self.feature(index), self.target, self.context

    def warnings(self, answers: pd.DataFrame) -> list[str]:
        """For a survey of all columns."""
        names = self.table.labels
        return [*map(str, self.context.notes), *summary(answers, lambda index: str(names[index]))]

    def in_column_order(self, request: Request) -> pd.DataFrame:
        count, n = len(self.table), self.table.rows
        complete = np.flatnonzero(~np.isnan(self.target.columns).any(axis=1))
        request = request.for_many_pairs(self.target.take(complete), count)
        known = plain_answers(self.table, self.target, self.context, request)
        answers = survey(range(count), self.pair, n, request, "Ranking", known)
        missing = [
            n - rows if rows else self.table.missing(i) for i, rows in enumerate(answers["rows"])
        ]
        table = answers.assign(missing=missing).set_axis(self.table.labels)
        table = self.described(table[COLUMNS], "rank")
        warnings = [*self.warnings(answers), *resolution_warnings(answers, request.permutations)]
        if count := table["bits"].isna().sum():
            warnings.append(f"there is no value for {count:,} of the columns; the notes say why")
        return with_warnings(table, warnings)

    def best_first(self, request: Request) -> pd.DataFrame:
        table = self.in_column_order(replace(request, interval=True))
        return table.sort_values("bits", ascending=False, kind="stable")

    def described(self, table: pd.DataFrame, question: str) -> pd.DataFrame:
        """With what its picture needs to know."""
        table.attrs |= {"question": question, "target": title_of(self.target, self.context.given)}
        return table


def _sorts(column: Array, target: Array) -> bool:
    """Whether a column is a running number, in whose order the target is sorted."""
    if len(column) < FEWEST_NUMBERED_ROWS or column[0] % 1 or (column % 1).any():
        return False
    gaps, steps = (np.diff(each[column.argsort()]) for each in (column, target))
    steps_back = min(np.mean(steps > 0), np.mean(steps < 0))
    return bool(gaps.all() and np.median(gaps) == 1 and steps_back <= MOST_STEPS_BACK)
