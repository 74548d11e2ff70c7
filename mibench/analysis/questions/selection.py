"""Forward selection: each step adds the column that tells most beyond those already chosen."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mibench.analysis.answer import Request, answer
from mibench.analysis.questions.ranking import ColumnRanking
from mibench.analysis.questions.tables import joined
from mibench.analysis.survey import Pair, survey, with_warnings
from mibench.core.errors import MibenchError
from mibench.core.settings import whole_number

MOST_CONDITIONS = 4
"""Neighbours find little in more dimensions, so only the most related chosen columns are given."""

TESTED_CANDIDATES = 3
PERMUTATIONS = 59
LEVEL = 0.05
MOST_NOTES = 5


def select_forward(ranking: ColumnRanking, request: Request, count: int | None) -> pd.DataFrame:
    """The chosen columns in order: `position` in the table, and the `bits` that each added.

    Args:
        count: How many to choose. If None, it goes on while a test finds that a column adds
            information, and chooses at least one.
    """
    table = ranking.table
    if count is not None and whole_number(count, "the number of features", least=1) > len(table):
        raise MibenchError(f"cannot select {count} features from {len(table)} feature(s)")
    selection = _Selection(ranking, replace(request, permutations=0))
    while len(selection.gains) < (count or len(table)):
        gains = selection.next_gains()
        best = selection.first_significant(gains) if count is None else gains.index[0]
        if best is None and selection.gains:
            break
        best = gains.index[0] if best is None else best
        selection.gains[best] = gains[best]
    positions, warnings = list(selection.gains), selection.warnings
    chosen = {"bits": selection.gains.values(), "position": positions}
    if incomplete := sum(table.missing(index) > 0 for index in range(len(table))):
        warnings.append(
            f"{incomplete:,} of the columns lack some values; each estimate leaves out the rows "
            "that lack one of its own"
        )
    found = pd.DataFrame(chosen, table.labels[positions])
    return with_warnings(ranking.described(found, "rank"), warnings)


class _Selection:
    """The state of a selection.

    Attributes:
        gains: The bits that each chosen column added, by its position.
        warnings: Those of the first step, which is a ranking.
    """

    def __init__(self, ranking: ColumnRanking, request: Request) -> None:
        self._ranking, self._request = ranking, request
        self.gains: dict[int, float] = {}
        self.warnings: list[str] = []
        self._overlaps: dict[int, pd.Series[float]] = {}

    def next_gains(self) -> "pd.Series[float]":
        """What each other column would add, most first."""
        table = self._ranking.table
        others = [index for index in range(len(table)) if index not in self.gains]
        if len(self.gains) > MOST_CONDITIONS:
            for chosen in self.gains.keys() - self._overlaps.keys():
                self._overlaps[chosen] = self._overlap(chosen, others)
        if self.gains:
            bits = self._bits(others, self._pair, self._request, f"Feature {len(self.gains) + 1}")
        else:
            answers = survey(others, self._pair, table.rows, self._request, "Feature 1")
            bits, self.warnings = answers["bits"], self._ranking.warnings(answers)
            notes = answers["note"].set_axis(table.labels)[bits.isna().to_numpy()].head(MOST_NOTES)
            self.warnings += [f"{name} was left out: {note}" for name, note in notes.items()]
        return bits.sort_values(ascending=False, kind="stable")

    def first_significant(self, gains: "pd.Series[float]") -> int | None:
        """Accept a column if its test is significant, also after correcting for the candidates."""
        request = replace(self._request, permutations=PERMUTATIONS, stops_early=True)
        for index in gains.index[gains > 0][:TESTED_CANDIDATES]:
            test = answer(*self._pair(index), request).test
            if test and test.p_value <= LEVEL and test.distance > -ndtri(LEVEL / len(gains)):
                return int(index)
        return None

    def _pair(self, index: int) -> Pair:
        (x, y, context), chosen = self._ranking.pair(index), list(self.gains)
        if len(chosen) > MOST_CONDITIONS:
            chosen.sort(key=lambda each: -self._overlaps[each][index])
        parts = [self._ranking.feature(each) for each in chosen[:MOST_CONDITIONS]]
        parts += [context.given] if context.given else []
        return x, y, replace(context, given=joined(parts, "given") if parts else None)

    def _overlap(self, chosen: int, others: list[int]) -> "pd.Series[float]":
        """The MI of a chosen column with each other one. Values within the noise count as 0."""
        feature, context = self._ranking.feature, replace(self._ranking.context, given=None)
        request = replace(self._request, labels="auto")
        bits = self._bits(
            others, lambda i: (feature(i), feature(chosen), context), request, "Overlap"
        )
        return bits.where(bits > 2 / np.sqrt(self._ranking.table.rows), 0.0)

    def _bits(
        self, indices: list[int], pair: Callable[[int], Pair], request: Request, title: str
    ) -> "pd.Series[float]":
        try:
            answers = survey(indices, pair, self._ranking.table.rows, request, title)
        except MibenchError:  # None of the columns can be estimated.
            return pd.Series(np.nan, indices)
        return answers["bits"].set_axis(indices)
