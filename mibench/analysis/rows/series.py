"""Serial dependence in both variables, which estimators mistake for dependence between them."""

import math
from dataclasses import dataclass

import numpy as np

from mibench.analysis.rows.autocorrelation import Memory, longest_memory
from mibench.analysis.rows.ordering import FEWEST_RUN_ROWS, is_merely_ordered
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.splits import take

FEWEST_ROWS = 30
MOST_ROWS = 2**15
MOST_CELLS = 2**23
FEWEST_BLOCKS = 5
MOST_LEAK = 0.6
"""The share of the serial dependence that may join rows of different groups."""


@dataclass(frozen=True)
class SerialDependence:
    """Both variables depend on earlier rows.

    Attributes:
        columns: The names of a column of x and one of y that do.
        memory: The number of rows over which both do.
        block: A length of block that would keep most dependent rows together.
    """

    columns: tuple[str, str]
    memory: int
    block: int


def find_series(data: PairedData) -> SerialDependence | None:
    """Serial dependence that neither sorting explains nor the groups contain.

    Of a long sample it reads evenly spaced rows, for slow drift, and a stretch from the middle.
    """
    n = len(data)
    if n < FEWEST_ROWS:
        return None
    most = int(np.clip(MOST_CELLS // (data.x.width + data.y.width), 1000, MOST_ROWS))
    views = [slice(0, n, math.ceil(n / most))]
    if n > most:
        views.append(slice((n - most) // 2, (n + most) // 2, 1))
    found = [series for rows in views if (series := _series_in(data, rows))]
    return max(found, key=lambda series: series.memory, default=None)


def _series_in(data: PairedData, rows: slice) -> SerialDependence | None:
    x, y = data.x.columns[rows], data.y.columns[rows]
    if not (in_y := longest_memory(y)) or not (in_x := longest_memory(x)):
        return None
    if (groups := take(data.groups, np.arange(len(data))[rows])) is not None and (
        _leak(in_x, in_y, groups) <= MOST_LEAK or _is_due_to_turns(x, y, groups)
    ):
        return None
    if is_merely_ordered(x, y, (in_x.column, in_y.column)):
        return None
    memory = min(in_x.length, in_y.length) * rows.step
    names = data.x.names[in_x.column], data.y.names[in_y.column]
    return SerialDependence(
        names, memory, min(_rounded_up(max(10, 2 * memory)), len(data) // FEWEST_BLOCKS)
    )


def _leak(in_x: Memory, in_y: Memory, groups: Array) -> float:
    """The share of the autocorrelation that lies between groups, on the side where it is less."""
    weights = np.abs(in_x.correlations * in_y.correlations)[: min(in_x.length, in_y.length)]
    total = np.where(weights >= weights.max() / 25, weights, 0).cumsum()
    lags = 1 + total.searchsorted(total[-1] * (np.arange(20) + 0.5) / 20)
    shares = []
    for series in (in_x.series, in_y.series):
        products = [series[lag:] * series[:-lag] for lag in lags]
        between = [
            each @ (groups[h:] != groups[:-h]) for each, h in zip(products, lags, strict=True)
        ]
        shares.append(np.abs(between).sum() / (sum(abs(each.sum()) for each in products) + 1e-12))
    return float(min(shares))


def _is_due_to_turns(x: Array, y: Array, groups: Array) -> bool:
    """Whether large groups take turns, and that alone makes the rows look like a season."""
    codes = np.unique(groups, return_inverse=True)[1]
    if np.mean(np.diff(codes) != 0) < 0.5 or np.bincount(codes).mean() < FEWEST_RUN_ROWS:
        return False
    return not (longest_memory(x, codes) and longest_memory(y, codes))


def _rounded_up(number: int) -> int:
    """To a multiple of half its leading power of ten.

    >>> _rounded_up(12), _rounded_up(130)
    (15, 150)
    """
    unit = 10 ** (len(str(number)) - 1) // 2
    return int(math.ceil(number / unit) * unit)
