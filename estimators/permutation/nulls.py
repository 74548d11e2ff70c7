"""Samples like the data, but in which x and y are independent given any condition."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.dependence import INDEPENDENT_ROWS
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.permutation import arrangements
from mibench.estimators.permutation.arrangements import Arrangement
from mibench.estimators.permutation.seasons import (
    follows,
    orthogonal,
    phases,
    quartiles,
    time_basis,
    without_time_effects,
)
from mibench.estimators.ranks import normal_scores
from mibench.estimators.regression.adjustment import Adjusted, adjusted
from mibench.estimators.regression.problem import FOLDS, Problem
from mibench.estimators.scaling import scaled
from mibench.estimators.splits import FEWEST_ROWS, shared_groups, take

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
        moved: Which variable moves: 0 for x, and 1 for y.
        fit: Its regression, if its residuals move.
        basis: Functions of time that were taken out of it, and that a shift must not bring back.
    """

    data: PairedData
    arrangement: Arrangement
    moved: int
    fit: Adjusted | None = None
    basis: Array | None = None

    @classmethod
    def of(cls, data: PairedData, rng: np.random.Generator) -> Self:
        dependence, groups = data.dependence, shared_groups(data.groups)
        if dependence.has_many_trials and shared_groups(dependence.trials) is None:
            dependence = INDEPENDENT_ROWS  # Each trial has one row.
        if dependence.times is not None:
            keys = [each for each in (dependence.times, dependence.trials) if each is not None]
            data = data.take(np.lexsort(keys))
            groups = shared_groups(data.dependence.trials) if dependence.has_many_trials else None
        moved = min((0, 1), key=lambda index: _awkwardness(data.sides[index]))
        side = data.sides[moved]
        can_adjust = _has_residuals(side) and len(data) >= FEWEST_ROWS
        if groups is not None and (can_adjust or not data.given):
            arrangement = arrangements.whole_groups(groups, "exchanges of whole groups")
            data = data.take(arrangement.rows)
            return cls(
                data, arrangement, moved, regression_on_condition(data, data.sides[moved], rng)
            )
        if groups is not None:  # Labels must stay among rows with about their condition.
            data = data.take(np.argsort(groups, kind="stable"))
            return cls._shifted(
                data, _cells(data, regression_on_condition(data, data.sides[moved], rng)), moved
            )
        if dependence.times is not None:
            return cls._of_series(data, moved, rng)
        fit = regression_on_condition(data, side, rng) if data.given and data.given.width else None
        name = "permutations of the rows"
        if data.given:
            within = "among neighbours in" if data.given.width else "within the classes of"
            name = f"permutations {within} the condition"
        arrangement = arrangements.within_classes(_cells(data, fit), name)
        return cls(data, arrangement, moved, fit if can_adjust else None)

    @classmethod
    def _of_series(cls, data: PairedData, moved: int, rng: np.random.Generator) -> Self:
        """Measurements are replaced by their residuals. Labels move among rows that are alike."""
        side, trials = data.sides[moved], data.dependence.trials
        cells = [np.zeros(len(data), int) if trials is None else trials]
        if side.is_labels:
            cells.append(phases(codes := class_codes(side.values), data.dependence))
            fit = (
                regression_on_condition(data, side, rng)
                if data.given and data.given.width
                else None
            )
            if follows(codes, alike := _cells(data, fit)):
                cells.append(alike)
        elif follows(quartiles(side.columns[:, 0]), _classes(data)):
            cells.append(_classes(data))
        (x, x_basis), (y, y_basis) = (_residuals_in_time(data, each, rng) for each in data.sides)
        data, basis = replace(data, x=x, y=y, is_standardized=False), y_basis if moved else x_basis
        null = cls._shifted(data, class_codes(np.column_stack(cells)), moved)
        return replace(null, basis=take(basis, null.arrangement.rows))

    @classmethod
    def _shifted(cls, data: PairedData, cells: Array, moved: int) -> Self:
        arrangement = arrangements.circular_shifts(cells)
        return cls(data.take(arrangement.rows), arrangement, moved)

    def draw(self, rng: np.random.Generator) -> PairedData:
        side, order = self.data.sides[self.moved], self.arrangement.draw(rng)
        if self.fit is None:
            new = side.take(order)
            if self.basis is not None:
                new = replace(new, values=orthogonal(new.values, self.basis))
        else:
            scores = self.fit.means + self.fit.spreads * self.fit.residuals[order]
            values, places = np.empty_like(side.columns), scores.argsort(axis=0)
            np.put_along_axis(values, places, np.sort(side.columns, axis=0), axis=0)
            new = replace(side, values=values)
        return replace(self.data, y=new) if self.moved else replace(self.data, x=new)


