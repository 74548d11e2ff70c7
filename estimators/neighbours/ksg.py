"""The estimator `ksg`, and the statistic that its test adds."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from mibench.core.columns import columns, repeating_codes
from mibench.core.dependence import INDEPENDENT_ROWS
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.settings import STORED_IF_SET, Count
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.classical.discrete import Discrete
from mibench.estimators.neighbours import search
from mibench.estimators.neighbours.conditions import with_needed_conditions
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.neighbours.groups import ksg_between_groups, without_copies
from mibench.estimators.neighbours.spaces import Exclusion, Space, jittered
from mibench.estimators.ranks import normal_scores, random_ranks
from mibench.estimators.regression.linear import with_residuals
from mibench.estimators.scaling import scaled

FEW_COLUMNS = 8
MOST_WORK = 3e11
"""With more than `FEW_COLUMNS` columns a tree prunes little, and time goes as rows² × columns."""

LEFT_OUT_SHARE = 0.02
ROBUST_SHARE = 0.34
"""Of a small class, at most this share are a row's neighbours. All of it would show nothing."""

SMOOTH_SHARE = 0.2
MOST_SMOOTH_NEIGHBOURS = 200


@dataclass(frozen=True)
class Ksg(Estimator):
    """Kraskov, Stögbauer and Grassberger's first estimator (2004), on standardised columns.

    Against labels it is Ross's (2014), and for two sets of labels the plug-in. The value is
    raw, so it can be negative. https://arxiv.org/abs/cond-mat/0305641

    With a condition it is Frenzel and Pompe's (2007). If the rows come in groups, a row's
    neighbours are sought in the other groups alone.

    Settings:
        k: The number of neighbours. More give less variance and more bias.
        robust: Go beyond the published method. Columns become the normal scores of their ranks,
            so that outliers and heavy tails do not matter. A condition's linear effect is removed,
            and its columns that then explain nothing are left out. A table of counts is corrected
            for chance.
    """

    takes_condition = True
    runs_in_threads = True
    is_symmetric = True

    k: Count = 3
    robust: bool = field(default=False, metadata=STORED_IF_SET)

    @property
    def outlier_sensitive(self) -> bool:
        return not self.robust

    def detectors(self, data: PairedData) -> tuple[Estimator, ...]:
        return (_OnScores(self.k) if self.robust else self), SmoothKsg()

    def expect_many_estimates(self) -> None:
        search.expect_many_searches()

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if self.robust and data.given:
            data = with_needed_conditions(with_residuals(without_copies(data), rng), rng)
        return self._estimate(data, rng, interval)

    def _estimate(self, data: PairedData, rng: np.random.Generator, interval: bool) -> Estimate:
        if _is_table(data):
            table = Discrete().beyond_chance if self.robust else Discrete().estimate
            return table(data, rng, interval=interval)
        data = without_copies(data)
        _check_size(len(data), data.measured_width + (data.given.width if data.given else 0))
        points = _on_scores(data, rng) if self.robust else _standardized(data, rng)
        if (groups := points.exclusion.keys) is not None and not points.exclusion.window:
            return Estimate(*ksg_between_groups(points, self.k, groups, rng, interval))
        share = ROBUST_SHARE if self.robust else 1
        terms, ends = points.terms(self.k, share), None

        def on_part(rows: Array) -> float:
            return points.take(rows).terms(self.k, share).nats

        if interval:
            ends = intervals.from_parts(terms.nats, on_part, len(data), rng, data.groups)
        estimate = Estimate(terms.nats, ends)
        if terms.nats > max(terms.ceiling / 2, terms.ceiling - 2):
            estimate = estimate.with_warnings(
                f"the estimate is saturated: {len(data)} rows can show at most "
                f"{to_bits(terms.ceiling):.1f} bits, and the true value may be far higher or "
                "infinite"
            )
        if (left_out := len(data) - len(terms.rows)) > LEFT_OUT_SHARE * len(data):
            estimate = estimate.with_warnings(
                f"{left_out:,} rows were left out, since no other row has their labels"
            )
        return estimate


