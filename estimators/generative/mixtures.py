"""The fits that `gmm` chooses among. Each component's weight is its number of training rows."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from mibench.core.types import Array
from mibench.estimators.mixtures import JointDensity

RIDGE = 1e-9
PRIOR_ROWS = (0.01, 1, 10, 100, 1000, 100_000)
"""Each covariance is averaged with the pooled one, as if that came from this many more rows."""

ROWS_PER_COLUMN = 4
"""What a component needs on average."""


def most_likely(rows: Array, size: int, rng: np.random.Generator) -> JointDensity:
    """The mixture of `size` Gaussians, by maximum likelihood from a k-means start."""
    n, width = rows.shape
    if size == 1:
        centred = rows - rows.mean(axis=0)
        covariance = centred.T @ centred / n + RIDGE * np.eye(width)
        return JointDensity(np.array([n]), rows.mean(axis=0)[None], covariance[None])
    iterations = int(np.clip(2000 // width, 15, 100))  # This bounds the cost on wide data.
    model = GaussianMixture(
        size, reg_covar=RIDGE, max_iter=iterations, random_state=rng.integers(2**32)
    )
    with warnings.catch_warnings():  # Validation judges the fit, converged or not.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(rows)
    return JointDensity(n * model.weights_, model.means_, model.covariances_)


def regularized(mixture: JointDensity) -> Iterator[JointDensity]:
    """The mixture with its covariances drawn ever closer to multiples of their mean."""
    own, counts = mixture.covariances, mixture.weights[:, None, None]
    pooled = np.average(own, axis=0, weights=mixture.weights)
    scales = np.einsum("kij,ji->k", own, np.linalg.inv(pooled)) / len(pooled)
    # A component of a few rows says little about its own scale, so it borrows two more rows.
    targets = (counts * scales[:, None, None] + 2) / (counts + 2) * pooled
    for prior in PRIOR_ROWS:
        yield replace(mixture, covariances=(counts * own + prior * targets) / (counts + prior))


def without_cross_covariance(mixture: JointDensity, x_width: int) -> JointDensity:
    """The mixture in which x and y are independent within each component."""
    is_x = np.arange(mixture.means.shape[1]) < x_width
    return replace(mixture, covariances=mixture.covariances * (is_x[:, None] == is_x))


def most_components(rows: Array) -> int:
    return max(1, len(rows) // (ROWS_PER_COLUMN * (rows.shape[1] + 1)))
