"""Removing a condition's linear effect, whatever the outliers and tails.

Nearest neighbours would blur a dependence that is narrow beside that effect.
"""

from dataclasses import replace

import numpy as np

from mibench.core.types import Array
from mibench.core.variables import Condition, PairedData, Variable
from mibench.estimators.neighbours.conditions import STANDARD_ERRORS, line_of, smooth_information
from mibench.estimators.ranks import normal_scores, random_ranks

MOST_ADJUSTED_COLUMNS = 16
EXTREME_SCORE = 2.3
"""The outer 1% at each end of a column stay out of a regression on the raw values."""


def with_residuals(data: PairedData, rng: np.random.Generator) -> PairedData:
    """Subtract from each measured column what the condition's measurements predict linearly.

    For each value of the condition this is an invertible map of the column.
    """
    if not (given := data.given) or not 0 < 5 * given.width < len(data):
        return data
    scores = normal_scores(given.measurements)

    def adjusted(side: Variable) -> Variable:
        if side.is_labels or side.width > MOST_ADJUSTED_COLUMNS:
            return side
        parts = [linear_residuals(column, given, scores, rng) for column in side.columns.T]
        return replace(side, values=np.column_stack(parts))

    return replace(data, x=adjusted(data.x), y=adjusted(data.y), is_standardized=False)


def linear_residuals(
    column: Array,
    given: Condition,
    scores: Array,
    rng: np.random.Generator,
    margin: float = STANDARD_ERRORS,
) -> Array:
    """Of a regression between normal scores, unless one between the raw values is clearly better.

    Raw values win where the relation is linear and tight, as for a random walk and its last step.
    Ties are spread out first, since the residuals of equal values would reveal the condition.

    Args:
        scores: The condition's measurements as normal scores.
        margin: By how many standard errors the raw values must be better.
    """
    n, width = scores.shape
    target = normal_scores(random_ranks(column[:, None], rng))[:, 0]
    fitted, explained = _regression(target, scores, given.classes, np.arange(n))
    if n * explained < width + STANDARD_ERRORS * np.sqrt(2 * width):  # A χ² test.
        return column
    leftover, error = smooth_information(
        *(line_of(each, rng) for each in (target - fitted, fitted))
    )
    usual = np.flatnonzero(np.abs(np.c_[target, scores]).max(axis=1) < EXTREME_SCORE)
    if leftover < margin * error or len(usual) < 5 * width:
        return _left(target, fitted, rng)
    raw = column + _resolution(column) * rng.random(n)
    raw_fitted, _ = _regression(raw, given.measurements, given.classes, usual)
    raw_leftover, _ = smooth_information(
        *(line_of(each, rng) for each in (raw - raw_fitted, raw_fitted))
    )
    is_better = raw_leftover < leftover - margin * error
    return _left(raw, raw_fitted, rng) if is_better else _left(target, fitted, rng)


def _left(target: Array, fitted: Array, rng: np.random.Generator) -> Array:
    """The residuals, or fresh noise if they are only the rounding errors of an exact fit."""
    rest = target - fitted
    spread, size = (np.median(np.abs(each - np.median(each))) for each in (rest, target))
    return np.asarray(rest if spread > 1e-12 * size else rng.random(len(rest)))


def _resolution(column: Array) -> float:
    """The step of the grid that the values lie on, which is nearly 0 if they are continuous."""
    gaps = np.sort(np.diff(np.unique(column)))
    steps = np.diff(gaps, prepend=0)
    return float(steps[steps > 1e-6 * gaps[0]].min())


def _regression(
    target: Array, inputs: Array, classes: Array | None, rows: Array
) -> tuple[Array, float]:
    """The slopes' part of each prediction, and R², from `rows`, with a level for each class."""
    table = np.c_[inputs, target]
    units = np.where((spans := np.ptp(table[rows], axis=0)) > 0, spans, 1)
    table = (table - table[rows[0]]) / units
    codes = np.zeros(len(rows), int) if classes is None else classes[rows]
    sizes = np.bincount(codes)[codes]
    centred = np.column_stack([c - np.bincount(codes, c)[codes] / sizes for c in table[rows].T])
    slopes = np.linalg.lstsq(centred[:, :-1], centred[:, -1])[0]
    explained = np.sum((centred[:, :-1] @ slopes) ** 2) / (np.sum(centred[:, -1] ** 2) + 1e-300)
    return table[:, :-1] @ slopes * units[-1], float(explained)
