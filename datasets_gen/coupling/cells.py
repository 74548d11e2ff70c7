"""Cutting a pool into cells of equal size, and the table of probabilities that joins them."""

import functools
import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, xlogy

from mibench.core.types import Array

MOST_BINS = 48
FEWEST_IN_A_CELL = 20
"""With fewer, the cells' edges would be so irregular that only this very pool could show them."""

_STEPS_IN_A_BIN = 64


def bin_count(examples: int, attributes: int) -> int:
    """Into how many bins each attribute is cut.

    >>> bin_count(60_000, 2), bin_count(60_000, 3), bin_count(500, 2)
    (48, 14, 5)
    """
    return min(MOST_BINS, math.floor((examples / FEWEST_IN_A_CELL) ** (1 / attributes) + 1e-9))


def cut(attributes: Array, bins: int) -> list[Array]:
    """The rows of each cell. Each attribute cuts the cells of those before it at its quantiles."""
    cells = [np.arange(len(attributes))]
    for values in attributes.T:
        in_order = (rows[np.argsort(values[rows], kind="stable")] for rows in cells)
        cells = [np.sort(part) for rows in in_order for part in np.array_split(rows, bins)]
    return cells


@functools.cache
def copula_table(nats: float, bins: int) -> Array:
    """P(i, j) for the quantile bins of two correlated normal numbers, with the given MI.

    The MI must be below log(bins).
    """

    def excess(noise: float) -> float:
        table = _table(noise, bins)
        return float(xlogy(table, table * bins**2).sum()) - nats

    if excess(1.0) >= 0:
        return _table(1.0, bins)
    return _table(brentq(excess, 1e-9, 1.0, xtol=1e-15), bins)


def _table(noise: float, bins: int) -> Array:
    """For Y = √(1 − noise²) X + noise · Z. The midpoint rule integrates over each bin of X."""
    steps = bins * _STEPS_IN_A_BIN
    means = math.sqrt(1 - noise**2) * ndtri((np.arange(steps) + 0.5) / steps)
    below = ndtr((ndtri(np.linspace(0, 1, bins + 1)) - means[:, None]) / noise)
    table = np.diff(below).reshape(bins, -1, bins).sum(axis=1) / steps
    # The rule's error would leave the margins slightly uneven, so the diagonal takes it up.
    table = (table + table.T) / 2
    return np.asarray(table + np.diag(1 / bins - table.sum(axis=1)))
