"""Warnings about a user's data that hold for any estimator."""

from collections.abc import Iterator

import numpy as np

from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.estimators.scaling import scaled
from mibench.estimators.variables import columns, is_labels

RANKED_ROWS = 500
FEWEST_RANKED_ROWS = 12
FEWEST_ROWS_WITH_A_TAIL = 50
MOST_COLUMNS_WITH_A_TAIL = 100
"""Among more, one column's scale matters little, and some are always sparse."""

MISFIT_BITS = -0.25


def cautions(x: Array, y: Array, estimate: Estimate, minds_outliers: bool) -> Iterator[str]:
    if _rankings(x) & _rankings(y):
        yield (
            "a column of y is an increasing or decreasing function of a column of x, so the true "
            "MI is infinite and any estimate is saturated"
        )
    sides = (("x", x), ("y", y)) if minds_outliers else ()
    if heavy := [name for name, side in sides if _has_a_heavy_tail(side)]:
        yield (
            f"a few extreme rows set the scale of a column of {' and of '.join(heavy)}, which can "
            "hide dependence; check for outliers, or take ranks or logarithms"
        )
    if estimate.bits is not None and estimate.bits < MISFIT_BITS:
        yield "MI is never negative: this estimator does not fit the data, so try another"
    elif estimate.bits is not None and estimate.bits < 0:
        yield "MI is never negative: this raw value means that no dependence was found"


def _rankings(variable: Array) -> set[bytes]:
    """The order of some rows by each continuous column, whichever way that runs."""
    if is_labels(variable) or len(variable) < FEWEST_RANKED_ROWS:
        return set()
    rows = columns(variable[:: 1 + len(variable) // RANKED_ROWS])
    rankings = set()
    for column in rows.T:
        values, ranks = np.unique(column, return_inverse=True)
        if len(values) > len(rows) / 2:
            rankings.add(min(ranks.tobytes(), (len(values) - 1 - ranks).tobytes()))
    return rankings


def _has_a_heavy_tail(variable: Array) -> bool:
    """Whether 1% of the rows hold 40% of the variance of a column that is no mere indicator."""
    rows, width = columns(variable).shape
    if is_labels(variable) or rows < FEWEST_ROWS_WITH_A_TAIL or width > MOST_COLUMNS_WITH_A_TAIL:
        return False
    standard, few = scaled(columns(variable)), max(1, rows // 100)
    shares = np.partition(standard**2, -few, axis=0)[-few:].sum(axis=0) / rows
    return any(len(np.unique(column)) > 2 for column in standard.T[shares > 0.4])
