"""Pointwise estimators, and the adapter that makes a mean of their scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, PointwiseEstimate
from mibench.core.types import Array
from mibench.estimators import intervals
from mibench.estimators.splits import require_rows, split, take
from mibench.estimators.variables import Classes, is_labels, repeating_codes

Scorer = Callable[[Array, Array], Array]
"""Gives the nats of each pair of rows."""


@dataclass(frozen=True, kw_only=True)
class PointwiseEstimator(Estimator):
    """Each row is scored by a fit to other rows, and the estimate is the mean of the scores.

    Settings:
        folds: The number of fits. Each leaves out, and then scores, its share of the rows.
    """

    folds: Annotated[int, Ge(2)] = 4

    @abstractmethod
    def fit(
        self, x: Array, y: Array, *, rng: np.random.Generator, groups: Array | None = None
    ) -> Scorer:
        """Learn from paired rows to score others."""

    def estimate(
        self, x: Array, y: Array, *, rng: np.random.Generator, groups: Array | None = None
    ) -> Estimate:
        require_rows(len(x))
        if is_labels(y):
            repeating_codes(y, "y")
        pointwise = np.empty(len(x))
        for held_out in split(len(x), [1] * self.folds, rng, groups):
            rest = np.setdiff1d(np.arange(len(x)), held_out)
            scorer = self.fit(x[rest], y[rest], rng=rng, groups=take(groups, rest))
            pointwise[held_out] = scorer(x[held_out], y[held_out])
        interval = intervals.of_mean(pointwise, groups)
        return PointwiseEstimate(float(pointwise.mean()), interval, pointwise_nats=pointwise)


class LabelScorer(ABC):
    """A `Scorer` against labels, which can score every class for an x."""

    classes: Classes

    @abstractmethod
    def all_classes(self, x: Array) -> Array:
        """(N, classes) nats."""

    def __call__(self, x: Array, y: Array) -> Array:
        """A class that training never saw scores 0."""
        codes = self.classes.lookup(y)
        chunks = np.array_split(np.arange(len(x)), 1 + len(x) * len(self.classes) // 2**22)
        nats = [self.all_classes(x[rows])[np.arange(len(rows)), codes[rows]] for rows in chunks]
        return np.where(codes >= 0, np.concatenate(nats), 0)
