"""Canonical correlation analysis (Hotelling, 1936), for every estimator that needs it."""

import math
from typing import NamedTuple

import numpy as np

from mibench.core.types import Array
from mibench.estimators.scaling import scaled

LEAST_VARIANCE = 1e-10
"""Relative to a side's largest. It limits a pair of coordinates to 11.5 nats."""

LEAST_RESIDUAL_VARIANCE = 1e-12


class CanonicalPairs(NamedTuple):
    """The coordinates u = x @ x_axes and v = y @ y_axes of centred rows are each N(0, I).

    Attributes:
        correlations: Those of uᵢ with vᵢ, largest first. All other pairs are uncorrelated.
        y_rotation: An orthogonal matrix, such that v @ y_rotation lies along y's own columns.
    """

    x_axes: Array
    y_axes: Array
    correlations: Array
    y_rotation: Array


def canonical_pairs(covariance: Array, x_width: int) -> CanonicalPairs:
    """From the joint covariance, whose first columns are those of x.

    >>> canonical_pairs(np.array([[4, 3], [3, 9]]), 1).correlations
    array([0.5])
    """
    x, y = slice(x_width), slice(x_width, None)
    white_x, white_y = _whitening(covariance[x, x]), _whitening(covariance[y, y])
    left, correlations, right = np.linalg.svd(white_x @ covariance[x, y] @ white_y)
    return CanonicalPairs(white_x @ left, white_y @ right.T, correlations, right)


def _whitening(covariance: Array) -> Array:
    """The symmetric inverse square root."""
    variances, axes = np.linalg.eigh(covariance)
    floor = LEAST_VARIANCE * (variances[-1] or 1)
    return np.asarray(axes / np.sqrt(variances.clip(floor)) @ axes.T)


def partial_correlations(x: Array, y: Array, given: Array | None) -> tuple[Array, tuple[int, ...]]:
    """The canonical correlations of x and y, once their linear regressions on `given` are removed.

    The second result holds the ranks of x, y and `given`.
    """
    x, y, rank = scaled(x, whiten=True), scaled(y, whiten=True), 0
    if given is not None:
        basis = scaled(given, whiten=True) / math.sqrt(len(x))
        x, y, rank = _white_residuals(x, basis), _white_residuals(y, basis), basis.shape[1]
    return np.linalg.svd(x.T @ y / len(x), compute_uv=False), (x.shape[1], y.shape[1], rank)


def _white_residuals(white: Array, basis: Array) -> Array:
    """Directions that the orthonormal `basis` determines are dropped."""
    residuals = white - basis @ (basis.T @ white)
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(white))
    kept = variances > LEAST_RESIDUAL_VARIANCE
    return np.asarray(residuals @ (axes[:, kept] / np.sqrt(variances[kept])))
