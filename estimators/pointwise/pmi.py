"""Pointwise mutual information, from a critic that learns the density ratio."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from mibench.core.settings import Count, Positive
from mibench.core.types import Array
from mibench.estimators.neural.base import TrainedCritic
from mibench.estimators.neural.bounds import jensen_shannon, unpaired
from mibench.estimators.neural.fitting import Rows, fit_critic, validation_split
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.neural.trainer import Trainer
from mibench.estimators.pointwise.base import PointwiseEstimator
from mibench.estimators.variables import is_labels

ROWS_AT_ONCE = 128


def classifier_likelihood(scores: Tensor) -> Tensor:
    """Of telling the B paired entries from all others. Their prior odds are 1 to B − 1."""
    size = len(scores)
    logits = scores - math.log(size - 1)
    return -softplus(-logits.diagonal()).mean() - (size - 1) * softplus(unpaired(logits)).mean()


def ratio_fit(scores: Tensor) -> Tensor:
    """Minus half the squared error of the density ratio, up to a constant."""
    ratios = _ratios(scores)
    return ratios.diagonal().mean() - unpaired(ratios).square().mean() / 2


def _ratios(scores: Tensor) -> Tensor:
    """Positive, so that they have a logarithm, and 1 at a score of 0."""
    return softplus(scores) / math.log(2)


GAINS = {"js": jensen_shannon, "classifier": classifier_likelihood, "density_ratio": ratio_fit}


@dataclass(frozen=True, kw_only=True)
class Pmi(TrainedCritic, PointwiseEstimator):
    """log p(x, y) − log p(x) p(y), with the defaults of Wongso, Ghosh and Motani.

    Settings:
        method: `js`, `classifier` or `density_ratio`.
    """

    method: Literal["js", "classifier", "density_ratio"] = "js"
    critic: str = "separable"
    width: Count = 512
    hidden_layers: Count = 1
    embedding: Count = 128
    batch_size: Count = 512
    learning_rate: Positive = 1e-3

    def objective(self) -> Objective:
        return Objective(GAINS[self.method])

    def fit(
        self, x: Array, y: Array, *, rng: np.random.Generator, groups: Array | None = None
    ) -> "LearntRatio":
        train, validation = (Rows.of(x[r], y[r]) for r in validation_split(len(x), rng, groups))
        training = self.training()
        has_few_classes = is_labels(y) and y[0].size == 1 and len(np.unique(y)) < self.batch_size
        if has_few_classes and self.critic in ("joint", "separable"):
            training = replace(training, critic=functools.partial(ByClass, training.critic))
        fit = fit_critic(training, train, validation, rng)
        has_learnt = fit.gain > fit.constant_gain  # Something that holds on new rows.
        return LearntRatio(fit.trainer if has_learnt else None, self.method)


class ByClass(nn.Module):
    """For one-hot labels: scores each x with each class, in place of each row's label."""

    def __init__(self, critic: Callable[..., nn.Module], *dims: int, **sizes: int) -> None:
        super().__init__()
        self.inner = critic(*dims, **sizes)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        scores: Tensor = self.inner(x, torch.eye(y.shape[1], device=y.device)) @ y.T
        return scores


class LearntRatio:
    """A `Scorer`. Without a trainer, every pair scores 0."""

    def __init__(self, trainer: Trainer | None, method: str) -> None:
        self.trainer, self._method = trainer, method

    @torch.no_grad()
    def __call__(self, x: Array, y: Array) -> Array:
        if self.trainer is None:
            return np.zeros(len(x))
        rows = Rows.of(x, y)
        scores = rows.x.new_empty(len(x), dtype=torch.float64)
        for own, *pairs in zip(
            *(each.split(ROWS_AT_ONCE) for each in (scores, *rows)), strict=True
        ):
            own.copy_(self.trainer.scores(*pairs).diagonal())
        return as_nats(scores.cpu().numpy(), self._method)


def as_nats(scores: Array, method: str) -> Array:
    if method != "density_ratio":
        return scores
    # Far below 0 the ratio is exp(score), which would round to 0.
    ratios = _ratios(torch.from_numpy(scores.clip(-30))).numpy()
    return np.asarray(np.log(ratios) + (scores + 30).clip(max=0))
