"""The contract of a task: a distribution whose MI is known."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeAlias

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.limits import check_cells
from mibench.core.networks.torch_state import standard_torch_state
from mibench.core.results import Truth
from mibench.core.seeds import torch_generator
from mibench.core.settings import whole_number
from mibench.core.types import Array, Progress, Seed, no_progress

if TYPE_CHECKING:
    import torch
    from torch import Tensor


ROWS_NEVER_TOO_MANY = 2000
"""Before a larger sample is drawn, a few rows show its width."""


class Batch(NamedTuple):
    """Paired rows, and the hidden variables that decide their pointwise MI.

    Attributes:
        given: The condition of each row, if the task has one.
    """

    x: Tensor
    y: Tensor
    x_latent: Tensor
    y_latent: Tensor
    given: Tensor | None = None

    @classmethod
    def of(cls, x: Tensor, y: Tensor, given: Tensor | None = None) -> Batch:
        """A batch in which nothing is hidden."""
        return cls(x, y, x, y, given)


Sampler: TypeAlias = Callable[[int, "torch.Generator"], Batch]
"""Draws the given number of pairs from the given generator."""


class Sample(NamedTuple):
    """Paired rows, with the true pointwise MI of each pair if the task knows it."""

    x: Array
    y: Array
    pointwise_nats: Array | None


class ConditionalSample(NamedTuple):
    """The rows of a task whose truth is I(X; Y | given)."""

    x: Array
    y: Array
    given: Array


class Task(ABC):
    """A distribution with known MI, or a staircase of them. Subclasses are frozen dataclasses."""

    version: ClassVar[int | str] = 1
    """Raised whenever the same settings and seed come to give other data."""
    has_condition: ClassVar[bool] = False
    """Whether its batches hold a condition Z, so that its truth is I(X; Y | Z)."""
    is_series: ClassVar[bool] = False
    """Whether the rows of a batch are consecutive steps in time."""

    @property
    def levels(self) -> tuple[Task, ...]:
        """The single-level tasks of the staircase, in order."""
        return (self,)

    @property
    @abstractmethod
    def truth(self) -> Truth:
        """The MI of a single-level task."""

    @property
    def rows(self) -> int | None:
        """The sample size that the task suggests for itself, if it has one."""
        return None

    @abstractmethod
    def sampler(self, device: torch.device) -> Sampler:
        """Move what the task needs to `device`, where its batches are then drawn."""

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        """log p(x, y) − log p(x) p(y), broadcast over all axes but the last. It is optional."""
        raise UnsupportedError("this task does not know its true pointwise MI")

    def pointwise_nats_of(self, batch: Batch) -> Array | None:
        """The true pointwise MI of each pair, or None if the task does not know it."""
        try:
            return self.pointwise_nats(batch.x_latent, batch.y_latent).numpy()
        except UnsupportedError:
            return None

    def sample_warnings(self, n: int) -> tuple[str, ...]:
        """What a reader should know about any estimate from a fixed sample of `n` rows."""
        return ()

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
        with standard_torch_state():
            sampler = self.sampler(torch.device("cpu"))
            if n > ROWS_NEVER_TOO_MANY:
                few = sampler(16, torch.Generator())
                check_cells(n, few.x[0].numel() + few.y[0].numel(), "use fewer samples")
            return sampler(n, generator)

    def sample(self, n: int, rng: Seed = 0) -> Sample | ConditionalSample:
        """`n` pairs from a single-level task, as NumPy arrays. Labels are integers."""
        batch = self.draw(n, rng)
        if batch.given is not None:
            return ConditionalSample(batch.x.numpy(), batch.y.numpy(), batch.given.numpy())
        return Sample(batch.x.numpy(), batch.y.numpy(), self.pointwise_nats_of(batch))