@dataclass(frozen=True)
class _OnScores(Ksg):
    """The robust estimate without its work on the condition, which is too slow for a test."""

    robust: bool = True

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        return self._estimate(data, rng, interval)


@dataclass(frozen=True)
class SmoothKsg(Estimator):
    """KSG on ranks with many neighbours: a poor estimate, but a powerful test statistic.

    Runge (2018), https://arxiv.org/abs/1709.01447
    """

    takes_condition = True
    runs_in_threads = True

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if _is_table(data):
            return Estimate(Discrete().counted_nats(data))

        def coordinates(values: Array) -> Array:
            return random_ranks(columns(values), rng) + rng.random(columns(values).shape)

        # Every row may be a neighbour. The test's null distribution allows for groups and series.
        points = points_of(replace(data, dependence=INDEPENDENT_ROWS), coordinates)
        return Estimate(points.terms(min(MOST_SMOOTH_NEIGHBOURS, len(data) - 1), SMOOTH_SHARE).nats)


def _is_table(data: PairedData) -> bool:
    return data.x.is_labels and data.y.is_labels and not (data.given and data.given.width)


def points_of(data: PairedData, coordinates: Callable[[Array], Array]) -> Points:
    """`coordinates` maps measurements to an (N, columns) array of points without ties."""
    n, given = len(data), data.given
    x, y = (
        Space(n, (), repeating_codes(side.values, side.name))
        if side.is_labels
        else Space.of(coordinates(side.values))
        for side in sorted(data.sides, key=lambda side: side.is_labels)
    )
    z = Space(n, (), given.classes if given else None)
    if given and given.width:
        z += Space.of(coordinates(given.measurements))
    return Points(x, y, z, Exclusion.of(data.dependence))


def _on_scores(data: PairedData, rng: np.random.Generator) -> Points:
    """Within each class of the condition, so that the classes' own levels do not matter."""
    classes = data.given.classes if data.given else None
    return points_of(data, lambda values: jittered(normal_scores(columns(values), classes), rng))


def _standardized(data: PairedData, rng: np.random.Generator) -> Points:
    def coordinates(values: Array) -> Array:
        if not data.is_standardized:
            return _untied(scaled(values), rng)
        # Lags of one series share distances exactly. Noise would break those ties at random.
        return values if np.diff(np.sort(values, axis=0), axis=0).all() else _untied(values, rng)

    if not (data.x.is_labels or data.y.is_labels or data.given):
        # In an order of their own, so that swapping x and y changes no tie-break.
        x, y = sorted(data.sides, key=lambda side: _content(scaled(side.values)))
        data = replace(data, x=x, y=y)
    return points_of(data, coordinates)


def _untied(points: Array, rng: np.random.Generator) -> Array:
    return jittered(_atoms_apart(points[:, 0])[:, None] if points.shape[1] == 1 else points, rng)


def _atoms_apart(line: Array) -> Array:
    """Move values that pile up amid continuous ones, such as exact zeros, out of their way.

    The map is injective, so it keeps the MI. Left in place, a pile would swamp the counts of
    the points around it.
    """
    if np.diff(np.sort(line)).all():
        return line
    values, places, counts = np.unique(line, return_inverse=True, return_counts=True)
    is_atom = counts > max(10, len(line) / 50)
    if np.count_nonzero(counts == 1) <= counts[~is_atom].sum() / 2:  # Rounded, and so all piles.
        return line
    values[is_atom] = values[-1] + 10 * np.arange(1, is_atom.sum() + 1)
    return np.asarray(values[places])


def _content(points: Array) -> bytes:
    return hashlib.sha256(points.astype(np.float32).tobytes()).digest()


def _check_size(rows: int, width: int) -> None:
    if width > FEW_COLUMNS and rows**2 * width > MOST_WORK:
        raise UnsupportedError(
            f"ksg on {width} columns takes up to {int((MOST_WORK / width) ** 0.5):,} rows, not "
            f"{rows:,}; use fewer rows or columns, or try infonce:critic=separable"
        )
