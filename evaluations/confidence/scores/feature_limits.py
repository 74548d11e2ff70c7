"""Limits for features, so that one which barely varied in training cannot swamp the others.

The pointwise scores standardise each feature. A ReLU unit that is almost always 0 in training
then gets a huge scale, and a single later activation would decide the score and its temperature.
"""

import numpy as np

from mibench.core.types import Array

RARE_ROWS = 10
LEAST_INNER_SHARE = 0.05
DEVIATIONS = 6


def feature_limits(features: Array) -> Array:
    """(2, D): the lowest and the highest value to which each feature is clipped.

    They span the training values, and at least 6 standard deviations on either side of the mean.
    If a feature's range comes almost wholly from its 10 most extreme rows at each end, they span
    only the other rows.
    """
    rare = min(RARE_ROWS, len(features) // 20)
    ranks = [0, rare, len(features) - 1 - rare, len(features) - 1]
    lowest, low, high, highest = np.partition(features, ranks, axis=0)[ranks]
    mean, reach = features.mean(axis=0), DEVIATIONS * features.std(axis=0)
    usual = [np.minimum(lowest, mean - reach), np.maximum(highest, mean + reach)]
    return np.where(high - low <= LEAST_INNER_SHARE * (highest - lowest), [low, high], usual)
