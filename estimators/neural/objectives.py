"""What a critic is trained for, which need not be what its estimator reports."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from mibench.estimators.neural.bounds import log_partition

ScoreFunction = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Objective:
    """Maximise `gain`. Estimators with equal objectives can share a training."""

    gain: ScoreFunction

    def new_loss(self) -> ScoreFunction:
        """The loss of one training, which may keep state from step to step."""
        return lambda scores: -self.gain(scores)


@dataclass(frozen=True)
class MineObjective(Objective):
    """DV's gradient, with a moving average of E[e^f] in its denominator (Belghazi et al., 2018)."""

    decay: float

    def new_loss(self) -> ScoreFunction:
        log_average: Tensor | None = None

        def loss(scores: Tensor) -> Tensor:
            nonlocal log_average
            current = log_partition(scores)
            if log_average is None:
                log_average = current.detach()
            else:
                log_average = torch.logaddexp(
                    log_average + math.log(self.decay), current.detach() + math.log1p(-self.decay)
                )
            return (current - log_average).exp() - scores.diagonal().mean()

        return loss
