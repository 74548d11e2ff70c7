"""KSG with a correction for neighbourhoods that are far from uniformly filled."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mibench.core.dependence import INDEPENDENT_ROWS
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.settings import Count
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.neighbours.ksg import Ksg
from mibench.estimators.neighbours.search import BLOCK_ENTRIES, MOST_TREE_COLUMNS
from mibench.estimators.neighbours.spaces import JITTER
from mibench.estimators.scaling import scaled

MOST_COLUMNS = 60
MOST_DRAWS = 10
FALSE_ALARM_RATE = 0.005
"""The paper's ε: the share of uniformly filled neighbourhoods that are corrected by mistake."""

MOST_TRIALS = 50_000
FEWEST_TRIALS = 2000


@dataclass(frozen=True)
class Lnc(Estimator):
    """KSG with the local non-uniformity correction, for nearly deterministic relations.

    KSG takes the density to be uniform in the box around each row's k neighbours. LNC fits a second
    box along their principal axes. Where the ratio of its volume to the first is below α(k, d), the
    row adds −log(ratio) to KSG's value. Against labels it is KSG.
    Gao, Ver Steeg and Galstyan (2015), https://arxiv.org/abs/1411.2003

    Settings:
        k: The number of neighbours. It must exceed the number of columns d, in X and Y together.
            By default it is 2d + 1.
    """

    k: Count | None = None

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if data.x.is_labels or data.y.is_labels:
            estimate = Ksg(self.k or Ksg.k).estimate(data, rng, interval=interval)
            return replace(estimate, method=estimate.method or "ksg")
        k = self._neighbours(data.measured_width)
        estimate = _estimate(data, k, rng)
        if not interval or estimate.nats is None:
            return estimate

        def on_part(rows: Array) -> float:
            return np.float64(_estimate(data.take(rows), k, rng).nats)

        ends = intervals.from_parts(estimate.nats, on_part, len(data), rng, data.groups)
        return replace(estimate, interval_nats=ends)

    def _neighbours(self, width: int) -> int:
        if width > MOST_COLUMNS:
            raise UnsupportedError(
                f"lnc takes up to {MOST_COLUMNS} columns in all, not {width}; try lmi"
            )
        if self.k is not None and self.k <= width:
            raise UnsupportedError(f"lnc on {width} columns needs k above {width}, not {self.k}")
        return self.k or 2 * width + 1


@functools.cache
def alpha(k: int, x_width: int, y_width: int) -> float:
    """The volume ratio that k uniform points in a cube fall below with `FALSE_ALARM_RATE`.

    This is the paper's Monte Carlo rule. Wide data gets fewer trials, as each one costs more.
    """
    width, rng = x_width + y_width, derive_rng("lnc")
    trials = int(np.clip(2 * 10**6 // (k * width), FEWEST_TRIALS, MOST_TRIALS))
    cubes = (rng.uniform(-1, 1, (1000, k, width)) for _ in range(trials // 1000))
    log_ratios = np.concatenate([log_volume_ratios(offsets, x_width) for offsets in cubes])
    return min(1.0, math.exp(np.quantile(log_ratios, FALSE_ALARM_RATE)))


def log_volume_ratios(offsets: Array, x_width: int) -> Array:
    """log V(X, Y) − log V(X) − log V(Y), where V is the volume of the box along the principal axes.

    With one column a side this is the paper's ratio. With more, the paper's box along the
    coordinate axes would also count dependence within X and within Y. The boxes are then centred
    on the neighbours' mean, too: in many dimensions all neighbours lie to one side of a row.

    Args:
        offsets: (rows, k, columns), from each row to its neighbours. The columns of X come first.
    """
    if offsets.shape[2] > 2:
        offsets = offsets - offsets.mean(axis=1, keepdims=True)
    x, y = offsets[..., :x_width], offsets[..., x_width:]
    return np.asarray(_log_volumes(offsets) - _log_volumes(x) - _log_volumes(y))


def _log_volumes(offsets: Array) -> Array:
    if offsets.shape[2] > 1:
        offsets = offsets @ np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets).eigenvectors
    return np.asarray(np.log(np.abs(offsets).max(axis=1)).sum(axis=1))


def _estimate(data: PairedData, k: int, rng: np.random.Generator) -> Estimate:
    """With groups, the mean over samples that hold one random row of each group.

    Leaving out a row's own group is not enough: several close rows of another group would also
    look like a thin neighbourhood.
    """
    if data.groups is None:
        return _on_independent_rows(data, k, rng)
    estimates = []
    for _ in range(min(MOST_DRAWS, math.ceil(len(data) / len(np.unique(data.groups))))):
        order = rng.permutation(len(data))
        rows = order[np.unique(data.groups[order], return_index=True)[1]]
        sample = replace(data.take(rows), dependence=INDEPENDENT_ROWS)
        estimates.append(_on_independent_rows(sample, k, rng))
    return replace(estimates[0], nats=float(np.mean([np.float64(e.nats) for e in estimates])))


def _on_independent_rows(data: PairedData, k: int, rng: np.random.Generator) -> Estimate:
    """KSG plus the correction, with no interval."""
    if len(data) <= k:
        raise UnsupportedError(f"lnc needs more than {k} rows, or groups, not {len(data)}")
    ksg = Ksg(k).estimate(data, rng, interval=False)
    points = _untied(np.hstack([scaled(side.values) for side in data.sides]), rng)
    neighbours = _neighbour_rows(points, k)
    log_ratios = np.concatenate(
        [
            log_volume_ratios(points[neighbours[rows]] - points[rows, None], data.x.width)
            for rows in _blocks(len(points), k * points.shape[1])
        ]
    )
    is_corrected = log_ratios < math.log(alpha(k, data.x.width, data.y.width))
    correction = -log_ratios[is_corrected].sum() / len(points)
    # KSG's warning of saturation holds only while the correction has found little.
    warnings = () if is_corrected.mean() > 0.5 else ksg.warnings
    return Estimate(float(np.float64(ksg.nats) + correction), warnings=warnings)


def _untied(points: Array, rng: np.random.Generator) -> Array:
    """Spread each repeated value over an interval of its own, which keeps the MI.

    Left on their grid, rounded values would often line up exactly, as if one determined another.
    """
    widths = np.zeros_like(points)
    for column, width in zip(points.T, widths.T, strict=True):
        values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(values) > 1:
            gaps = np.pad(np.diff(values), 1, mode="edge")
            width[:] = (np.minimum(gaps[:-1], gaps[1:]) * (counts > 1))[places]
    return points + (widths + JITTER) * rng.uniform(-0.5, 0.5, points.shape)


def _neighbour_rows(points: Array, k: int) -> Array:
    """(N, k) numbers of each row's nearest rows in the maximum norm."""
    if points.shape[1] <= MOST_TREE_COLUMNS:
        return np.asarray(KDTree(points).query(points, range(2, k + 2), p=np.inf)[1])
    neighbours = np.empty((len(points), k), int)
    for rows in _blocks(len(points), len(points)):
        distances = cdist(points[rows], points, "chebyshev")
        np.fill_diagonal(distances[:, rows], np.inf)
        neighbours[rows] = distances.argpartition(k - 1)[:, :k]
    return neighbours


def _blocks(n: int, entries_per_row: int) -> list[slice]:
    step = max(8, BLOCK_ENTRIES // entries_per_row)
    return [slice(start, start + step) for start in range(0, n, step)]
