"""Keeping a density model from overshooting through a poor model of the marginal.

log q(y|x) − log q(y) exceeds the MI whenever q(y) fits worse than q(y|x) does. The mean of q(y|x′)
over other rows x′ is a marginal that cannot flatter the model: with it the value is the InfoNCE
bound, which stops near the logarithm of the number of rows. Anything above that bound rests on
q(y), and is trusted as far as q(y) passes a test of fit.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mibench.core.types import Array
from mibench.estimators.auto.candidates import floored

ENTRIES_AT_ONCE = 2**17
LOWEST_EXPONENT = -60.0
EMPIRICAL_SHARES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99, 0.999)
MISFIT_MARGIN = 4.0
"""The Edgeworth approximation reads up to about this many times too low."""


class CheckedRatios(NamedTuple):
    """A value for each row, how far their mean may overshoot, and the part that was cut off."""

    values: Array
    overshoot: float
    distrusted: float


def log_mean_ratios(log_ratios: Callable[[Array], Array], rows: Array, others: Array) -> Array:
    """For each of `rows`, the log of the mean ratio of its y with the x of `others` but itself.

    Args:
        log_ratios: For some of the rows, their (rows, others) values of log q(y|x′) − log q(y).
    """
    means = []
    for chunk in np.array_split(rows, 1 + len(rows) * len(others) // ENTRIES_AT_ONCE):
        values = log_ratios(chunk)
        values[chunk[:, None] == others] = -np.inf
        largest = values.max(axis=1, keepdims=True)
        shifted = np.maximum(values - largest, LOWEST_EXPONENT, dtype=np.float32)
        means.append(largest[:, 0] + np.log(np.exp(shifted).sum(axis=1) / (len(others) - 1)))
    return np.concatenate(means)


def check_ratios(
    paired: Array, unpaired: Array, others: int, misfit: float, rows: int
) -> CheckedRatios:
    """Correct a model's log ratios for the errors of its marginal.

    Args:
        paired: log q(y|x) − log q(y) for each row.
        unpaired: Its `log_mean_ratios` over `others` rows.
        misfit: The divergence of the true marginal from q(y), by a test of fit.
    """
    paired, unpaired = floored(paired, rows), floored(unpaired, rows)
    bound = paired - np.logaddexp(paired, unpaired + math.log(others - 1)) + math.log(others)
    # The marginal is the blend of the model's own and the empirical one that fits y best.
    gains = [np.logaddexp(math.log(s) + unpaired, math.log1p(-s)) for s in EMPIRICAL_SHARES[1:]]
    modelled = paired - max([np.zeros_like(paired), *gains], key=np.mean)
    if (excess := float((modelled - bound).mean())) <= 0:
        return CheckedRatios(modelled, 0.0, 0.0)
    distrusted = min(excess, misfit)
    values = modelled + (bound - modelled) * distrusted / excess
    return CheckedRatios(values, min(excess - distrusted, MISFIT_MARGIN * misfit), distrusted)
