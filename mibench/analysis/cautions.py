"""Warnings about a user's data that hold for any estimator."""

from collections.abc import Iterator

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.results import Estimate
from mibench.core.units import to_bits
from mibench.core.variables import PairedData, Variable
from mibench.estimators.label_entropy import UNLIMITED, label_entropy
from mibench.estimators.scaling import scaled

RANKED_ROWS = 500
FEWEST_RANKED_ROWS = 12
FEWEST_ROWS_WITH_A_TAIL = 50
MOST_COLUMNS_WITH_A_TAIL = 100
"""Among more, one column's scale matters little, and some are always sparse."""

MISFIT_BITS = -0.25
EXCESS_BITS = 0.03
"""An estimate may pass the upper limit of the labels' entropy by this much, as noise."""


def cautions(data: PairedData, estimate: Estimate, outlier_sensitive: bool) -> Iterator[str]:
    in_x, in_y = _rankings(data.x), _rankings(data.y)
    if shared := [f"{in_x[order]} and {in_y[order]}" for order in in_x if order in in_y]:
        yield (
            "a column of y is an increasing or decreasing function of a column of x, so the true "
            f"MI may be infinite and any estimate saturated (columns {shared[0]})"
        )
    sides = data.sides if outlier_sensitive else ()
    if heavy := {side.name: names[0] for side in sides if (names := _heavy_tailed_columns(side))}:
        yield (
            f"a few extreme rows set the scale of a column of {' and of '.join(heavy)}, which can "
            "hide dependence; check for outliers, or take ranks or logarithms "
            f"(column{'s' * (len(heavy) > 1)} {' and '.join(heavy.values())})"
        )
    labelled = (class_codes(side.values) for side in data.sides if side.is_labels)
    entropy, most = map(to_bits, min(map(label_entropy, labelled), default=UNLIMITED))
    if estimate.bits is not None and estimate.bits > most + EXCESS_BITS:
        yield (
            f"MI cannot exceed the labels' entropy of {entropy:.3f} bits, so this value is too high"
        )
    if estimate.bits is not None and estimate.bits < MISFIT_BITS:
        yield "MI is never negative: this estimator does not fit the data, so try another"
    elif estimate.bits is not None and estimate.bits < 0:
        yield "MI is never negative: this raw value means that no dependence was found"


def _rankings(variable: Variable) -> dict[bytes, str]:
    """The name of each continuous column, by the order (or reverse order) of some of its rows."""
    if variable.is_labels or len(variable) < FEWEST_RANKED_ROWS:
        return {}
    rows = variable.columns[:: 1 + len(variable) // RANKED_ROWS]
    rankings = {}
    for name, column in zip(variable.names, rows.T, strict=True):
        values, ranks = np.unique(column, return_inverse=True)
        if len(values) > len(rows) / 2:
            rankings[min(ranks.tobytes(), (len(values) - 1 - ranks).tobytes())] = name
    return rankings


def _heavy_tailed_columns(variable: Variable) -> list[str]:
    """Those with more than two values, in which 1% of the rows hold 40% of the variance."""
    rows = len(variable)
    if (
        variable.is_labels
        or rows < FEWEST_ROWS_WITH_A_TAIL
        or variable.width > MOST_COLUMNS_WITH_A_TAIL
    ):
        return []
    standard, few = scaled(variable.columns), max(1, rows // 100)
    shares = np.partition(standard**2, -few, axis=0)[-few:].sum(axis=0) / rows
    heavy = np.flatnonzero(shares > 0.4)
    return [variable.names[i] for i in heavy if len(np.unique(standard[:, i])) > 2]
