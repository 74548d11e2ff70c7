"""Joint densities whose marginals have closed forms: Gaussian mixtures, and Student's t."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from mibench.core.types import Array

LEAST_VARIANCE = 1e-9
MOST_ITERATIONS = 80
LEAST_IMPROVEMENT = 5e-4
"""In nats a row, for every four columns. EM stops when an iteration gains less."""

STUDENT_ITERATIONS = 25


@dataclass(frozen=True, eq=False)
class JointDensity:
    """K components, each a Student's t with `dof` degrees of freedom, or Gaussian at infinity.

    Attributes:
        weights: In any unit, such as rows.
    """

    weights: Array
    means: Array
    covariances: Array
    dof: float = math.inf

    def marginal(self, kept: slice) -> Self:
        covariances = self.covariances[:, kept, kept]
        return type(self)(self.weights, self.means[:, kept], covariances, self.dof)

    @cached_property
    def _whiteners(self) -> Array:
        return np.linalg.inv(np.linalg.cholesky(self.covariances)).transpose(0, 2, 1)

    def log_density(self, rows: Array) -> Array:
        return _log_sum(self.log_terms(rows))

    def log_terms(self, rows: Array) -> Array:
        """(K, N) values of log p(component, row)."""
        parts = zip(self.means, self._whiteners, strict=True)
        white = ((rows - mean) @ whitener for mean, whitener in parts)
        return self._log_joint(np.array([np.einsum("ij,ij->i", each, each) for each in white]))

    def log_density_of_all_pairs(self, x: Array, y: Array) -> Array:
        """(rows of y, rows of x), for a mixture over the columns of x and then those of y."""
        width = x.shape[1]
        a = (x - self.means[:, None, :width]) @ self._whiteners[:, :width]
        b = (y - self.means[:, None, width:]) @ self._whiteners[:, width:]
        distances = 2 * b @ a.transpose(0, 2, 1)
        distances += (a**2).sum(axis=2)[:, None]
        distances += (b**2).sum(axis=2)[:, :, None]
        return _log_sum(self._log_joint(distances.reshape(len(a), -1))).reshape(len(y), len(x))

    def as_standard_normal(self, rows: Array, rng: np.random.Generator) -> Array:
        """Draw each row's component and scale, and undo them. A right model gives N(0, I)."""
        whitened = (rows - self.means[:, None]) @ self._whiteners
        distances = (whitened**2).sum(axis=2)
        drawn = (self._log_joint(distances) + rng.gumbel(size=distances.shape)).argmax(axis=0)
        own = drawn, np.arange(len(rows))
        if self.dof == math.inf:
            return np.asarray(whitened[own])
        precisions = rng.gamma((self.dof + rows.shape[1]) / 2, 2 / (self.dof + distances[own]))
        return np.asarray(whitened[own] * np.sqrt(precisions)[:, None])

    def _log_joint(self, distances: Array) -> Array:
        """(K, N) values of log p(component, row), from squared Mahalanobis distances."""
        d, dof = self.means.shape[1], self.dof
        heights = np.log(self.weights / self.weights.sum())
        heights += np.log(self._whiteners.diagonal(0, 1, 2)).sum(axis=1)
        if dof == math.inf:
            return np.asarray((heights - d * math.log(2 * math.pi) / 2)[:, None] - distances / 2)
        heights += gammaln((dof + d) / 2) - gammaln(dof / 2) - d * math.log(dof * math.pi) / 2
        return np.asarray(heights[:, None] - (dof + d) / 2 * np.log1p(distances.clip(0) / dof))


def fit_student(rows: Array, dof: float) -> JointDensity:
    """One Student's t, by EM with the faster update of Kent, Tyler and Vardi (1994)."""
    width, mean = rows.shape[1], np.median(rows, axis=0)
    scatter = np.diag(np.quantile(np.abs(rows - mean), 0.75, axis=0) ** 2 + LEAST_VARIANCE)
    for _ in range(STUDENT_ITERATIONS):
        centred = rows - mean
        distances = (centred @ np.linalg.inv(scatter) * centred).sum(axis=1)
        weights = 1 / (dof + distances.clip(0))
        weights /= weights.sum()
        before, mean, scatter = scatter, weights @ rows, (centred.T * weights) @ centred
        scatter += LEAST_VARIANCE * np.diag(scatter.diagonal()) + 1e-30 * np.eye(width)
        if np.abs(np.linalg.solve(before, scatter) - np.eye(width)).max() < 3e-3:
            break
    return JointDensity(np.ones(1), mean[None], scatter[None], dof)


def fit_gaussians(
    rows: Array, count: int, prior_rows: float, rng: np.random.Generator
) -> JointDensity:
    """A mixture of `count` Gaussians, by EM from k-means++ seeds.

    Each covariance counts the pooled one as `prior_rows` more rows. Both steps are one matrix
    product with the rows' second-order terms, which is several times faster than scikit-learn.
    """
    n, d = rows.shape
    first, second = np.triu_indices(d)
    terms = np.hstack([np.ones((n, 1)), rows, rows[:, first] * rows[:, second]])
    shares, last = np.eye(count)[:, _nearest_seed(rows, count, rng)], -math.inf
    for _ in range(MOST_ITERATIONS):
        sums = shares @ terms
        sums = sums[sums[:, 0] >= min(1.5, sums[:, 0].max())]
        sizes, means = sums[:, 0], sums[:, 1 : d + 1] / sums[:, :1]
        scatters = np.empty((len(sums), d, d))
        scatters[:, first, second] = scatters[:, second, first] = sums[:, d + 1 :]
        scatters -= sizes[:, None, None] * means[:, :, None] * means[:, None]
        covariances = scatters + prior_rows * scatters.sum(axis=0) / n
        covariances = covariances / (sizes + prior_rows)[:, None, None] + LEAST_VARIANCE * np.eye(d)
        precisions = np.linalg.inv(covariances)
        slopes = (precisions @ means[:, :, None])[:, :, 0]
        heights = np.log(sizes) - (np.linalg.slogdet(covariances)[1] + (slopes * means).sum(1)) / 2
        curvatures = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        log_joint = np.hstack([heights[:, None], slopes, curvatures]) @ terms.T
        largest = log_joint.max(axis=0)
        shares = np.exp(np.maximum(log_joint - largest, -60, dtype=np.float32))
        totals = shares.sum(axis=0)
        shares, likelihood = shares / totals, (largest + np.log(totals)).mean()
        if abs(likelihood - last) < LEAST_IMPROVEMENT * max(1, d / 4):
            break
        last = likelihood
    return JointDensity(sizes, means, covariances)


def _nearest_seed(rows: Array, count: int, rng: np.random.Generator) -> Array:
    distances = [((rows - rows[rng.integers(len(rows))]) ** 2).sum(axis=1)]
    nearest = distances[0]
    for _ in range(count - 1):
        # Capped, so that outliers do not take all seeds.
        odds = np.minimum(nearest, np.quantile(nearest, 0.9)) + 1e-300
        distances.append(((rows - rows[rng.choice(len(rows), p=odds / odds.sum())]) ** 2).sum(1))
        nearest = np.minimum(nearest, distances[-1])
    return np.asarray(np.argmin(distances, axis=0))


def _log_sum(log_terms: Array) -> Array:
    if len(log_terms) == 1:
        return np.asarray(log_terms[0])
    largest = log_terms.max(axis=0)
    terms = np.exp(np.maximum(log_terms - largest, -60, dtype=np.float32))
    return np.asarray(largest + np.log(terms.sum(axis=0)))
