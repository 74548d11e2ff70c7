"""From a run of per-batch values to one estimate, with its interval and warnings."""

import math

import numpy as np
from scipy.special import stdtrit

from mibench.core.interfaces import Array
from mibench.core.results import Estimate
from mibench.core.units import to_bits, to_nats

RUNAWAY_NATS = to_nats(100)
"""Per-batch values that scatter by more than this have diverged, even while they are finite."""

NEAR_CEILING = 0.9
BLOCKS = 20


def has_run_away(values: Array) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return not values.std() <= RUNAWAY_NATS


def summarize(values: Array, ceiling_nats: float = math.inf) -> Estimate:
    """The mean of `values`, with a t interval over blocks, as neighbours may be correlated."""
    mean = float(values.mean())
    interval = None
    if (count := min(BLOCKS, len(values))) > 1:
        blocks = np.array([block.mean() for block in np.array_split(values, count)])
        margin = float(stdtrit(count - 1, 0.975) * blocks.std(ddof=1) / math.sqrt(count))
        interval = (mean - margin, mean + margin)
    warnings = []
    if mean > NEAR_CEILING * ceiling_nats:
        warnings.append(
            f"the estimate is near its ceiling of log(batch size) = {to_bits(ceiling_nats):.2f} "
            "bits, so the true value may be far higher; raise batch_size"
        )
    if to_bits(mean) < -1:
        warnings.append("MI is never negative: the critic does not fit this data")
    return Estimate(mean, interval, warnings=tuple(warnings))
