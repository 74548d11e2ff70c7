"""Turning a classifier's probabilities into logits without breaking the ties among them."""

import numpy as np

from mibench.core.types import Array

LARGEST_ZERO = 1e-12
"""A probability of 0 is read as half the smallest positive one, and at most as this value."""

ROUNDING = 1e-5
"""A relative difference that is put down to rounding."""


def log_probabilities(probs: Array) -> Array:
    """Finite float64 logarithms of (N, classes) probabilities.

    Forests and nearest neighbours give many rows the same largest probability. Neither the floor
    under zeros nor float32's rounding may set such rows apart, so the other probabilities of each
    row are rescaled, by at most `ROUNDING`, to sum to 1 less the largest.

    >>> np.exp(log_probabilities(np.array([[0.6, 0.4, 0]])))[0, 1:].sum().round(15)
    np.float64(0.4)
    """
    values = probs.astype(float)
    if probs.dtype == np.float32:  # Restore short decimals, such as 0.1, to float64's precision.
        short = values.round(5)
        np.copyto(values, short, where=short.astype(np.float32) == probs)
    rows, predicted = np.arange(len(values)), values.argmax(axis=1)
    smallest = float(values.min(where=values > 0, initial=1))
    log_zero = np.log(min(smallest, 2 * LARGEST_ZERO)) - np.log(2)
    is_zero, largest = values == 0, values[rows, predicted]
    values[is_zero], values[rows, predicted] = np.exp(log_zero), 0
    rest, runner_up = values.sum(axis=1), values.max(axis=1)
    is_rounding = np.abs(1 - largest - rest) < ROUNDING * rest
    scale = np.divide(1 - largest, rest, out=np.ones(len(values)), where=is_rounding)
    values *= np.where(scale * runner_up < largest, scale, 1)[:, None]
    values[rows, predicted] = largest
    np.log(values, out=values, where=~is_zero)
    values[is_zero] = log_zero
    return values
