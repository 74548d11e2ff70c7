"""Conditional MI for `auto`, as one or two questions without a condition.

Let X′ and Y′ be X and Y, adjusted for the condition Z. Then

    I(X; Y | Z) = I(X′; Y′, Z) − I(X′; Z).

A good adjustment makes the last term 0, so that nothing has to be subtracted.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.dependence import Dependence
from mibench.core.results import Covered, Estimate
from mibench.core.stages import report_stage
from mibench.core.units import to_bits
from mibench.core.variables import Condition, PairedData, Variable
from mibench.estimators.regression.adjustment import adjusted
from mibench.estimators.regression.problem import Problem

MOST_ADJUSTED_COLUMNS = 128

Unconditional = Callable[[PairedData], Estimate]


def conditional_estimate(
    estimate: Unconditional, data: PairedData, rng: np.random.Generator
) -> Estimate:
    """`estimate` is `auto` without a condition."""
    assert data.given
    given, groups = _as_variable(data.given), Dependence(data.groups)
    report_stage("adjusting for the condition")
    sides = [_adjusted(side, given, data, rng) for side in data.sides]
    if constant := [side.name for side in sides if side.is_constant]:
        return Estimate(0.0, method="regression on the condition").with_warnings(
            f"the condition determines {constant[0]}, which therefore adds no information"
        )
    trials = []
    for side in sorted(sides, key=lambda side: (side.is_labels, side.width)):
        trials.append((estimate(PairedData(side, given, groups)), side))
        if trials[-1][0].nats == 0:
            break
    leftover, side = min(trials, key=lambda trial: trial[0].nats or 0.0)
    other = next(each for each in sides if each is not side)
    total = estimate(PairedData(side, _joined(other, given), groups))
    return _difference(total, leftover)


def _as_variable(given: Condition) -> Variable:
    if not given.width and given.classes is not None:
        return Variable.of(given.classes[:, None], "given")
    return Variable.of(given.with_indicators, "given").as_measurements()


def _adjusted(
    side: Variable, given: Variable, data: PairedData, rng: np.random.Generator
) -> Variable:
    """Labels and tied values stay as they are, since residuals would show their condition."""
    if side.is_labels or side.is_image or side.width > MOST_ADJUSTED_COLUMNS:
        return side
    problem = Problem.of(PairedData(given.as_measurements(), side, data.dependence), rng)
    fit = adjusted(problem)
    is_determined = (fit.residuals * fit.spreads).std(axis=0) < 1e-6
    is_coarse = np.array([len(np.unique(column)) ** 2 < len(side) for column in side.columns.T])
    values = np.where(is_coarse, side.columns, fit.residuals) * ~is_determined
    changed = replace(side, values=values)
    return changed if changed.is_constant else changed.as_measurements()


def _joined(side: Variable, given: Variable) -> Variable:
    if side.is_labels and given.is_labels:
        return Variable.of(
            class_codes(np.hstack([side.columns, given.columns]))[:, None], side.name
        )
    a, b = side.as_measurements(), given.as_measurements()
    names = (*a.names, *(f"given {name}" for name in b.names))
    return Variable(np.hstack([a.columns, b.columns]), a.kinds + b.kinds, names, side.name)


def _difference(total: Estimate, leftover: Estimate) -> Estimate:
    """I(X′; Y′, Z) − I(X′; Z). Its interval allows for any leftover that could have been missed."""
    if (
        total.nats is None
        or leftover.nats is None
        or not (total.interval_nats and leftover.interval_nats)
    ):
        nats = max(0.0, (total.nats or 0.0) - (leftover.nats or 0.0))
        return replace(total, nats=nats, interval_nats=None, interval_covers="own_mean")
    nats = max(0.0, total.nats - leftover.nats)
    low = float(np.clip(total.interval_nats[0] - leftover.interval_nats[1], 0, nats))
    high = max(nats, total.interval_nats[1] - leftover.interval_nats[0])
    covers: Covered | None = total.interval_covers
    method, warnings = f"{total.method}, after adjusting for the condition", total.warnings
    if leftover.nats:
        method += f", less {to_bits(leftover.nats):.2g} bits that the condition still explains"
        if leftover.interval_covers != "truth":
            covers = "own_mean"
            warnings += (
                "the models could not capture all that the condition explains, so the value may "
                "be too high or too low; try a permutation test, or fewer columns in the condition",
            )
    if total.nats and not low:
        warnings += ("the interval includes 0, so the condition may explain all of the dependence",)
    return Estimate(nats, (low, high), warnings=warnings, method=method, interval_covers=covers)
