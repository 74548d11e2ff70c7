"""Summarising per-batch values as one estimate, with its interval and warnings."""

import math

import numpy as np

from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.units import to_bits, to_nats
from mibench.estimators import intervals

RUNAWAY_NATS = to_nats(100)
"""Per-batch values that scatter by more than this have diverged, even while they are finite."""

NEAR_CEILING = 0.9
BLOCKS = 20


def runaway_reason(values: Array) -> str | None:
    """Why per-batch values have no meaningful mean, if they have none."""
    if not np.isfinite(values).all():
        return "per-batch values are not all finite"
    with np.errstate(over="ignore"):
        if values.std() > RUNAWAY_NATS:
            return f"per-batch values scatter by more than {to_bits(RUNAWAY_NATS):.0f} bits"
    return None


def summarize(values: Array, ceiling_nats: float = math.inf) -> Estimate:
    """The mean of `values`. Its interval uses block means, since successive batches correlate."""
    mean = float(values.mean())
    blocks = [block.mean() for block in np.array_split(values, min(BLOCKS, len(values)))]
    interval = intervals.from_replicates(mean, np.array(blocks))
    warnings = []
    if mean > NEAR_CEILING * ceiling_nats:
        warnings.append(
            f"the estimate is near its ceiling of {to_bits(ceiling_nats):.2f} bits, so the true "
            "value may be far higher; raise batch_size, and negatives if that is set"
        )
    if to_bits(mean) < -1:
        warnings.append("the value is far below zero: the critic does not fit this data")
    return Estimate(mean, interval, warnings=tuple(warnings))
