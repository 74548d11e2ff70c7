"""Gaussian mixtures, their marginals, and regularised fits to choose among."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from mibench.core.types import Array

RIDGE = 1e-9
PRIOR_ROWS = (0.01, 1, 10, 100, 1000, 100_000)
"""Each covariance is averaged with the pooled one, as if that came from this many more rows."""

ROWS_PER_COLUMN = 4
"""What a component needs on average."""


class MixtureDensity(NamedTuple):
    """Components, each with the number of training rows that it stands for."""

    counts: Array
    means: Array
    covariances: Array

    @classmethod
    def fitted(cls, rows: Array, size: int, rng: np.random.Generator) -> Self:
        """By maximum likelihood, from a k-means start."""
        n, width = rows.shape
        if size == 1:
            centred = rows - rows.mean(axis=0)
            covariance = centred.T @ centred / n + RIDGE * np.eye(width)
            return cls(np.array([n]), rows.mean(axis=0)[None], covariance[None])
        iterations = int(np.clip(2000 // width, 15, 100))  # This bounds the cost on wide data.
        model = GaussianMixture(
            size, reg_covar=RIDGE, max_iter=iterations, random_state=rng.integers(2**32)
        )
        with warnings.catch_warnings():  # Validation judges the fit, converged or not.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(rows)
        return cls(n * model.weights_, model.means_, model.covariances_)

    def marginal(self, columns: slice) -> "MixtureDensity":
        return MixtureDensity(
            self.counts, self.means[:, columns], self.covariances[:, columns, columns]
        )

    def log_terms(self, rows: Array) -> Array:
        """(rows, components): the logarithm of each component's weight times its density."""
        terms = np.empty((len(rows), len(self.counts)))
        for index, (mean, covariance) in enumerate(zip(self.means, self.covariances, strict=True)):
            factor = np.linalg.cholesky(covariance)
            white = solve_triangular(factor, (rows - mean).T, lower=True, check_finite=False)
            terms[:, index] = -np.einsum("ij,ij->j", white, white) / 2
            terms[:, index] -= np.log(factor.diagonal() * np.sqrt(2 * np.pi)).sum()
        return np.asarray(terms + np.log(self.counts / self.counts.sum()))

    def log_density(self, rows: Array) -> Array:
        return np.asarray(logsumexp(self.log_terms(rows), axis=1))

    def regularized(self) -> Iterator["MixtureDensity"]:
        """The mixture with its covariances drawn ever closer to multiples of their mean."""
        width, counts = self.means.shape[1], self.counts[:, None, None]
        pooled = np.average(self.covariances, axis=0, weights=self.counts)
        scales = np.einsum("kij,ji->k", self.covariances, np.linalg.inv(pooled)) / width
        # A component of a few rows says little about its own scale, so it borrows two more rows.
        targets = (counts * scales[:, None, None] + 2) / (counts + 2) * pooled
        for prior in PRIOR_ROWS:
            covariances = (counts * self.covariances + prior * targets) / (counts + prior)
            yield self._replace(covariances=covariances)

    def without_cross_covariance(self, x_width: int) -> "MixtureDensity":
        """The mixture in which x and y are independent within each component."""
        is_x = np.arange(self.means.shape[1]) < x_width
        return self._replace(covariances=self.covariances * (is_x[:, None] == is_x))


def most_components(rows: Array) -> int:
    return max(1, len(rows) // (ROWS_PER_COLUMN * (rows.shape[1] + 1)))
