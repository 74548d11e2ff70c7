"""Checks of a classifier's labels: rows without one, and numbers that do not fit the columns."""

import numpy as np

from mibench.core.errors import MibenchError
from mibench.core.types import Array

IGNORE_INDEX = -100
"""The label by which torch's losses, and `transformers`, mark a row as having none."""

LEVEL = 1e-4
"""Of the sign tests that compare two ways to number the classes."""


def is_labelled(labels: Array) -> Array:
    """For each row, whether it has a label. Among measurements, −100 is a value."""
    if labels.dtype.kind not in "if" or labels.size != len(labels):
        return np.ones(len(labels), bool)
    is_kept = labels.ravel() != IGNORE_INDEX
    if len(labels) and not is_kept.any():
        raise MibenchError(f"every label is {IGNORE_INDEX}, which marks a row without a label")
    others = labels.ravel()[is_kept]
    return np.asarray(is_kept | ((others < -1) | (others % 1 > 0)).any())


def mismatch(labels: Array, predicted: Array, classes: int) -> str | None:
    """How the labels would fit the predicted columns far better, if they would."""
    from scipy.optimize import linear_sum_assignment

    is_right = labels == predicted
    if labels.min() > 0 and _is_better(labels - 1 == predicted, is_right):
        shifted = np.mean(labels - 1 == predicted)
        return f"seem to count from 1: the accuracy is {is_right.mean():.1%}, and not {shifted:.1%}"
    if is_right.mean() > 0.99 or classes > len(labels) / 2:
        return None
    # Each half of the rows is renumbered in the way that is best for the other half.
    renumbered, is_even = labels.copy(), np.arange(len(labels)) % 2 == 0
    for half in (is_even, ~is_even):
        counts = np.bincount(labels[half] * classes + predicted[half], minlength=classes**2)
        gains = counts.reshape(classes, classes) + np.eye(classes) / 2
        renumbered[~half] = linear_sum_assignment(gains, maximize=True)[1][labels[~half]]
    fits = renumbered == predicted
    if np.mean(~fits) < np.mean(~is_right) / 2 and _is_better(fits, is_right):
        return (
            f"seem to number the classes in another order than the columns: the accuracy is "
            f"{is_right.mean():.1%}, and would be {fits.mean():.1%}"
        )
    return None


def _is_better(fits: Array, is_right: Array) -> bool:
    from scipy.special import bdtr

    return bool(bdtr(np.sum(is_right & ~fits), np.sum(is_right != fits), 0.5) < LEVEL)
