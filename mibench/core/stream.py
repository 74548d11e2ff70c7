"""What an estimator sees of a task in the stream protocol, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from mibench.core.results import Estimate
from mibench.core.types import Array, Progress
from mibench.core.variables import Oracle

if TYPE_CHECKING:
    import torch

Pairs: TypeAlias = tuple["torch.Tensor", "torch.Tensor"]
"""A batch of paired rows (x, y). Labels have an integer dtype."""

PairSampler: TypeAlias = Callable[[int, "torch.Generator"], Pairs]


class Stream(ABC):
    """Fresh pairs from each level of a task in turn, on the device of the job.

    Attributes:
        level_steps: How many training steps each level lasts.
        is_slow_to_draw: Whether the pairs pass through a network, such as an encoder.
    """

    level_steps: Sequence[int]
    is_slow_to_draw: bool
    progress: Progress

    @abstractmethod
    def batches(self, size: int) -> Iterator[Pairs]:
        """One batch for each step. Every estimator with this batch size gets the same ones."""

    @abstractmethod
    def oracle_batches(self, size: int) -> Iterator[tuple[Pairs, Oracle]]:
        """The same batches with their true pointwise MI, for an estimator that `needs_oracle`."""

    @abstractmethod
    def samplers(self) -> Iterator[PairSampler]:
        """A sampler for each level, for an estimator that draws its batches itself."""

    @abstractmethod
    def new_generator(self) -> torch.Generator:
        """The generator for those samplers, at its start."""

    @abstractmethod
    def rng(self, purpose: str = "estimator") -> np.random.Generator:
        """A new generator for the estimator's own randomness, which the data does not depend on."""


class StreamLevel(NamedTuple):
    """An estimator's answer on one level.

    Attributes:
        evaluation_pairs: How many pairs it drew beyond those that it trained on.
    """

    estimate: Estimate
    seconds: float
    evaluation_pairs: int = 0


class StreamResult(NamedTuple):
    """An estimator's answer on each level, and its per-batch estimates if it makes any."""

    levels: Sequence[StreamLevel]
    trace_nats: Array | None = None
