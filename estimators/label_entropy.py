"""The entropy of labels, which their MI with any variable cannot exceed."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from mibench.core.types import Array
from mibench.estimators.intervals import standard_error


class LabelEntropy(NamedTuple):
    """An estimate of the entropy, and its upper confidence limit."""

    nats: float
    most_nats: float


UNLIMITED = LabelEntropy(math.inf, math.inf)
"""For data without labels."""


def label_entropy(codes: Array, groups: Array | None = None) -> LabelEntropy:
    """The Miller–Madow estimate. The limit allows for one unseen class for each class seen once.

    Args:
        codes: Each row's class, numbered from 0 without gaps.
    """
    counts = np.bincount(codes)
    shares, unseen = counts / len(codes), np.count_nonzero(counts == 1)
    entropy = float(entr(shares).sum()) + (len(counts) - 1) / (2 * len(codes))
    margin = 2 * standard_error(np.log(shares[codes]), groups)
    limit = math.log(len(counts) + unseen)
    most = entropy + margin + (2 * unseen + 2) / len(codes)
    return LabelEntropy(min(entropy, limit), min(most, limit))
