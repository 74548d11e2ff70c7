"""The one trainer: a critic, its optimiser, and a step that never waits for the device."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError
from mibench.core.seeds import seeded_torch
from mibench.estimators.neural.inputs import preparer
from mibench.estimators.neural.objectives import Objective


@dataclass(frozen=True)
class Training:
    """Everything that shapes a trained critic. Estimators with equal trainings share one."""

    objective: Objective
    critic: Callable[..., nn.Module]
    architecture: tuple[tuple[str, int], ...]
    batch_size: int
    learning_rate: float
    standardize: bool | None
    max_steps: int
    patience: int


class Trainer:
    """Fits a new critic to inputs like `x` and `y`, on their device."""

    def __init__(
        self, training: Training, x: Tensor, y: Tensor, standardize: bool, rng: np.random.Generator
    ) -> None:
        self.prepare_x, self.prepare_y = preparer(x, standardize), preparer(y, standardize)
        dims = self.prepare_x(x[:1]).shape[1], self.prepare_y(y[:1]).shape[1]
        with seeded_torch(rng):
            critic = training.critic(*dims, **dict(training.architecture))
        self.critic: nn.Module = critic.to(x.device)
        self._loss = training.objective.new_loss()
        self.optimizer = None
        if parameters := list(self.critic.parameters()):
            self.optimizer = torch.optim.Adam(parameters, training.learning_rate, fused=True)
        keep_freed_memory()

    def scores(self, x: Tensor, y: Tensor) -> Tensor:
        scores: Tensor = self.critic(self.prepare_x(x), self.prepare_y(y))
        if scores.shape != (len(x), len(y)):
            raise MibenchError(
                f"a critic must score all {len(x)} × {len(y)} pairs, not give {tuple(scores.shape)}"
            )
        return scores

    def step(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Learn from one batch. Returns its scores and its loss from before the update."""
        with torch.enable_grad():
            scores = self.scores(x, y)
            loss = self._loss(scores)
        if self.optimizer:
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        return scores.detach(), loss.detach()


def keep_freed_memory() -> None:
    """Stop glibc from giving each step's gradients back to the kernel, to fault them in again.

    Its thresholds rise to the largest block yet freed, up to 32 MiB: see mallopt(3).
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)
