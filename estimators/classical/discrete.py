"""The plug-in estimator for two sets of labels."""

from dataclasses import dataclass

import numpy as np

from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.estimators import intervals
from mibench.estimators.classical.chance import chance_warnings
from mibench.estimators.variables import repeating_codes

SHUFFLES = 5


@dataclass(frozen=True)
class Discrete(Estimator):
    """The MI of the table of counts. Each distinct row of X, or of Y, is a class.

    >>> x, y = np.array([0, 0, 1]), np.array([0, 1, 1])
    >>> round(Discrete().estimate(x, y, rng=np.random.default_rng()).nats, 5)
    0.17442
    """

    def estimate(
        self, x: Array, y: Array, *, rng: np.random.Generator, groups: Array | None = None
    ) -> Estimate:
        a, b = repeating_codes(x, "x"), repeating_codes(y, "y")
        nats = plug_in(a, b)
        interval = intervals.from_parts(nats, lambda r: plug_in(a[r], b[r]), len(a), rng, groups)
        chance = np.mean([plug_in(a, rng.permutation(b)) for _ in range(SHUFFLES)])
        return Estimate(nats, interval, warnings=chance_warnings(nats, float(chance), len(a)))


def plug_in(a: Array, b: Array) -> float:
    """Counts only the cells that occur, so that many classes need no large table."""
    _, first, joint = np.unique(a * (b.max() + 1) + b, return_index=True, return_counts=True)
    independent = np.bincount(a)[a[first]] * np.bincount(b)[b[first]] / len(a)
    return float(joint @ np.log(joint / independent) / len(a))
