"""Tests of many pairs of columns, by an estimator whose estimates are `WeighedEstimate`s.

Its null distribution depends only on the sizes of each column's ties, so pairs with equal ties
share one. Its Bayes factor carries a p-value below what the permutations can resolve.
"""

import hashlib
import math
import threading
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from mibench.core.estimator import Estimator
from mibench.core.results import WeighedEstimate
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.permutation.significance import (
    ENOUGH_EXCEEDANCES,
    FIRST_STAGE,
    Significance,
)

TAIL = 0.01
"""Among values that are this rare by chance, the Bayes factor decides the p-value."""

LEAST_P_VALUE = 1e-300


class SharedNulls:
    """The null samples of one question's tests. Threads may use it at once."""

    def __init__(self, estimator: Estimator, permutations: int, seed: int) -> None:
        self._estimator, self._permutations, self._seed = estimator, permutations, seed
        self._stages: dict[Hashable, Array] = {}
        self._lock = threading.Lock()

    def test(self, data: PairedData, estimate: WeighedEstimate) -> Significance:
        """For independent rows. It stops early, as `permutation_test` can."""
        sides, nats = sorted(data.sides, key=_ties), estimate.nats or 0.0
        null, count = np.empty((0, 2)), 0
        while len(null) < self._permutations and count < ENOUGH_EXCEEDANCES:
            null = np.vstack([null, self._stage(sides, len(null))])
            count = int(np.count_nonzero(null[:, 0] >= nats * (1 - 1e-9)))
        p_value, tail = (1 + count) / (1 + len(null)), max(TAIL, 1 / (1 + self._permutations))
        if p_value <= tail:
            p_value = min(tail, _tail_p_value(estimate.log_factor, null[:, 1]))
        distance = (nats - null[:, 0].mean()) / (null[:, 0].std() + 1e-12)
        return Significance(p_value, "permutations of the rows", null[:, 0], float(distance), ())

    def _stage(self, sides: list[Variable], done: int) -> Array:
        if all(side.is_tied for side in sides):  # Such ties seldom recur.
            return self._draw(sides, done)
        with self._lock:
            if (key := (*map(_ties, sides), done)) not in self._stages:
                self._stages[key] = self._draw(sides, done)
            return self._stages[key]

    def _draw(self, sides: list[Variable], done: int) -> Array:
        """The value and the log Bayes factor of the next null samples."""
        rng, rows = derive_rng("shared null", self._seed, done), []
        x, y = (replace(side, values=np.sort(side.values, axis=0)) for side in sides)
        for _ in range(min(self._permutations - done, max(FIRST_STAGE, done))):
            sample = PairedData(x, y.take(rng.permutation(len(y))))
            estimate = self._estimator.detectors(sample)[0].estimate(sample, rng, interval=False)
            assert isinstance(estimate, WeighedEstimate)
            rows.append((estimate.nats, estimate.log_factor))
        return np.array(rows)


def bounded_p_value(estimate: WeighedEstimate) -> float:
    """By Markov's inequality, without any permutation. It is some tens of times too high."""
    return max(math.exp(-max(0.0, estimate.log_factor)), LEAST_P_VALUE)


def _tail_p_value(log_factor: float, null: Array) -> float:
    """Beyond the tenth largest null value, the chance of a factor t falls at least as 1/t."""
    count = min(ENOUGH_EXCEEDANCES, len(null))
    if (excess := log_factor - np.sort(null)[-count]) <= 0:
        return (1 + int(np.count_nonzero(null >= log_factor))) / (1 + len(null))
    return max((1 + count) / (1 + len(null)) * math.exp(-excess), LEAST_P_VALUE)


def _ties(side: Variable) -> tuple[bool, bool, bytes]:
    return side.is_labels, side.is_ordered, hashlib.blake2b(side.counts.tobytes()).digest()
