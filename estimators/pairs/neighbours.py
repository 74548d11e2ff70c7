"""Nearest neighbours for two columns, with as fine a scale as the dependence needs."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.intervals import standard_error
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.neighbours.ksg import ROBUST_SHARE, points_of
from mibench.estimators.neighbours.spaces import jittered
from mibench.estimators.ordering import in_standard_order
from mibench.estimators.pairs.counts import table_nats

NEIGHBOURS = 4
CLEAR_RISE = 5.0
"""N times the square of a rise from 16 neighbours to 4, at which half of the correction applies."""

LEAST_FINE_WEIGHT = 1 / 6
EXTRAPOLATION = 1 / 9
TIE_BROKEN_ROWS, MOST_TIE_BREAKS = 1000, 5
MOST_SPARSE_BIAS = 0.4
CLEAR_LEAD = 3
"""In standard errors. Classes of a few rows each give a noisy value, and several are tried."""


class Neighbours:
    """KSG on the columns as they are, or Ross's estimator against labels.

    Attributes:
        first_nats: The value with four neighbours.
        noise: Its standard deviation under independence, where the variance is 1/(kN).
    """

    def __init__(self, data: PairedData, rng: np.random.Generator) -> None:
        self._data, self._rng, self._is_tied = data, rng, any(s.is_tied for s in data.sides)
        self._points, self._found = [self._tie_break()], dict[int, float]()
        self._terms = self._points[0].terms(min(NEIGHBOURS, len(data) - 1), ROBUST_SHARE)
        self.first_nats = self._terms.nats
        labels = next((side for side in data.sides if side.is_labels), None)
        others = len(data) - 1 if labels is None else labels.counts[labels.codes] - 1
        ks = np.clip(ROBUST_SHARE * others, 1, NEIGHBOURS).astype(int)
        self.noise = math.sqrt(np.mean(1 / ks) / len(self._terms.rows))

    def _tie_break(self) -> Points:
        return points_of(self._data, lambda values: jittered(values, self._rng))

    def _with(self, k: int) -> float:
        """The value with k neighbours. Few rows with ties get the mean of several tie-breaks."""
        n = len(self._data)
        count = np.clip(TIE_BROKEN_ROWS // n, 1, MOST_TIE_BREAKS) if self._is_tied else 1
        self._points += [self._tie_break() for _ in range(count - len(self._points))]
        if k not in self._found:
            known = [self.first_nats] if k == NEIGHBOURS else []
            others = (p.terms(min(k, n - 1), ROBUST_SHARE).nats for p in self._points[len(known) :])
            self._found[k] = float(np.mean([*known, *others]))
        return self._found[k]

    @property
    def rise(self) -> float:
        """What a quarter of the rows would miss, as four times the neighbours do."""
        return max(0.0, self._with(NEIGHBOURS) - self._with(4 * NEIGHBOURS))

    @property
    def clarity(self) -> float:
        """From 0 to 1: how clearly the value rises as the neighbours get fewer."""
        return 1 - 1 / (1 + len(self._data) * self.rise**2 / CLEAR_RISE)

    @property
    def nats(self) -> float:
        """Where the value clearly rises, it is that of two neighbours, and some more.

        Among ties, which are broken at random, the closest neighbours otherwise add only noise.
        """
        clarity, least = self.clarity, 0.0 if self._is_tied else LEAST_FINE_WEIGHT
        weight = least + (1 - least) * clarity
        nats = (1 - weight) * self._with(NEIGHBOURS) + weight * self._with(NEIGHBOURS // 2)
        has_labels = self._data.measured_width < 2  # Small classes rise for want of neighbours.
        return nats if has_labels else nats + EXTRAPOLATION * clarity * self.rise

    @property
    def error(self) -> float:
        groups = self._data.groups
        return _error(self._terms.values, None if groups is None else groups[self._terms.rows])


class LabelCells:
    """The same for two sets of labels, where a row's neighbours are those in its cell.

    Attributes:
        rise: What sparse cells, and classes that were not met, may hide.
    """

    def __init__(self, data: PairedData) -> None:
        x, y, n = data.x, data.y, len(data)
        _, cells, sizes = np.unique(x.codes * n + y.codes, return_inverse=True, return_counts=True)
        self.nats = self.first_nats = table_nats(x.codes, y.codes, cells)
        expected = x.counts[x.codes] * y.counts[y.codes] / n
        freedom = min((len(x.counts) - 1) * (len(y.counts) - 1), 2 * n)
        self.noise = math.sqrt(freedom / 2) / n
        self.error = _error(np.log(sizes[cells] / expected), data.groups)
        unseen = np.mean((x.counts[x.codes] == 1) | (y.counts[y.codes] == 1))
        self.rise = min(2 * len(sizes) / n, MOST_SPARSE_BIAS) + 3 * float(unseen) * self.nats


def local_estimate(
    data: PairedData, detail: tuple[float, float], rng: np.random.Generator
) -> Neighbours | LabelCells:
    """Numbers that repeat may be codes. They are read as labels if that clearly shows more.

    Args:
        detail: How fine the dependence is along either column. The finer one is stretched, so that
            a row's neighbours lie close in it.
    """
    if data.x.is_labels and data.y.is_labels:
        return LabelCells(data)
    stretch = math.sqrt(detail[0] / detail[1])
    data = replace(data, x=_as_scores(data.x, stretch), y=_as_scores(data.y, 1 / stretch))
    data = in_standard_order(data)
    ordered = Neighbours(data, rng)
    best: Neighbours | LabelCells = ordered
    x, y = (_as_codes(side) for side in data.sides)
    if (x or y) and ordered.first_nats > 2 * ordered.noise:
        views = [(x, data.y), (data.x, y)]
        if ordered.clarity > 1 / 2:  # A sparse table is slow.
            views.append((x, y))
        for view in (replace(data, x=a, y=b) for a, b in views if a and b):
            other = (
                LabelCells(view) if view.x.is_labels and view.y.is_labels else Neighbours(view, rng)
            )
            if other.nats > max(best.nats, ordered.nats + CLEAR_LEAD * other.error):
                best = other
    return best


def _as_scores(side: Variable, stretch: float) -> Variable:
    if side.is_labels:
        return side
    shares = (side.counts.cumsum() - (side.counts - 1) / 2) / (len(side) + 1)
    return replace(side, values=stretch * ndtri(shares)[side.codes, None])


def _as_codes(side: Variable) -> Variable | None:
    return None if side.is_labels or len(side.counts) > len(side) / 2 else side.as_labels()


def _error(terms: Array, groups: Array | None) -> float:
    return standard_error(terms, groups if groups is not None and np.ptp(groups) else None)
