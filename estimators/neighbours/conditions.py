"""Making a condition easier for nearest neighbours, in two steps that keep the conditional MI.

Neighbours blur a dependence that is narrow beside the condition's own effect, and each column of
the condition pushes them further apart.
"""

from dataclasses import replace

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.core.variables import Condition, PairedData, Variable
from mibench.estimators.intervals import standard_error
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.neighbours.spaces import Exclusion, Space, jittered
from mibench.estimators.ranks import normal_scores, random_ranks

CHECK_NEIGHBOURS = 20
MOST_CHECKED_ROWS = 2000
STANDARD_ERRORS = 2.5
"""An effect counts if it is this many standard errors above 0."""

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
    leftover, error = _information(*(_line(each, rng) for each in (target - fitted, fitted)))
    usual = np.flatnonzero(np.abs(np.c_[target, scores]).max(axis=1) < EXTREME_SCORE)
    if leftover < margin * error or len(usual) < 5 * width:
        return np.asarray(target - fitted)
    raw = column + _resolution(column) * rng.random(n)
    raw_fitted, _ = _regression(raw, given.measurements, given.classes, usual)
    raw_leftover, _ = _information(*(_line(each, rng) for each in (raw - raw_fitted, raw_fitted)))
    is_better = raw_leftover < leftover - margin * error
    return np.asarray(raw - raw_fitted if is_better else target - fitted)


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


def with_needed_conditions(data: PairedData, rng: np.random.Generator) -> PairedData:
    """Leave out the columns of the condition that tell nothing about (X, Y) beyond the others.

    Leaving out columns R changes I(X; Y | Z) by at most I(X, Y; R | the rest of Z).
    """
    if not (given := data.given) or (count := given.width + given.labels.shape[1]) < 2:
        return data
    n, both = len(data), np.hstack([side.columns for side in data.sides])
    pair = Space.of(jittered(normal_scores(both), rng))
    parts = [_line(column, rng) for column in given.measurements.T]
    parts += [Space(n, (), codes) for codes in given.labels.T]

    def evidence(added: list[int], kept: list[int]) -> float:
        new, known = (sum((parts[index] for index in each), Space(n)) for each in (added, kept))
        try:
            nats, error = _information(pair, new, known)
        except UnsupportedError:  # The classes are too small to show that they do not matter.
            return np.inf
        return nats / error

    alone, kept = [evidence([index], []) for index in range(count)], list[int]()
    for index in sorted(range(count), key=lambda index: -alone[index]):
        if alone[index] > STANDARD_ERRORS and (
            not kept or evidence([index], kept) > STANDARD_ERRORS
        ):
            kept.append(index)
    rest = [index for index in range(count) if index not in kept]
    if not rest or evidence(rest, kept) > STANDARD_ERRORS:
        return data
    is_kept = np.isin(np.arange(count), kept)
    measured, labelled = np.split(is_kept, [given.width])
    needed = Condition(given.measurements[:, measured], given.labels[:, labelled])
    return replace(data, given=needed if kept else None)


def _line(column: Array, rng: np.random.Generator) -> Space:
    return Space.of(jittered(normal_scores(column[:, None]), rng))


def _information(x: Space, y: Space, z: Space | None = None) -> tuple[float, float]:
    """A smooth estimate of I(X; Y | Z) from evenly spaced rows, and its standard error."""
    rows = np.arange(0, len(x), 1 + len(x) // MOST_CHECKED_ROWS)
    points = Points(x, y, Space(len(x)) if z is None else z, Exclusion()).take(rows)
    terms = points.terms(min(CHECK_NEIGHBOURS, len(rows) - 1), most_share=0.25)
    return terms.nats, standard_error(terms.values) + 1e-12
