"""Nearest-neighbour estimators."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma

from mibench.core.columns import columns, repeating_codes
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.settings import Count
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.classical.discrete import Discrete
from mibench.estimators.classical.frenzel_pompe import JointSpace
from mibench.estimators.classical.ksg_groups import ksg_between_groups, without_copies
from mibench.estimators.classical.neighbours import (
    closer_than,
    marginal_counts,
    neighbour_distances,
)
from mibench.estimators.scaling import scaled
from mibench.estimators.splits import shared_groups

JITTER = 1e-10
"""Noise, in standard deviations, that breaks ties and is too small to hide anything else."""

FEW_COLUMNS = 8
MOST_WORK = 3e11
"""With more than `FEW_COLUMNS` columns a tree prunes little, and time goes as rows² × columns."""

LEFT_OUT_SHARE = 0.02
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
    """

    takes_condition = True
    runs_in_threads = True

    k: Count = 3

    @property
    def detectors(self) -> tuple[Estimator, ...]:
        return self, SmoothKsg()

    def estimate_quickly(self, data: PairedData, rng: np.random.Generator) -> Estimate:
        if _is_table(data):
            return Discrete().estimate_quickly(data, rng)
        if shared_groups(data.groups) is not None and not data.timeline:
            return self.estimate(data, rng, interval=False)
        return self._by_compiled_search(data, rng, interval=False)

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if _is_table(data):
            return Discrete().estimate(data, rng, interval=interval)
        data = without_copies(data)
        if data.given or data.timeline:
            return self._by_compiled_search(data, rng, interval)
        x, y = data.sides
        _check_size(len(x), data.measured_width)
        groups = shared_groups(data.groups)
        method: Callable[[Array, Array, int], float]
        if x.is_labels or y.is_labels:
            labels, points = (x, y) if x.is_labels else (y, x)
            a, b = _untied(scaled(points.values), rng), repeating_codes(labels.values, labels.name)
            method, ceiling = _ross, np.inf
        else:
            # In an order of their own, so that swapping x and y changes no tie-break.
            a, b = (
                _untied(v, rng) for v in sorted([scaled(x.values), scaled(y.values)], key=_content)
            )
            method, ceiling = _kraskov, digamma(len(x)) - digamma(self.k)
        if groups is None:
            nats = method(a, b, self.k)

            def on_part(rows: Array) -> float:
                return method(a[rows], b[rows], self.k)

            ends = (
                intervals.from_parts(nats, on_part, len(a), rng, data.groups) if interval else None
            )
        else:
            nats, ends = ksg_between_groups(a, b, self.k, groups, rng, interval)
        return Estimate(nats, ends, warnings=_saturation_warnings(nats, ceiling, len(x)))

    def _by_compiled_search(
        self, data: PairedData, rng: np.random.Generator, interval: bool
    ) -> Estimate:
        _check_size(len(data), data.measured_width + (data.given.width if data.given else 0))

        def coordinates(values: Array) -> Array:
            if not (data.timeline and data.timeline.is_standardized):
                return _untied(scaled(values), rng)
            # Lags of one series share distances exactly. Noise would break those ties at random.
            return (
                values if np.diff(np.sort(values, axis=0), axis=0).all() else _untied(values, rng)
            )

        space = JointSpace.of(data, coordinates)
        nats, ceiling, left_out = space.estimate(self.k)
        warnings = _saturation_warnings(nats, ceiling, len(data))
        if left_out > LEFT_OUT_SHARE * len(data):
            warnings += (f"{left_out:,} rows were left out, since no other row has their labels",)

        def on_part(rows: Array) -> float:
            return space.take(rows).estimate(self.k).nats

        ends = interval and intervals.from_parts(nats, on_part, len(data), rng, data.groups)
        return Estimate(nats, ends or None, warnings=warnings)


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
        # Every row may be a neighbour. The test's null distribution allows for groups and series.
        alone = replace(data, groups=None, timeline=None)
        space = JointSpace.of(alone, lambda values: _random_ranks(columns(values), rng))
        return Estimate(space.estimate(MOST_SMOOTH_NEIGHBOURS, SMOOTH_SHARE).nats)


def _is_table(data: PairedData) -> bool:
    return data.x.is_labels and data.y.is_labels and not (data.given and data.given.width)


def _saturation_warnings(nats: float, ceiling: float, rows: int) -> tuple[str, ...]:
    if nats <= max(ceiling / 2, ceiling - 2):
        return ()
    return (
        f"the estimate is saturated: {rows} rows can show at most "
        f"{to_bits(ceiling):.1f} bits, and the true value may be far higher or infinite",
    )


def _random_ranks(values: Array, rng: np.random.Generator) -> Array:
    """Each column's ranks, with ties broken at random, jittered so that all distances differ."""
    shuffled, ranks = rng.permutation(len(values)), rng.random(values.shape)
    for column, own_ranks in zip(values.T, ranks.T, strict=True):
        own_ranks[shuffled[column[shuffled].argsort()]] += np.arange(len(values))
    return ranks


def _kraskov(x: Array, y: Array, k: int) -> float:
    if len(x) <= k:
        raise UnsupportedError(f"ksg with k={k} needs more than {k} rows, not {len(x)}")
    crowding = digamma(marginal_counts(x, y, k)).sum(axis=0)
    return float(digamma(k) + digamma(len(x)) - crowding.mean())


def _ross(x: Array, codes: Array, k: int) -> float:
    """Rows that are alone in their class have no neighbour in it, and are left out."""
    kept = np.bincount(codes)[codes] > 1
    if not kept.any():
        raise UnsupportedError("every class has size 1")
    order = np.argsort(codes[kept], kind="stable")
    x, codes = x[kept][order], codes[kept][order]
    sizes = np.bincount(codes)[codes]
    classes = np.split(x, np.flatnonzero(np.diff(codes)) + 1)
    radii = np.concatenate([neighbour_distances(own, min(k, len(own) - 1)) for own in classes])
    local = digamma(np.minimum(k, sizes - 1)) - digamma(sizes) - digamma(closer_than(x, radii))
    return float(digamma(len(x)) + local.mean())


def _untied(points: Array, rng: np.random.Generator) -> Array:
    if points.shape[1] == 1:
        points = _atoms_apart(points[:, 0])[:, None]
    return points + JITTER * rng.standard_normal(points.shape)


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
