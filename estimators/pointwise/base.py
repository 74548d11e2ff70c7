"""The base of pointwise estimators, which score each row by cross-validation."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from mibench.core.columns import Classes, repeating_codes
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, PointwiseEstimate
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.splits import require_rows, split

PairScorer = Callable[[Array, Array], Array]
"""Gives the nats of each pair of rows."""


@dataclass(frozen=True, kw_only=True)
class PointwiseEstimator(Estimator):
    """Each row is scored by a model of the other folds, and the estimate is the mean score.

    Settings:
        folds: The number of cross-validation folds.
    """

    folds: Annotated[int, Ge(2)] = 4

    @abstractmethod
    def fit(self, data: PairedData, rng: np.random.Generator) -> PairScorer:
        """Fit to these rows, and return a function that scores new pairs."""

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        require_rows(len(data))
        if data.y.is_labels:
            repeating_codes(data.y.values, data.y.name)
        pointwise = np.empty(len(data))
        for held_out in split(len(data), [1] * self.folds, rng, data.groups):
            scorer = self.fit(data.take(np.setdiff1d(np.arange(len(data)), held_out)), rng)
            pointwise[held_out] = scorer(data.x.values[held_out], data.y.values[held_out])
        ends = intervals.of_mean(pointwise, data.groups)
        return PointwiseEstimate(float(pointwise.mean()), ends, pointwise_nats=pointwise)


class LabelScorer(ABC):
    """A `PairScorer` against labels, which can score every class for an x."""

    classes: Classes

    @abstractmethod
    def all_classes(self, x: Array) -> Array:
        """The (N, classes) scores of each row with each class, in nats."""

    def __call__(self, x: Array, y: Array) -> Array:
        """The score of each pair. A class that is missing from the training set scores 0."""
        codes = self.classes.lookup(y)
        chunks = np.array_split(np.arange(len(x)), 1 + len(x) * len(self.classes) // 2**22)
        nats = [self.all_classes(x[rows])[np.arange(len(rows)), codes[rows]] for rows in chunks]
        return np.where(codes >= 0, np.concatenate(nats), 0)
