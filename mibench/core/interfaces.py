"""The two contracts of the suite: a task makes data with known MI, an estimator measures it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mibench.core.results import Covered, Estimate, Quantity, Truth
from mibench.core.seeds import torch_generator
from mibench.core.settings import whole_number

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator

Progress: TypeAlias = Callable[[float], object]
"""Receives the fraction of a piece of work that was done since the last call."""


def no_progress(fraction: float) -> None:
    """A `Progress` for callers that show none."""


class Batch(NamedTuple):
    """Paired rows, and the hidden variables that decide their pointwise MI."""

    x: Tensor
    y: Tensor
    x_latent: Tensor
    y_latent: Tensor


Sampler: TypeAlias = Callable[[int, "torch.Generator"], Batch]
"""Draws the given number of pairs from the given generator."""


class Sample(NamedTuple):
    """Paired rows, with the true pointwise MI of each pair."""

    x: Array
    y: Array
    pointwise_nats: Array


class Task(ABC):
    """A distribution with known MI, or a staircase of them. Subclasses are frozen dataclasses."""

    version: ClassVar[int] = 1
    """Raised whenever the same settings and seed come to give other data."""

    @property
    def levels(self) -> tuple[Task, ...]:
        """The single-level tasks of the staircase, in order."""
        return (self,)

    @property
    @abstractmethod
    def truth(self) -> Truth:
        """The MI of a single-level task."""

    @abstractmethod
    def sampler(self, device: torch.device) -> Sampler:
        """Move what the task needs to `device`, where its batches are then drawn."""

    @abstractmethod
    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        """log p(x, y) − log p(x) p(y), broadcast over all axes but the last."""

    def data_checksum(self) -> str:
        """Load the data that the task draws from, if any, and identify its content."""
        return ""

    def parts_checksum(self) -> str:
        """Check and identify any network that the data passes through."""
        return ""

    @property
    def is_slow_to_draw(self) -> bool:
        """Whether its batches are worth keeping for the next estimator."""
        return False

    def floors_nats(self, device: torch.device, progress: Progress = no_progress) -> list[float]:
        """A lower bound on each level's MI. A task whose truth is a ceiling must find its own."""
        return [level.truth.nats for level in self.levels]

    def preview(self) -> tuple[Array, Array]:
        """What the report draws: two columns for a scatter plot, or two stacks of pictures."""
        x, y, _ = self.sample(500)
        return x.reshape(500, -1)[:, 0], y.reshape(500, -1)[:, 0]

    def draw(self, n: int, rng: Seed) -> Batch:
        """`n` pairs from a single-level task, on the CPU."""
        import torch

        n = whole_number(n, "n", least=1)
        generator = torch_generator(np.random.default_rng(rng), "cpu")
        return self.sampler(torch.device("cpu"))(n, generator)

    def sample(self, n: int, rng: Seed = 0) -> Sample:
        """`n` pairs from a single-level task, as NumPy arrays. Labels are integers."""
        batch = self.draw(n, rng)
        pointwise = self.pointwise_nats(batch.x_latent, batch.y_latent)
        return Sample(batch.x.numpy(), batch.y.numpy(), pointwise.numpy())


class Estimator(ABC):
    """A way to measure dependence from samples alone. Subclasses are frozen dataclasses."""

    quantity: ClassVar[Quantity] = "shannon_mi"
    lower_bound: ClassVar[bool] = False
    reads_labels: ClassVar[bool] = True
    """Whether a few distinct whole numbers from a user are better taken as labels."""
    minds_outliers: ClassVar[bool] = True
    version: ClassVar[int | str] = 1
    """Changed whenever the same settings, data and seed come to give another result."""

    @abstractmethod
    def estimate(
        self, x: Array, y: Array, *, rng: np.random.Generator, groups: Array | None = None
    ) -> Estimate:
        """Estimate from paired rows, which stay untouched.

        Args:
            x, y: Floats for measurements, and integers for labels.
            groups: If given, rows with equal values depend on each other, so that splits and
                intervals must keep them together.
        """

    @property
    def interval_covers(self) -> Covered:
        return "lower_bound" if self.lower_bound else "own_mean"

    def parts_checksum(self) -> str:
        """Identify the code of any part that a user supplied, such as a critic."""
        return ""
