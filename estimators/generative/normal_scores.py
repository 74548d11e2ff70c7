"""Ranks with a Jacobian: an increasing map that makes each column roughly standard normal."""

import numpy as np
from scipy.special import ndtr, ndtri

from mibench.core.types import Array

ROWS_IN_A_TAIL = 3


class NormalScores:
    """Maps quantiles of `reference` to those of a normal, and interpolates linearly between them.

    Beyond the outer quantiles the map grows as a logarithm, which tames heavy tails. It is
    invertible, so it leaves the MI as it is.
    """

    def __init__(self, reference: Array) -> None:
        n = len(reference)
        edge = -ndtri(min(0.25, ROWS_IN_A_TAIL / n))
        scores = np.linspace(-edge, edge, 2 + round(n ** (1 / 3)))
        quantiles = np.quantile(reference, ndtr(scores), axis=0)
        self._knots = [_distinct_knots(column, scores) for column in quantiles.T]

    def __call__(self, rows: Array) -> Array:
        return self.with_log_jacobian(rows)[0]

    def with_log_jacobian(self, rows: Array) -> tuple[Array, Array]:
        """The mapped rows, and for each row the logarithm of the map's determinant."""
        mapped, log_jacobian = np.empty_like(rows), np.zeros(len(rows))
        for index, (column, knots) in enumerate(zip(rows.T, self._knots, strict=True)):
            values, scores, slopes = knots
            inside = column.clip(values[0], values[-1])
            slope = slopes[np.searchsorted(values[1:-1], inside)]
            excess = slope * (column - inside)
            tail = np.log1p(np.abs(excess))
            mapped[:, index] = np.interp(inside, values, scores) + np.sign(excess) * tail
            log_jacobian += np.log(slope) - tail
        return mapped, log_jacobian


def are_more_gaussian(scores: NormalScores, train: Array, validation: Array) -> bool:
    """Whether a Gaussian gives the validation rows a higher likelihood after the map."""
    mapped, log_jacobian = scores.with_log_jacobian(validation)
    gain = _gaussian_fit(scores(train), mapped) - _gaussian_fit(train, validation)
    return bool(gain + log_jacobian.mean() > 0)


def _gaussian_fit(train: Array, validation: Array) -> float:
    """The mean log-likelihood of the validation rows, up to a constant."""
    mean = train.mean(axis=0)
    variances, axes = np.linalg.eigh((train - mean).T @ (train - mean) / len(train))
    variances = variances.clip(1e-12 * variances[-1])
    squares = np.mean(((validation - mean) @ axes) ** 2, axis=0)
    return -float(np.sum(squares / variances + np.log(variances))) / 2


def _distinct_knots(quantiles: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Values, their scores, and the slopes between them. Equal quantiles share their mean score."""
    values, which, counts = np.unique(quantiles, return_inverse=True, return_counts=True)
    if len(values) == 1:
        return values[0] + np.array([-1.0, 1.0]), np.array([-1.0, 1.0]), np.ones(1)
    scores = np.bincount(which, scores) / counts
    return values, scores, np.diff(scores) / np.diff(values)