def _has_residuals(side: Variable) -> bool:
    is_measured = bool(side.has_kind("measurement").all()) and side.width <= MOST_REGRESSED_COLUMNS
    return is_measured and len(np.unique(side.columns[:, 0])) > 2


def _awkwardness(side: Variable) -> tuple[bool, bool, int]:
    """The better variable to move has residuals, and few columns."""
    return not _has_residuals(side), side.is_labels, side.width


def _residuals_in_time(
    data: PairedData, side: Variable, rng: np.random.Generator
) -> tuple[Variable, Array | None]:
    """A variable less what the condition and time predict, and any functions of time taken out."""
    if not _has_residuals(side) or len(data) < FEWEST_ROWS:
        return side, None
    table = side.columns.astype(float)
    basis = time_basis(data.dependence, normal_scores(table)[:, 0])
    parts = [without_time_effects(column, basis, rng) for column in table.T]
    if given := data.given:
        # Unrelated smooth series seem to explain each other, so the condition must pass a test.
        rest = [without_time_effects(column, basis, rng) for column in given.measurements.T]
        causes = [*map(quartiles, rest), *given.labels.T]
        is_explained = any(follows(quartiles(part), cause) for part in parts for cause in causes)
        if is_explained and (fit := regression_on_condition(data, side, rng)):
            parts = [
                without_time_effects(column, basis, rng, np.c_[given.measurements, means]) / spreads
                for column, means, spreads in zip(table.T, fit.means.T, fit.spreads.T, strict=True)
            ]
    if np.array_equal(residuals := np.column_stack(parts), table):
        return side, None
    return replace(side, values=orthogonal(normal_scores(residuals), basis)), basis


def _classes(data: PairedData) -> Array:
    classes = data.given.classes if data.given else None
    return np.zeros(len(data), int) if classes is None else classes


def _cells(data: PairedData, fit: Adjusted | None) -> Array:
    """Sets of rows with the same labels in the condition, and about the same measurements."""
    if not data.given or not data.given.width:
        return _classes(data)
    points = scaled(data.given.measurements.argsort(axis=0).argsort(axis=0))
    if fit:
        predictions = np.hstack([fit.means, np.log(fit.spreads)])
        points = np.hstack([points, PREDICTION_WEIGHT * scaled(predictions)])
    return arrangements.neighbourhoods(points, _classes(data))


def _targets(side: Variable) -> Array:
    """The first columns, or for labels the indicators of the commonest classes."""
    if not side.is_labels:
        return side.columns[:, :MOST_REGRESSED_COLUMNS]
    codes = class_codes(side.values)
    common = np.argsort(-np.bincount(codes))[: np.clip(codes.max(), 1, MOST_REGRESSED_COLUMNS)]
    return np.asarray(1.0 * (codes[:, None] == common))


def regression_on_condition(
    data: PairedData, side: Variable, rng: np.random.Generator, is_quick: bool = False
) -> Adjusted | None:
    """None without a condition, or with too few rows."""
    if not data.given or len(data) < FEWEST_ROWS:
        return None
    groups = shared_groups(data.groups)
    groups = groups if groups is not None and groups.max() >= FOLDS else None
    pair = PairedData.of(data.given.with_indicators, _targets(side), groups)
    return adjusted(Problem.of(pair, rng), is_quick)
