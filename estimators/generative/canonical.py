"""A joint Gaussian in canonical coordinates, with only the correlations that hold out of sample."""

from typing import NamedTuple

import numpy as np

from mibench.core.types import Array
from mibench.estimators.canonical import LEAST_VARIANCE, canonical_pairs


class CanonicalGaussian(NamedTuple):
    """The `CanonicalPairs` of x − x_mean and y − y_mean."""

    x_mean: Array
    y_mean: Array
    x_axes: Array
    y_axes: Array
    correlations: Array
    y_rotation: Array

    def covariance(self) -> Array:
        """That of the columns of x followed by those of y."""
        from_u, from_v = np.linalg.inv(self.x_axes), np.linalg.inv(self.y_axes)
        rank = len(self.correlations)
        cross = from_u[:rank].T * self.correlations @ from_v[:rank]
        return np.block([[from_u.T @ from_u, cross], [cross.T, from_v.T @ from_v]])


def fit_canonical(train: tuple[Array, Array], validation: tuple[Array, Array]) -> CanonicalGaussian:
    """Find canonical directions on the training rows, and keep those that validation confirms."""
    x_mean, y_mean = (side.mean(axis=0) for side in train)
    x, y = train[0] - x_mean, train[1] - y_mean
    rows = np.hstack([x, y])
    x_axes, y_axes, _, right = canonical_pairs(rows.T @ rows / len(rows), x.shape[1])
    u, v = (validation[0] - x_mean) @ x_axes, (validation[1] - y_mean) @ y_axes

    # The rank with the best Bayesian information criterion on the validation rows.
    held_out = _correlations(u, v).clip(0)
    gains = -len(u) * np.log1p(-(held_out**2)) - np.log(max(len(u), 8))
    rank = int(np.argmax(np.append(0, gains.cumsum())))

    # Training rows overstate a correlation. They are counted only where that bias is smaller
    # than the scatter of the validation rows alone.
    if (x.shape[1] + y.shape[1]) / len(x) < len(u) ** -0.5:
        u, v = np.vstack([u, x @ x_axes]), np.vstack([v, y @ y_axes])
    x_axes, y_axes = x_axes / _spread(u), y_axes / _spread(v)
    return CanonicalGaussian(x_mean, y_mean, x_axes, y_axes, _correlations(u, v)[:rank], right)


def _spread(coordinates: Array) -> Array:
    """Each column's root mean square. It is floored, as a few rows may show no spread at all."""
    return np.asarray(np.sqrt(np.mean(coordinates**2, axis=0)).clip(0.1))


def _correlations(u: Array, v: Array) -> Array:
    pairs = min(u.shape[1], v.shape[1])
    u, v = u[:, :pairs], v[:, :pairs]
    limit = np.sqrt(1 - LEAST_VARIANCE)
    return np.asarray((np.mean(u * v, axis=0) / (_spread(u) * _spread(v))).clip(-limit, limit))
