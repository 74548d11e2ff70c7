"""The settings that all neural estimators share."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from torch import Tensor

from mibench.core.definitions import source_version
from mibench.core.errors import MibenchError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.settings import Count, Positive
from mibench.core.stream import Stream, StreamResult
from mibench.core.variables import PairedData
from mibench.estimators import CRITICS
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.neural.sample import estimate_sample
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.neural.stream import estimate_stream
from mibench.estimators.neural.trainer import CriticConfig

ARCHITECTURE = ("width", "hidden_layers", "embedding")


@dataclass(frozen=True, kw_only=True)
class TrainedCritic(Estimator):
    """An estimator that trains a critic: a network that scores pairs (x, y).

    Settings:
        critic: `joint`, `separable`, `bilinear`, `inner`, `conditional`, `oracle`, or your own.
        width, hidden_layers: The size of the critic's ReLU networks.
        embedding: The size of the separable critic's outputs.
        batch_size, learning_rate: For Adam.
        standardize: Centre and scale the inputs. By default on for a fixed sample, and off for
            a stream, as in the published set-up.
        max_steps, patience: On a fixed sample, training stops after `max_steps` steps, or
            after `patience` checks without progress on the validation rows.
    """

    critic: str = "joint"
    width: Count = 256
    hidden_layers: Count = 3
    embedding: Count = 32
    batch_size: Count = 64
    learning_rate: Positive = 5e-4
    standardize: bool | None = None
    max_steps: Count = 10_000
    patience: Count = 10

    def __post_init__(self) -> None:
        if self.batch_size < 2:
            raise MibenchError("batch_size=1 leaves no unpaired samples; use 2 or more")
        # Reset the sizes that this critic ignores, so that a grid over them gives one job.
        for key in set(ARCHITECTURE) - set(self._architecture()):
            object.__setattr__(self, key, getattr(type(self), key))

    @abstractmethod
    def objective(self) -> Objective:
        """The critic's training objective."""

    def critic_config(self) -> CriticConfig:
        return CriticConfig(
            self.objective(),
            CRITICS.get(self.critic),
            tuple(self._architecture().items()),
            self.batch_size,
            self.learning_rate,
            self.standardize,
            self.max_steps,
            self.patience,
        )

    def parts_checksum(self) -> str:
        return "" if self.critic in CRITICS.builtins else source_version(CRITICS.get(self.critic))

    def _architecture(self) -> dict[str, int]:
        wanted = inspect.signature(CRITICS.get(self.critic)).parameters
        return {key: getattr(self, key) for key in ARCHITECTURE if key in wanted}


class NeuralEstimator(TrainedCritic):
    """An estimator that trains a critic, and reports a function of its scores.

    The defaults are those of Lee and Rhee (2024), https://arxiv.org/abs/2410.10924
    """

    runs_on_streams = True
    best_offset: ClassVar[float] = 0.0
    """The optimal critic is the pointwise MI plus this constant."""
    must_beat_constant: ClassVar[bool] = False
    """On a fixed sample, report 0 unless the critic is clearly better than a constant one."""

    @abstractmethod
    def value(self, scores: PairScores) -> Tensor:
        """The estimate in nats from the scores of one batch."""

    def ceiling_nats(self, batch_size: float) -> float:
        """The largest possible `value` at this batch size."""
        return math.inf

    def check_applies(self, y_is_labels: bool) -> None:
        """Raise `UnsupportedError` if the estimator does not apply to this kind of y."""

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        return estimate_sample([self], data, rng, interval)[0]

    @property
    def shared_fit_key(self) -> Hashable:
        return self.critic_config()

    def estimate_shared(
        self, group: Sequence[Self], data: PairedData, rng: np.random.Generator
    ) -> list[Estimate]:
        return estimate_sample(group, data, rng)

    def estimate_stream(self, group: Sequence[Self], stream: Stream) -> list[StreamResult]:
        return estimate_stream(group, stream)

    @property
    def needs_oracle(self) -> bool:
        return self.critic == "oracle"
