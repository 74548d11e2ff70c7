"""`mibench.rank` and `mibench.pairwise`: the information in each column of a table."""

import itertools
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from mibench.analysis.conversion import to_variable
from mibench.analysis.estimating import Request
from mibench.analysis.preparation import RowContext, index_warnings, require_equal_lengths
from mibench.analysis.questions.survey import resolution_warnings, survey, with_warnings
from mibench.analysis.questions.tables import ColumnTable, checked_context
from mibench.core.errors import MibenchError, unknown
from mibench.core.variables import PairedData

Scale = Literal["bits", "correlation"]

MOST_PAIRED_COLUMNS = 2000
MOST_NOTES = 5


class ColumnRanking:
    """The columns of a table, a target, and what is known about their rows."""

    def __init__(self, features: Any, target: Any, given: Any, groups: Any, block: int | None):
        self.table = ColumnTable(features, "features")
        self.target = to_variable(target, "y", allows_missing=True)
        require_equal_lengths(features=self.table.rows, target=len(self.target))
        context = RowContext.of(self.table.rows, given, groups, block, allows_missing=True)
        self.context, found = checked_context(
            context, self.table.some_columns(), [self.target], block
        )
        self.warnings = [
            *index_warnings(features=features, target=target, given=given, groups=groups),
            *found,
        ]

    def in_column_order(self, request: Request) -> pd.DataFrame:
        def pair(index: int) -> PairedData:
            return self.context.pair(self.table.variable(index, "x"), self.target)

        table = survey(range(len(self.table)), pair, request, "Ranking")
        missing = [
            self.table.rows - rows if rows else self.table.missing(index)
            for index, rows in enumerate(table["rows"])
        ]
        table = table.assign(missing=missing).set_axis(self.table.labels)
        table = table[["bits", "p_value", "q_value", "correlation", "rows", "missing", "note"]]
        warnings = [*self.warnings, *resolution_warnings(table, request.permutations)]
        if count := table["bits"].isna().sum():
            warnings.append(f"there is no value for {count:,} of the columns; the notes say why")
        return with_warnings(table, warnings)

    def best_first(self, request: Request) -> pd.DataFrame:
        return self.in_column_order(request).sort_values("bits", ascending=False, kind="stable")


def all_pairs(
    data: Any, given: Any, groups: Any, block: int | None, scale: Scale, request: Request
) -> pd.DataFrame:
    if scale not in get_args(Scale):
        raise unknown("scale", str(scale), get_args(Scale))
    table = ColumnTable(data, "the table")
    if not 2 <= (count := len(table)) <= MOST_PAIRED_COLUMNS:
        raise MibenchError(f"pairwise takes 2 to {MOST_PAIRED_COLUMNS:,} columns, not {count:,}")
    context = RowContext.of(table.rows, given, groups, block, allows_missing=True)
    some = table.some_columns()
    context, found = checked_context(context, some[::2], some[1::2], block)

    def pair(indices: tuple[int, ...]) -> PairedData:
        return context.pair(table.variable(indices[0], "x"), table.variable(indices[1], "y"))

    pairs = list(itertools.combinations(range(count), 2))
    answers = survey(pairs, pair, request, "Pairs")

    def square(column: str, diagonal: float) -> pd.DataFrame:
        values, (rows, others) = np.full((count, count), diagonal), np.triu_indices(count, 1)
        values[rows, others] = values[others, rows] = answers[column]
        return pd.DataFrame(values, table.labels, table.labels)

    warnings = [*index_warnings(table=data, given=given, groups=groups), *found]
    if (least := answers["rows"][answers["bits"].notna()].min()) < table.rows:
        warnings.append(
            f"each pair leaves out the rows that lack its values, up to {table.rows - least:,} of "
            f"{table.rows:,}"
        )
    notes = answers["note"][answers["note"] != ""].drop_duplicates()
    for position, note in zip(notes.index[:MOST_NOTES], notes, strict=False):
        first, second = table.labels[list(pairs[position])]
        more = (answers["note"] == note).sum() - 1
        warnings.append(f"{first} with {second}{f', and {more} more pairs' * bool(more)}: {note}")
    result = square(scale, np.nan)
    result.attrs["rows"] = square("rows", table.rows).to_dict()
    return with_warnings(result, warnings)
