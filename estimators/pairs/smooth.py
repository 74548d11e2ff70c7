"""A table of two binned columns, smoothed by an average over Bayesian models of each resolution.

The ratio p(x, y) / p(x)p(y) is 1 + Σ θ_jk φ_j(x) ψ_k(y), and a weak dependence has the MI
Σ θ_jk² / 2. The sample's mean of φ_j ψ_k, times √N, is z_jk: under independence, a standard normal
value. A model gives √N θ_jk a normal prior of variance s, and then

    log(Bayes factor) = Σ [z² s / (1 + s) − log(1 + s)] / 2.

One set of models is for θ_11, the linear part. Another, independent set is for all the others: each
has an amplitude, and a finest band of either column, and gives θ_jk a variance of about
amplitude / jk. The constants were tuned on `random_law` in benchmarks/pair_laws.py.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mibench.core.types import Array
from mibench.estimators.pairs.bins import Bins

AMPLITUDES = 2.0 ** np.arange(-13, 3)
LEAST_NATS, MOST_LINEAR_NATS, MOST_NATS = 2**-9.5, 2**-0.5, 2**2.5
"""Beforehand, each amplitude that gives a model a strength in this range is equally likely."""

LINEAR_LOG_ODDS = 0.0
CURVED_LOG_ODDS = -2.6
"""Against no such part, beforehand. Low odds of a curve keep the power for linear dependence."""

LOG_ODDS_OF_A_FINER_BAND = -0.5


class Part(NamedTuple):
    """What the models say about the linear part, or about the rest, if there is such a part.

    Each array has a first axis for the tables.

    Attributes:
        log_factor: The log of its Bayes factor against no such part.
        nats: The posterior mean of its MI.
        kept: For each pair of bands, the share of z that the posterior mean of θ keeps.
    """

    log_factor: Array
    nats: Array
    kept: Array


class Posterior(NamedTuple):
    """One table's posterior. `log_factor` is that of all models, against independence."""

    linear_nats: float
    curved_nats: float
    curved_log_odds: float
    log_factor: float


class SmoothTables:
    """The posteriors of one or more tables with the same bins.

    Args:
        in_a, in_b: Each row's bin in either column. Together they broadcast to (tables, rows).
    """

    def __init__(self, a: Bins, b: Bins, in_a: Array, in_b: Array) -> None:
        self._a, self._b = a, b
        cells = np.atleast_2d(in_a * len(b.shares) + in_b)
        (count, n), size = cells.shape, len(a.shares) * len(b.shares)
        cells += size * np.arange(count)[:, None]
        counts = np.bincount(cells.ravel(), minlength=count * size).reshape(
            count, len(a.shares), -1
        )
        self._means = a.basis.T @ (counts / n - a.shares[:, None] * b.shares) @ b.basis
        energy = (n - 1) * (a.bands.T @ self._means**2 @ b.bands).reshape(count, -1)
        parts = [each.posterior(energy) for each in _models(n, a.freedom, b.freedom)]
        if a.is_tied or b.is_tied:
            parts = [self._for_sparse_cells(part) for part in parts]
        self._linear, self._curved = parts

    def posteriors(self) -> list[Posterior]:
        linear = LINEAR_LOG_ODDS + self._linear.log_factor
        curved = CURVED_LOG_ODDS + self._curved.log_factor
        beforehand = math.log1p(math.exp(LINEAR_LOG_ODDS)) + math.log1p(math.exp(CURVED_LOG_ODDS))
        log_factors = np.logaddexp(0, linear) + np.logaddexp(0, curved) - beforehand
        facts = expit(linear) * self._linear.nats, self._curved.nats, curved, log_factors
        return list(map(Posterior._make, np.transpose(facts).tolist()))

    def detail(self) -> tuple[float, float]:
        """The mean frequency of the first table's terms along either column, by their strength."""
        a, b = self._a, self._b
        kept = (self._linear.kept[0] + self._curved.kept[0]).reshape(len(a.freedom), -1)
        squares = (self._means[0] * (a.bands @ kept @ b.bands.T)) ** 2 + 1e-300
        along_a, along_b = (
            np.exp(np.average(np.log(np.arange(1, len(own) + 1)), weights=own))
            for own in (squares.sum(axis=1), squares.sum(axis=0))
        )
        return float(along_a), float(along_b)

    def ratios(self) -> Array:
        """For each table and pair of bins, the posterior mean of p(x, y) / p(x)p(y)."""
        linear, curved = (
            self._departures(part) * expit(odds + part.log_factor)[:, None, None]
            for part, odds in ((self._linear, LINEAR_LOG_ODDS), (self._curved, CURVED_LOG_ODDS))
        )
        return np.asarray(1 + linear + curved).clip(0)

    def _departures(self, part: Part) -> Array:
        """The posterior mean of the part's terms in that ratio."""
        a, b = self._a, self._b
        kept = part.kept.reshape(-1, len(a.freedom), len(b.freedom))
        return np.asarray(a.basis @ (self._means * (a.bands @ kept @ b.bands.T)) @ b.basis.T)

    def _for_sparse_cells(self, part: Part) -> Part:
        """Where rare values coincide, Σθ²/2 is far above the MI, and z is far from normal.

        Both the value and the evidence are scaled by the fitted table's true MI over Σθ²/2.
        """
        departures, a, b = self._departures(part).clip(-1 + 1e-12), self._a.shares, self._b.shares
        nats = a @ ((1 + departures) * np.log1p(departures) - departures) @ b
        share = ((nats + 1e-12) / (a @ departures**2 @ b / 2 + 1e-12)).clip(max=1)
        log_factor = np.minimum(part.log_factor, share * part.log_factor)
        return Part(log_factor, share * part.nats, part.kept)


