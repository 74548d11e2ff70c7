"""Forward selection: each step adds the column that tells most beyond those already chosen."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mibench.analysis.estimating import Request
from mibench.analysis.preparation import choose_labels, for_estimator
from mibench.analysis.questions.ranking import MOST_NOTES, ColumnRanking
from mibench.analysis.questions.survey import survey, with_warnings
from mibench.analysis.questions.tables import joined
from mibench.core.errors import MibenchError
from mibench.core.settings import whole_number
from mibench.core.variables import PairedData
from mibench.estimators.permutation.significance import permutation_test

MOST_CONDITIONS = 4
"""Neighbours find little in more dimensions, so only the most related chosen columns are given."""

TESTED_CANDIDATES = 3
PERMUTATIONS = 59
LEVEL = 0.05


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
    positions = list(selection.gains)
    chosen = {"bits": selection.gains.values(), "position": positions}
    warnings = [*ranking.warnings, *selection.left_out]
    if incomplete := sum(table.missing(index) > 0 for index in range(len(table))):
        warnings.append(
            f"{incomplete:,} of the columns lack some values; each estimate leaves out the rows "
            "that lack one of its own"
        )
    return with_warnings(pd.DataFrame(chosen, table.labels[positions]), warnings)


class _Selection:
    """The state of a selection.

    Attributes:
        gains: The bits that each chosen column added, by its position.
        left_out: Warnings about the first few columns that cannot be estimated.
    """

    def __init__(self, ranking: ColumnRanking, request: Request) -> None:
        self._ranking, self._request = ranking, request
        self.gains: dict[int, float] = {}
        self.left_out: list[str] = []
        self._overlaps: dict[int, pd.Series[float]] = {}

    def next_gains(self) -> "pd.Series[float]":
        """What each other column would add, most first."""
        others = [index for index in range(len(self._ranking.table)) if index not in self.gains]
        if len(self.gains) > MOST_CONDITIONS:
            for chosen in self.gains.keys() - self._overlaps.keys():
                self._overlaps[chosen] = self._overlap(chosen, others)
        try:
            answers = survey(others, self._pair, self._request, f"Feature {len(self.gains) + 1}")
        except MibenchError:
            if not self.gains:
                raise
            return pd.Series(np.nan, others)
        if not self.gains:
            notes = answers["note"].set_axis(self._ranking.table.labels)
            notes = notes[answers["bits"].isna().to_numpy()].head(MOST_NOTES)
            self.left_out = [f"{name} was left out: {note}" for name, note in notes.items()]
        return answers["bits"].set_axis(others).sort_values(ascending=False, kind="stable")

    def first_significant(self, gains: "pd.Series[float]") -> int | None:
        """A candidate must pass its test, and stand out as the best of so many seldom would."""
        estimator, needed = self._request.estimator, -ndtri(LEVEL / len(gains))
        for index in gains.index[gains > 0][:TESTED_CANDIDATES]:
            data = self._pair(index)
            data = for_estimator(
                data, choose_labels(data, self._request.labels, estimator.reads_labels)
            )
            rng = self._request.rng("selection", len(self.gains), int(index))
            test = permutation_test(estimator, data, PERMUTATIONS, rng, stops_early=True)
            if test.p_value <= LEVEL and test.distance > needed:
                return int(index)
        return None

    def _pair(self, index: int) -> PairedData:
        table, context, chosen = self._ranking.table, self._ranking.context, list(self.gains)
        if len(chosen) > MOST_CONDITIONS:
            chosen.sort(key=lambda each: -self._overlaps[each][index])
        parts = [table.variable(each, "given") for each in chosen[:MOST_CONDITIONS]]
        parts += [context.given] if context.given else []
        context = replace(context, given=joined(parts, "given") if parts else None)
        return context.pair(table.variable(index, "x"), self._ranking.target)

    def _overlap(self, chosen: int, others: list[int]) -> "pd.Series[float]":
        """The MI of a chosen column with each other one. Values within the noise count as 0."""
        table, context = self._ranking.table, replace(self._ranking.context, given=None)
        column = table.variable(chosen, "y")
        request = replace(self._request, labels="auto")
        try:
            bits = survey(
                others,
                lambda index: context.pair(table.variable(index, "x"), column),
                request,
                "Overlap",
            )["bits"]
        except MibenchError:
            return pd.Series(0.0, others)
        return bits.where(bits > 2 / np.sqrt(table.rows), 0.0).set_axis(others)
