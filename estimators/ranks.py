"""Ranks and normal scores, which no increasing map of a column changes."""

import functools

import numpy as np
from scipy.special import ndtri

from mibench.core.types import Array


def rank_shares(column: Array, classes: Array | None = None) -> Array:
    """rank / (N + 1), within each class. Tied values share the mean of their ranks.

    >>> rank_shares(np.array([7, 7, 9]))
    array([0.375, 0.375, 0.75 ])
    """
    codes = np.unique(column, return_inverse=True)[1]
    sizes: Array | int = len(column)
    before: Array | int = 0
    if classes is not None:
        codes = np.unique(classes * len(column) + codes, return_inverse=True)[1]
        class_sizes = np.bincount(classes)
        sizes, before = class_sizes[classes], (class_sizes.cumsum() - class_sizes)[classes]
    counts = np.bincount(codes)
    return np.asarray(((counts.cumsum() - (counts - 1) / 2)[codes] - before) / (sizes + 1))


def normal_scores(values: Array, classes: Array | None = None) -> Array:
    """Φ⁻¹ of the `rank_shares` of each column.

    >>> normal_scores(np.array([[7], [7], [9]])).round(2).tolist()
    [[-0.32], [-0.32], [0.67]]
    """
    scores = np.empty(values.shape)
    for column, own in zip(values.T, scores.T, strict=True):
        order = column.argsort()
        if classes is None and np.diff(column[order]).all():
            own[order] = untied_scores(len(column))
        else:
            own[:] = ndtri(rank_shares(column, classes))
    return scores


def random_ranks(values: Array, rng: np.random.Generator) -> Array:
    """From 0 to N − 1 in each column. Ties are broken at random, which keeps the MI."""
    ranks = np.empty(values.shape[::-1], np.int32)
    for column, own in zip(values.T, ranks, strict=True):
        shuffled = rng.permutation(len(column))
        own[shuffled[column[shuffled].argsort()]] = np.arange(len(column))
    return ranks.T


@functools.lru_cache(maxsize=2)
def untied_scores(rows: int) -> Array:
    return np.asarray(ndtri(np.arange(1, rows + 1) / (rows + 1)))
