"""95% intervals for an estimator's own mean. They show its scatter, and not its bias."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.estimators.splits import split

Interval = tuple[float, float]

MOST_PARTS = 10
FEWEST_GROUPS = 3
"""In each part: one group alone shows none of the dependence that lies between groups."""


def standard_error(values: Array, groups: Array | None = None) -> float:
    """Of their mean. Values of one group may depend on each other."""
    error = float(values.std()) / math.sqrt(len(values))
    if groups is None:
        return error
    totals = np.bincount(groups, values - values.mean())
    return max(error, float(totals.std(ddof=1)) * math.sqrt(len(totals)) / len(values))


def from_replicates(centre: float, replicates: Array) -> Interval | None:
    """A t interval for a value that scatters as the mean of independent `replicates` does."""
    if (count := len(replicates)) < 2 or not np.isfinite(replicates).all():
        return None
    margin = float(stdtrit(count - 1, 0.975) * replicates.std(ddof=1) / math.sqrt(count))
    return centre - margin, centre + margin


def from_parts(
    centre: float,
    estimate: Callable[[Array], float],
    n: int,
    rng: np.random.Generator,
    groups: Array | None,
    fewest_rows: int = 20,
) -> Interval | None:
    """Apply `estimate` to disjoint parts of the rows, and take variance to fall as 1/N.

    Resampling with replacement will not do: to an estimator that looks at neighbours, a
    repeated row is strong dependence.
    """
    count = min(
        MOST_PARTS, n // fewest_rows, n if groups is None else len(set(groups)) // FEWEST_GROUPS
    )
    if count < 2:
        return None
    try:
        replicates = [estimate(rows) for rows in split(n, [1] * count, rng, groups)]
    except UnsupportedError:  # The parts are too small for this estimator.
        return None
    if np.allclose(replicates, replicates[0], rtol=0, atol=1e-12):  # The parts show it nothing.
        return None
    return from_replicates(centre, np.array(replicates))


def by_jackknife(
    centre: float,
    estimate: Callable[[Array], float],
    rng: np.random.Generator,
    groups: Array,
) -> Interval | None:
    """Apply `estimate` without each group in turn, or without each of ten sets of groups.

    With few groups, `from_parts` has only two or three parts, each unlike the whole sample.
    """
    rows = np.arange(len(groups))
    if (count := min(MOST_PARTS, len(np.unique(groups)))) < FEWEST_GROUPS:
        return None
    try:
        parts = split(len(groups), [1] * count, rng, groups)
        replicates = np.array([estimate(np.delete(rows, part)) for part in parts])
    except UnsupportedError:
        return None
    return from_replicates(centre, (count - 1) * replicates)


def of_mean(values: Array, groups: Array | None) -> Interval | None:
    """For the mean of values that are independent, or independent between groups."""
    mean = float(values.mean())
    if groups is None:
        return from_replicates(mean, values)
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], values - mean)
    return from_replicates(mean, totals * len(totals) / len(values))
