"""Each row's term in the nearest-neighbour estimates. The estimate is their mean.

If `groups` are given, a row's neighbours are sought in the other groups alone, and N in ψ(N) is
the number of rows there, plus one.
"""

import numpy as np
from scipy.special import digamma

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.estimators.classical.neighbours import (
    closer_than,
    distances_to_other_groups,
    marginal_counts,
)
from mibench.estimators.splits import rows_by_class


def kraskov_terms(x: Array, y: Array, k: int, groups: Array | None) -> Array:
    """ψ(k) + ψ(N) − ψ(n_x + 1) − ψ(n_y + 1), for two sets of measurements."""
    others = _rows_in_other_groups(len(x), groups)
    if not len(x) or others.min() < k:
        raise UnsupportedError(f"ksg with k={k} needs at least {k} rows outside each group")
    crowding = digamma(marginal_counts(x, y, k, groups)).sum(axis=0)
    return np.asarray(digamma(k) + digamma(others + 1) - crowding)


def ross_terms(x: Array, codes: Array, k: int, groups: Array | None) -> Array:
    """For measurements and classes. A row whose class occurs in no other group scores 0."""
    radii, classmates = np.ones(len(x)), np.zeros(len(x), int)
    for rows in rows_by_class(codes):
        own = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
        if own.any():
            classmates[rows] = len(rows) - np.bincount(own)[own]
            distances = distances_to_other_groups(x[rows], k, own)
            radii[rows] = distances[np.arange(len(rows)), np.minimum(k, classmates[rows]) - 1]
    if not classmates.any():
        raise UnsupportedError("no class occurs in more than one group or block")
    others = _rows_in_other_groups(len(x), groups)
    ks, weights = classmates.clip(1, k), other_class_weights(codes, classmates, others)
    local = digamma(ks) - weighted_digamma(closer_than(x, radii, groups).clip(1), ks, weights)
    overall = weighted_digamma(others + 1, classmates + 1, weights) - digamma(classmates + 1)
    return np.asarray((local + overall) * (classmates > 0))


def other_class_weights(codes: Array, classmates: Array, others: Array) -> Array:
    """For each row, the weight of other classes' rows that restores the classes' frequencies.

    The rows of a row's own group or stretch of time often have its class. With those left out, the
    class would look rarer than it is, and the estimate could exceed the entropy of the labels.

    Args:
        classmates, others: The possible neighbours of each row: in its class, and in all.
    """
    sizes = np.bincount(codes)[codes]
    own, rest = classmates * (len(codes) - sizes), (others - classmates) * (sizes - 1)
    return np.where((own > 0) & (rest > 0), own / rest.clip(1), 1.0)


def weighted_digamma(counts: Array, own: Array, weights: Array) -> Array:
    """ψ of counts in which the rows beyond the `own` class have these weights.

    The last term makes up for the variance that weighting, unlike sampling, leaves out.
    """
    added = weights * (counts - own).clip(0)
    weighted = np.minimum(counts, own) + added
    return np.asarray(digamma(weighted) - (1 - weights) * added / (2 * weighted**2))


def _rows_in_other_groups(rows: int, groups: Array | None) -> Array:
    return np.full(rows, rows - 1) if groups is None else rows - np.bincount(groups)[groups]