class _Models(NamedTuple):
    """Models of some pairs of bands, the cells. Each has an amplitude, and includes some cells.

    Attributes:
        cells: Their positions among all pairs of bands.
        shares: (amplitudes, cells), of s / (1 + s).
        includes: (cells, sets of cells), of 0 and 1.
        log_weights, variance_nats: (amplitudes, sets), of all that the data do not change.
    """

    cells: slice
    shares: Array
    includes: Array
    log_weights: Array
    variance_nats: Array
    rows: int

    def posterior(self, energy: Array) -> Part:
        """`energy` is Σz², for each table and pair of bands."""
        kept, each = np.zeros(energy.shape), (1, 2)
        if not self.shares.size:
            return Part(np.full(len(energy), -np.inf), np.zeros(len(energy)), kept)
        gains = self.shares * (energy[:, None, self.cells] / 2)
        logs = gains @ self.includes + self.log_weights
        top = logs.max(each, keepdims=True)
        weights = np.exp(np.maximum(logs - top, -60))
        weights /= (total := weights.sum(each, keepdims=True))
        shrinkage = weights @ self.includes.T * self.shares
        kept[:, self.cells] = shrinkage.sum(1)
        nats = (shrinkage * gains / self.rows + weights * self.variance_nats).sum(each)
        return Part((top + np.log(total)).ravel(), nats, kept)


@functools.lru_cache(maxsize=64)
def _models(rows: int, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[_Models, _Models]:
    """For the linear part and for the rest, from the degrees of freedom of each column's bands."""
    places = np.indices((len(a), len(b))).reshape(2, -1)
    middles = np.outer(*(np.cumsum(each) - np.array(each) / 2 + 0.5 for each in (a, b))).ravel()

    def models(cells: slice, most_nats: float) -> _Models:
        (i, j), freedom = places[:, cells], np.outer(a, b).ravel()[cells]
        includes = 1.0 * ((i[:, None] <= i) & (j[:, None] <= j))
        variances = 2 * rows * AMPLITUDES[:, None] / middles[cells]
        strengths = variances * freedom @ includes / (2 * rows)
        is_possible = (strengths > LEAST_NATS) & (strengths < most_nats)
        priors = is_possible * np.exp(LOG_ODDS_OF_A_FINER_BAND * (i + j))
        with np.errstate(divide="ignore"):
            log_weights = (
                np.log(priors / priors.sum()) - np.log1p(variances) * freedom @ includes / 2
            )
        shares = variances / (1 + variances)
        nats = shares * freedom @ includes / (2 * rows)
        return _Models(cells, shares, includes, log_weights, nats, rows)

    return models(slice(1), MOST_LINEAR_NATS), models(slice(1, None), MOST_NATS)
