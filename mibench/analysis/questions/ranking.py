"""`mibench.rank` and `mibench.pairwise`: the information in each column of a table."""

import itertools
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request
from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.notes import Cause
from mibench.analysis.questions.tables import ColumnTable
from mibench.analysis.survey import Pair, resolution_warnings, summary, survey, with_warnings
from mibench.core.errors import MibenchError, unknown
from mibench.core.types import Array
from mibench.core.variables import Variable

Scale = Literal["bits", "correlation"]

MOST_PAIRED_COLUMNS = 2000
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
        answers = survey(range(count), self.pair, n, replace(request, stops_early=True), "Ranking")
        missing = [
            n - rows if rows else self.table.missing(i) for i, rows in enumerate(answers["rows"])
        ]
        table = answers.assign(missing=missing).set_axis(self.table.labels)
        table = table[["bits", "p_value", "q_value", "correlation", "rows", "missing", "note"]]
        warnings = [*self.warnings(answers), *resolution_warnings(table, request.permutations)]
        if count := table["bits"].isna().sum():
            warnings.append(f"there is no value for {count:,} of the columns; the notes say why")
        return with_warnings(table, warnings)

    def best_first(self, request: Request) -> pd.DataFrame:
        return self.in_column_order(request).sort_values("bits", ascending=False, kind="stable")


def _sorts(column: Array, target: Array) -> bool:
    """Whether a column is a running number, in whose order the target is sorted."""
    if len(column) < FEWEST_NUMBERED_ROWS or column[0] % 1 or (column % 1).any():
        return False
    gaps, steps = (np.diff(each[column.argsort()]) for each in (column, target))
    steps_back = min(np.mean(steps > 0), np.mean(steps < 0))
    return bool(gaps.all() and np.median(gaps) == 1 and steps_back <= MOST_STEPS_BACK)


def all_pairs(data: Any, options: RowOptions, scale: Scale, request: Request) -> pd.DataFrame:
    if scale not in get_args(Scale):
        raise unknown("scale", str(scale), get_args(Scale))
    inputs = AlignedInputs(options, table=data)
    table = ColumnTable(inputs.tables[0], "the table")
    if not 2 <= (count := len(table)) <= MOST_PAIRED_COLUMNS:
        raise MibenchError(f"pairwise takes 2 to {MOST_PAIRED_COLUMNS:,} columns, not {count:,}")
    context, variables, left_out = inputs.context(table.rows), {}, []
    for index, label in enumerate(table.labels):
        try:
            variables[index] = table.variable(index)
        except MibenchError as error:
            left_out.append(f"{label} was left out: {error}")
    if not (pairs := list(itertools.combinations(variables, 2))):
        raise MibenchError(left_out[0])

    def pair(indices: tuple[int, ...]) -> Pair:
        return variables[indices[0]], variables[indices[1]], context

    def name(position: int) -> str:
        return " with ".join(map(str, table.labels[list(pairs[position])]))

    def square(column: str, elsewhere: float) -> pd.DataFrame:
        values, (rows, others) = np.full((count, count), elsewhere), np.transpose(pairs)
        values[rows, others] = values[others, rows] = answers[column]
        return pd.DataFrame(values, table.labels, table.labels)

    answers = survey(pairs, pair, table.rows, request, "Pairs")
    causes = [cause for cause in Cause if cause not in (Cause.NEGATIVE, Cause.DROPPED_ROWS)]
    warnings = [*map(str, context.notes), *left_out, *summary(answers, name, causes)]
    if (least := answers["rows"][answers["bits"].notna()].min()) < table.rows:
        warnings.append(
            f"each pair leaves out the rows that lack its values, up to {table.rows - least:,} of "
            f"{table.rows:,}"
        )
    result, rows = square(scale, np.nan), square("rows", 0)
    result.attrs["rows"] = rows.mask(np.eye(count, dtype=bool), table.rows).to_dict()
    return with_warnings(result, warnings)
