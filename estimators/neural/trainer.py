"""A critic with its optimiser, and a training step that never waits for the device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from mibench.core.errors import MibenchError
from mibench.core.networks.adam import Adam
from mibench.core.seeds import seeded_torch
from mibench.estimators.neural.fast.joint import joint_scores
from mibench.estimators.neural.inputs import preparer
from mibench.estimators.neural.joint import Joint
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.neural.precision import Precision, activations_in, products_in
from mibench.estimators.neural.scores import PairScores, layout_for, partners


@dataclass(frozen=True)
class CriticConfig:
    """Everything that shapes a trained critic. Estimators with equal ones share a critic."""

    objective: Objective
    critic: Callable[..., nn.Module]
    architecture: tuple[tuple[str, int], ...]
    batch_size: int
    learning_rate: float
    standardize: bool | None
    max_steps: int
    patience: int
    negatives: int | None = None
    precision: Precision = "float32"
    training_negatives: int | None = None


class CriticTrainer:
    """Fits a new critic to inputs like `x` and `y`, on their device."""

    def __init__(
        self,
        config: CriticConfig,
        x: Tensor,
        y: Tensor,
        standardize: bool,
        rng: np.random.Generator,
    ) -> None:
        self.prepare_x, self.prepare_y = preparer(x, standardize), preparer(y, standardize)
        dims = self.prepare_x(x[:1]).shape[1], self.prepare_y(y[:1]).shape[1]
        with seeded_torch(rng):
            critic = config.critic(*dims, **dict(config.architecture))
        self.config, self.critic = config, critic.to(x.device)
        self.optimizer = Adam(self.critic.parameters())
        self._memory = torch.full((), torch.nan, device=x.device)

    def scores(self, x: Tensor, y: Tensor) -> PairScores:
        with products_in(self.config.precision, x.device):
            return self.score_prepared(self.prepare_x(x), self.prepare_y(y))

    def score_prepared(
        self, x: Tensor, y: Tensor, weights: dict[str, Tensor] | None = None
    ) -> PairScores:
        """Score prepared inputs with the critic's own weights, or with `weights` in their place."""
        negatives = self.config.negatives
        if type(self.critic) is Joint:  # It computes only the pairs that are needed.
            values = self._call_critic(weights, x, y, partners(len(x), negatives, x.device))
            return PairScores(values, layout_for(len(x), negatives))
        if (values := self._call_critic(weights, x, y)).shape != (len(x), len(y)):
            raise MibenchError(
                f"a critic must score all {len(x)} × {len(y)} pairs, not give {tuple(values.shape)}"
            )
        return PairScores.with_negatives(values, negatives)

    def step(self, x: Tensor, y: Tensor) -> tuple[PairScores, Tensor]:
        """Learn from one batch. Returns its scores and its loss from before the update."""
        with torch.enable_grad(), products_in(self.config.precision, x.device):
            scores = self.score_prepared(self.prepare_x(x), self.prepare_y(y))
            loss = self.config.objective.loss(scores, self._memory)
            self.optimizer.step(loss, self.config.learning_rate)
        return scores.with_values(scores.values.detach()), loss.detach()

    def _call_critic(self, weights: dict[str, Tensor] | None, x: Tensor, *others: Any) -> Tensor:
        values: Tensor
        with activations_in(self.config.precision, x.device):
            if weights:
                values = functional_call(self.critic, weights, (x, *others))
            elif type(self.critic) is Joint:
                is_rounded = self.config.precision != "float32"
                values = joint_scores(self.critic, x, others[0], others[1], is_rounded)
            else:
                values = self.critic(x, *others)
        return values.float() if self.config.precision == "bf16" else values
