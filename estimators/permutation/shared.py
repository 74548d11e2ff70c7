"""Tests of many pairs of columns, by an estimator whose estimates are `WeighedEstimate`s.

Its null distribution depends only on the sizes of each column's ties, so pairs with equal ties
share one. Its Bayes factor carries a p-value below what the permutations can resolve.
"""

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
COARSE_SHARE = 0.05
"""If both columns have ties this large, the null is lumpy, and only Markov's bound is safe."""

SAMPLES_FOR_EACH_PAIR = 5
MOST_SHARED = 4000


class SharedNulls:
    """The null samples of one question's tests. Threads may use it at once.

    Args:
        partner: Pairs of a column without ties, and a column with the ties of this one, share
            their null samples. Each other pair draws its own.
        pairs: The number of tests. A shared null's own error would bias them all alike, so it gets
            more samples.
    """

    def __init__(
        self, estimator: Estimator, permutations: int, seed: int, partner: Variable, pairs: int
    ) -> None:
        self._estimator, self._permutations, self._seed = estimator, permutations, seed
        self._most_shared = max(permutations, min(SAMPLES_FOR_EACH_PAIR * pairs, MOST_SHARED))
        self._partner = partner
        self._stages: dict[Hashable, Array] = {}
        self._lock = threading.Lock()

    def test(self, data: PairedData, estimate: WeighedEstimate) -> Significance:
        """For independent rows. It stops early, as `permutation_test` can."""
        x, y = sorted(data.sides, key=lambda side: (side.is_tied, side.is_labels))
        is_shared = not x.is_tied and np.array_equal(y.counts, self._partner.counts)
        most, nats = self._most_shared if is_shared else self._permutations, estimate.nats or 0.0
        enough = max(ENOUGH_EXCEEDANCES, most // 20) if is_shared else ENOUGH_EXCEEDANCES
        null, count = np.empty((0, 2)), 0
        while (done := len(null)) < most and count < enough:
            size = min(most - done, max(FIRST_STAGE, done))
            # Other data must get other samples, or their error would be the same for every table.
            if is_shared:
                stage = self._shared(x, y, done, size)
            else:
                stage = self._draw(x, y, size, derive_rng("null", self._seed, f"{nats:.6g}", done))
            null = np.vstack([null, stage])
            count = int(np.count_nonzero(null[:, 0] >= nats * (1 - 1e-9)))
        p_value, tail = (1 + count) / (1 + len(null)), max(TAIL, 1 / (1 + most))
        if p_value <= tail:
            p_value = min(tail, _tail_p_value(estimate.log_factor, null[:, 1]))
            if all(side.counts.max() > len(side) * COARSE_SHARE for side in (x, y)):
                p_value = min(tail, max(p_value, bounded_p_value(estimate)))
        distance = (nats - null[:, 0].mean()) / (null[:, 0].std() + 1e-12)
        name = f"{len(null):,} permutations of the rows"
        return Significance(p_value, name, null[:, 0], float(distance), ())

    def _shared(self, x: Variable, y: Variable, done: int, size: int) -> Array:
        with self._lock:
            if (key := (y.is_labels, y.is_ordered, done)) not in self._stages:
                content = np.sort(self._partner.values, axis=0).tobytes().hex()
                rng = derive_rng("null", self._seed, content, done)
                self._stages[key] = self._draw(x, y, size, rng)
            return self._stages[key]

    def _draw(self, x: Variable, y: Variable, size: int, rng: np.random.Generator) -> Array:
        """The value and the log Bayes factor of each null sample."""
        x, y = (replace(side, values=np.sort(side.values, axis=0)) for side in (x, y))
        detector, rows = self._estimator.detectors(PairedData(x, y))[0], []
        for _ in range(size):
            sample = PairedData(x.take(rng.permutation(len(x))), y)
            estimate = detector.estimate(sample, rng, interval=False)
            assert isinstance(estimate, WeighedEstimate)
            rows.append((estimate.nats, estimate.log_factor))
        return np.array(rows)


def bounded_p_value(estimate: WeighedEstimate) -> float:
    """By Markov's inequality, without any permutation. It is mostly far too high.

    The factor of 3 allows for the Bayes factor's own error where a few rare values coincide.
    """
    return max(math.exp(min(0.0, math.log(3) - estimate.log_factor)), LEAST_P_VALUE)


def _tail_p_value(log_factor: float, null: Array) -> float:
    """Beyond the tenth largest null value, the chance of a factor t falls at least as 1/t."""
    count = min(ENOUGH_EXCEEDANCES, len(null))
    if (excess := log_factor - np.sort(null)[-count]) <= 0:
        return (1 + int(np.count_nonzero(null >= log_factor))) / (1 + len(null))
    return max((1 + count) / (1 + len(null)) * math.exp(-excess), LEAST_P_VALUE)
