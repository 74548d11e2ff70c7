"""Pointwise mutual information, from a critic that learns the density ratio."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.settings import Count, Positive
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.neural.base import TrainedCritic
from mibench.estimators.neural.fast.joint import joint_scores
from mibench.estimators.neural.fitting import Rows, fit_critic
from mibench.estimators.neural.joint import Joint
from mibench.estimators.neural.objectives import (
    Objective,
    as_ratios,
    classifier_likelihood,
    jensen_shannon,
    ratio_fit,
)
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.estimators.pointwise.base import PointwiseEstimator
from mibench.estimators.splits import validation_split

ROWS_AT_ONCE = 128


GAINS = {"js": jensen_shannon, "classifier": classifier_likelihood, "density_ratio": ratio_fit}


@dataclass(frozen=True, kw_only=True)
class Pmi(TrainedCritic, PointwiseEstimator):
    """Pointwise MI, log p(x, y) − log p(x) p(y), from a critic that learns the density ratio.

    The defaults are those of Wongso, Ghosh and Motani.
    The three ways to train the critic are from Tsai et al. (2020), https://arxiv.org/abs/2006.05553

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

    def fit(self, data: PairedData, rng: np.random.Generator) -> "LearntRatio":
        train, validation = (
            Rows.chosen(data, rows) for rows in validation_split(len(data), rng, data.groups)
        )
        config, y = self.critic_config(), data.y
        has_few_classes = (
            y.is_labels and y.width == 1 and len(np.unique(y.values)) < self.batch_size
        )
        if has_few_classes and self.critic in ("joint", "separable"):
            config = replace(config, critic=functools.partial(ByClass, config.critic))
        fitted = fit_critic(config, train, validation, rng)
        has_learnt = fitted.gain > fitted.constant_gain
        return LearntRatio(fitted.trainer if has_learnt else None, self.method)


class ByClass(nn.Module):
    """A faster critic for one-hot labels, which scores each x once with each class."""

    def __init__(self, critic: Callable[..., nn.Module], *dims: int, **sizes: int) -> None:
        super().__init__()
        self.inner = critic(*dims, **sizes)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        critic = (
            functools.partial(joint_scores, self.inner)
            if isinstance(self.inner, Joint)
            else self.inner
        )
        scores: Tensor = critic(x, torch.eye(y.shape[1], device=y.device)) @ y.T
        return scores


class LearntRatio:
    """Scores pairs with a trained critic, in nats. Without a trainer, every pair scores 0."""

    def __init__(self, trainer: CriticTrainer | None, method: str) -> None:
        self.trainer, self._method = trainer, method

    @torch.no_grad()
    def __call__(self, x: Array, y: Array) -> Array:
        if self.trainer is None:
            return np.zeros(len(x))
        rows = Rows.of(x, y)
        scores = rows.x.new_empty(len(x), dtype=torch.float64)
        for chunk, *pairs in zip(
            *(each.split(ROWS_AT_ONCE) for each in (scores, *rows)), strict=True
        ):
            chunk.copy_(self.trainer.scores(*pairs).positive)
        return as_nats(scores.cpu().numpy(), self._method)


def as_nats(scores: Array, method: str) -> Array:
    """The log density ratio, from the scores of a critic that was trained by `method`."""
    if method != "density_ratio":
        return scores
    # Far below 0 the ratio is exp(score), which would round to 0.
    ratios = as_ratios(torch.from_numpy(scores.clip(-30))).numpy()
    return np.asarray(np.log(ratios) + (scores + 30).clip(max=0))
