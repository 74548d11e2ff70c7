"""`mibench.pairwise` and `mibench.strongest_pairs`: the pairs of one table's columns."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request
from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.notes import Cause
from mibench.analysis.questions.tables import ColumnTable
from mibench.analysis.survey import (
    INTERVAL,
    Pair,
    resolution_warnings,
    summary,
    survey,
    with_warnings,
)
from mibench.core.errors import MibenchError, unknown
from mibench.core.limits import check_limit
from mibench.core.settings import whole_number
from mibench.core.units import to_bits
from mibench.core.variables import Variable
from mibench.estimators.pairs.screen import best_pairs, chance_lead, coded
from mibench.estimators.permutation.significance import q_values

Scale = Literal["bits", "correlation"]

MOST_PAIRED_COLUMNS = 2000
MOST_SCREENED_COLUMNS = 100_000
MOST_TOP_PAIRS = 1_000_000
MOST_NOTES = 5

SPARE_SHARE, SPARE_PAIRS = 0.5, 200
"""The screen orders pairs only roughly, so this many more than were asked for are estimated."""


class TablePairs:
    """A table's columns, and what is known about its rows."""

    def __init__(self, data: Any, options: RowOptions) -> None:
        inputs = AlignedInputs(options, table=data)
        self.table = ColumnTable(inputs.tables[0], "the table")
        self.context = inputs.context(self.table.rows)
        self.left_out: list[str] = []

    def usable(self, index: int) -> Variable | None:
        try:
            return self.table.variable(index)
        except MibenchError as error:
            self.left_out.append(f"{self.table.labels[index]} was left out: {error}")
            return None

    def answers(self, pairs: Sequence[Sequence[int]], request: Request) -> pd.DataFrame:
        if not len(pairs):
            raise MibenchError(
                self.left_out[0] if self.left_out else "no two columns vary in 4 or more rows"
            )
        variables = {index: self.table.variable(index) for index in np.unique(pairs)}

        def pair(indices: Sequence[int]) -> Pair:
            return variables[indices[0]], variables[indices[1]], self.context

        complete = (each for each in variables.values() if not np.isnan(each.values).any())
        partner = next((each for each in complete if not each.is_tied), variables[pairs[0][0]])
        request = request.for_many_pairs(partner, len(pairs))
        return survey(pairs, pair, self.table.rows, request, "Pairs")

    def warnings(self, pairs: Sequence[Sequence[int]], answers: pd.DataFrame) -> list[str]:
        def name(position: int) -> str:
            return " with ".join(map(str, self.table.labels[list(pairs[position])]))

        causes = [cause for cause in Cause if cause not in (Cause.NEGATIVE, Cause.DROPPED_ROWS)]
        warnings, rows = (
            [*map(str, self.context.notes), *self.left_out[:MOST_NOTES]],
            self.table.rows,
        )
        if (more := len(self.left_out) - MOST_NOTES) > 0:
            warnings.append(f"{more:,} more columns were left out")
        warnings += summary(answers, name, causes)
        if (least := answers["rows"][answers["bits"].notna()].min()) < rows:
            warnings.append(
                f"each pair leaves out the rows that lack its values, up to {rows - least:,} of "
                f"{rows:,}"
            )
        return warnings


def all_pairs(data: Any, options: RowOptions, scale: Scale, request: Request) -> pd.DataFrame:
    if scale not in get_args(Scale):
        raise unknown("scale", str(scale), get_args(Scale))
    source = TablePairs(data, options)
    table = source.table
    if not 2 <= (count := len(table)) <= MOST_PAIRED_COLUMNS:
        raise MibenchError(
            f"pairwise takes 2 to {MOST_PAIRED_COLUMNS:,} columns, not {count:,}; strongest_pairs "
            f"and --top take up to {MOST_SCREENED_COLUMNS:,}"
        )
    pairs = list(itertools.combinations([i for i in range(count) if source.usable(i)], 2))
    answers = source.answers(pairs, request)

    def square(column: str, elsewhere: float = np.nan) -> pd.DataFrame:
        values, (rows, others) = np.full((count, count), elsewhere), np.transpose(pairs)
        values[rows, others] = values[others, rows] = answers[column]
        return pd.DataFrame(values, table.labels, table.labels)

    result, rows = square(scale), square("rows", 0).mask(np.eye(count, dtype=bool), table.rows)
    result.attrs |= {"question": "pairwise", "scale": scale, "rows": rows.to_dict()}
    if request.permutations:
        result.attrs |= {name: square(name).to_dict() for name in ("p_value", "q_value")}
    few = resolution_warnings(answers, request.permutations)
    return with_warnings(result, [*source.warnings(pairs, answers), *few])


def strongest(
    data: Any, top: int, options: RowOptions, request: Request, device: str
) -> pd.DataFrame:
    check_limit("top", top := whole_number(top, "top", least=1), MOST_TOP_PAIRS)
    source = TablePairs(data, options)
    table = source.table
    if not 2 <= (count := len(table)) <= MOST_SCREENED_COLUMNS:
        raise MibenchError(
            f"strongest_pairs takes 2 to {MOST_SCREENED_COLUMNS:,} columns, not {count:,}"
        )
    columns = {i: own for i in range(count) if (each := source.usable(i)) and (own := coded(each))}
    wanted = top + round(SPARE_SHARE * top) + SPARE_PAIRS
    pairs = np.array(list(columns), int)[
        best_pairs(list(columns.values()), wanted, device)
    ].tolist()
    answers = source.answers(pairs, replace(request, interval=True))
    p_values = answers["p_value"].fillna(answers["p_bound"]).to_numpy()
    a, b = (table.labels[list(side)] for side in zip(*pairs, strict=True))
    tests = math.comb(len(columns), 2)
    answers = answers.assign(a=a, b=b, p_value=p_values, q_value=q_values(p_values, tests))
    leads = answers["bits"] - to_bits(1) * chance_lead(tests, answers["rows"])
    best = answers.loc[leads.dropna().sort_values(ascending=False, kind="stable").index[:top]]
    best = best.sort_values("bits", ascending=False, kind="stable")
    warnings = source.warnings([pairs[position] for position in best.index], best)
    if untested := best["p_value"].isna().sum():
        warnings.append(
            f"{untested:,} of the pairs have no p-value, since their rows depend on each other or "
            "another estimator was named; set permutations to test them"
        )
    shown = ["a", "b", "bits", "p_value", "q_value", *INTERVAL, "rows", "note"]
    result = best[shown].reset_index(drop=True)
    result.attrs |= {"question": "strongest_pairs", "pairs": tests}
    return with_warnings(result, warnings)
