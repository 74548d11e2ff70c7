"""From a model's values on the test set to an estimate."""

from collections.abc import Callable

import numpy as np

from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.estimators.intervals import Interval

ROUNDING_NATS = 1e-6
NOTHING_FOUND = "the fitted model has no dependence; one may still exist that these rows miss"


def held_out_estimate(values: Array, interval: Callable[[], Interval | None]) -> Estimate:
    """The mean of `values`. If all are zero it has no interval, as one of no width misleads."""
    if not np.isfinite(values).all():
        return Estimate.failed("diverged", "on held-out rows, the values are not all finite")
    if np.abs(values).max() < ROUNDING_NATS:
        return Estimate(0.0, warnings=(NOTHING_FOUND,))
    return Estimate(float(values.mean()), interval())
