"""Samples like the data, but in which x and y are independent given any condition."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.variables import PairedData, Variable
from mibench.estimators.auto.adjustment import Adjusted, adjusted
from mibench.estimators.auto.problem import FOLDS, Problem
from mibench.estimators.permutation import arrangements
from mibench.estimators.permutation.arrangements import Arrangement
from mibench.estimators.scaling import scaled
from mibench.estimators.splits import FEWEST_ROWS, shared_groups

FEWEST_EXCHANGED_TRIALS = 10
MOST_REGRESSED_COLUMNS = 16
PREDICTION_WEIGHT = 3.0
"""Neighbourhoods are this much narrower along the condition's prediction of the moved variable."""


@dataclass(frozen=True, eq=False)
class NullDistribution:
    """Moves the rows of one variable, and leaves the other variable and the condition in place.

    With a condition, measurements keep the mean and spread that it predicts for their row, and
    only their residuals move. The result is mapped back to the column's own values by rank.

    Attributes:
        data: The rows that take part, in the order that `arrangement` refers to.
        moved: Which variable moves.
        fit: Its regression on the condition, if its residuals move.
    """

    data: PairedData
    arrangement: Arrangement
    moved: Literal["x", "y"]
    fit: Adjusted | None
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: PairedData, rng: np.random.Generator) -> Self:
        moved: Literal["x", "y"] = "x" if _awkwardness(data.x) <= _awkwardness(data.y) else "y"
        arrangement = _for_dependent_rows(data)
        data = data.take(arrangement.rows) if arrangement else data
        side: Variable = getattr(data, moved)
        has_residuals = not _awkwardness(side)[0]
        if arrangement is None:
            fit = _regression(data, side, rng) if data.given and data.given.width else None
            return cls(
                data, _for_independent_rows(data, fit), moved, fit if has_residuals else None
            )
        if not data.given:
            return cls(data, arrangement, moved, None)
        if has_residuals and (fit := _regression(data, side, rng)):
            return cls(data, arrangement, moved, fit)
        warning = (
            f"the test moves {moved} away from the condition too, so that a dependence between "
            "those two can make the p-value wrong"
        )
        return cls(data, arrangement, moved, None, (warning,))

    def draw(self, rng: np.random.Generator) -> PairedData:
        side, order = getattr(self.data, self.moved), self.arrangement.draw(rng)
        if self.fit is None:
            new = side.take(order)
        else:
            scores = self.fit.means + self.fit.spreads * self.fit.residuals[order]
            values = np.empty_like(side.columns)
            np.put_along_axis(values, scores.argsort(axis=0), np.sort(side.columns, axis=0), axis=0)
            new = replace(side, values=values)
        return replace(self.data, x=new) if self.moved == "x" else replace(self.data, y=new)


def _awkwardness(side: Variable) -> tuple[bool, int]:
    """Whether it has no residuals that could move, and then its width."""
    is_measured = bool(side.has_kind("measurement").all()) and side.width <= MOST_REGRESSED_COLUMNS
    return not (is_measured and len(np.unique(side.columns[:200, 0])) > 2), side.width


def _for_dependent_rows(data: PairedData) -> Arrangement | None:
    if data.timeline:
        trials = data.timeline.trials
        if trials is not None and len(np.unique(trials)) >= FEWEST_EXCHANGED_TRIALS:
            return arrangements.whole_groups(trials, "exchanges of whole trials")
        return arrangements.circular_shifts(np.zeros(len(data), int) if trials is None else trials)
    if (groups := shared_groups(data.groups)) is not None:
        return arrangements.whole_groups(groups, "exchanges of whole groups")
    return None


def _for_independent_rows(data: PairedData, fit: Adjusted | None) -> Arrangement:
    given = data.given
    classes = np.zeros(len(data), int) if not given or given.classes is None else given.classes
    if not given:
        return arrangements.within_classes(classes, "permutations of the rows")
    if not given.width:
        return arrangements.within_classes(classes, "permutations within the condition's classes")
    points = scaled(given.measurements.argsort(axis=0).argsort(axis=0))
    if fit:
        predictions = np.hstack([fit.means, np.log(fit.spreads)])
        points = np.hstack([points, PREDICTION_WEIGHT * scaled(predictions)])
    cells = arrangements.neighbourhoods(points, classes)
    return arrangements.within_classes(cells, "permutations among neighbours in the condition")


def _regression(data: PairedData, side: Variable, rng: np.random.Generator) -> Adjusted | None:
    """Of `side` on the condition. For labels it is that of the commonest classes' indicators."""
    assert data.given
    if len(data) < FEWEST_ROWS:
        return None
    targets = side.columns[:, :MOST_REGRESSED_COLUMNS]
    if side.is_labels:
        codes = class_codes(side.values)
        common = np.argsort(-np.bincount(codes))[: np.clip(codes.max(), 1, MOST_REGRESSED_COLUMNS)]
        targets = 1.0 * (codes[:, None] == common)
    groups = shared_groups(data.groups)
    groups = groups if groups is not None and groups.max() >= FOLDS else None
    problem = Problem.of(PairedData.of(data.given.with_indicators, targets, groups), rng)
    return adjusted(problem)
