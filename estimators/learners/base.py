"""The estimator that trains a learner, under either protocol."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.settings import Count, Positive
from mibench.core.stream import Stream, StreamResult
from mibench.core.variables import PairedData
from mibench.estimators.learners.contract import Setup, Tensors
from mibench.estimators.learners.sample import learn_sample
from mibench.estimators.learners.stream import learn_stream


@dataclass(frozen=True, kw_only=True)
class LearnerEstimator(Estimator):
    """An estimator that updates a model on batches, and reads it out on rows that it has not seen.

    Settings:
        batch_size, learning_rate: For Adam.
        max_steps, patience: On a fixed sample, training stops after `max_steps` steps, or
            after at least `patience` checks without a lower loss on the validation rows.
            By default `max_steps` grows with the square root of the number of rows.
    """

    runs_on_streams = True
    steps_per_root_row: ClassVar[float] = 50
    """The default `max_steps` is this times √rows."""

    batch_size: Count = 64
    learning_rate: Positive = 1e-3
    max_steps: Count | None = None
    patience: Count = 10

    @abstractmethod
    def set_up(self, train: Tensors, validation: Tensors | None, rng: np.random.Generator) -> Setup:
        """Build a learner for rows like `train`. A stream has no validation rows."""

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        return learn_sample(
            self.set_up,
            data,
            rng,
            batch_size=self.batch_size,
            max_steps=self.max_steps or round(self.steps_per_root_row * math.sqrt(len(data))),
            patience=self.patience,
            interval=interval,
        )

    def estimate_stream(self, group: Sequence[Self], stream: Stream) -> list[StreamResult]:
        return [learn_stream(self.set_up, stream, self.batch_size)]
