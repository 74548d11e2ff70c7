"""Putting measurements on a common scale, for estimators that depend on distances."""

import numpy as np

from mibench.core.columns import columns
from mibench.core.types import Array

FEWEST_ROWS_WITH_A_TAIL = 50


class Scaling:
    """Centres each column and scales it to unit variance, by the statistics of `reference`.

    The pixels of an image share one scale. With `whiten`, the columns are also decorrelated and
    redundant ones dropped, so that an invertible linear map of the input only rotates the output.
    """

    def __init__(self, reference: Array, whiten: bool = False) -> None:
        flat = columns(reference).astype(float)
        self._mean = flat.mean(axis=0)
        span = np.ptp(flat, axis=0)  # As a unit, it keeps the squares of any scale in range.
        deviation = span * (flat / np.where(span > 0, span, 1)).std(axis=0)
        if reference.ndim == 4:
            deviation[:] = np.sqrt(np.mean(deviation**2))
        self.scale = np.where(deviation > 0, deviation, np.inf)
        self._whitening: Array | None = None
        if whiten:
            scaled = self(reference)
            variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
            kept = variances > 1e-12 * variances[-1]
            self._whitening = axes[:, kept] / np.sqrt(variances[kept])

    def __call__(self, rows: Array) -> Array:
        scaled: Array = (columns(rows) - self._mean) / self.scale
        return scaled if self._whitening is None else scaled @ self._whitening


def scaled(variable: Array, whiten: bool = False) -> Array:
    return Scaling(variable, whiten)(variable)


def heavy_tailed(table: Array) -> list[int]:
    """The columns with more than two values, in which 1% of the rows hold 40% of the variance."""
    if (rows := len(table)) < FEWEST_ROWS_WITH_A_TAIL:
        return []
    standard, few = scaled(table), max(1, rows // 100)
    shares = np.partition(standard**2, -few, axis=0)[-few:].sum(axis=0) / rows
    return [int(i) for i in np.flatnonzero(shares > 0.4) if len(np.unique(table[:, i])) > 2]
