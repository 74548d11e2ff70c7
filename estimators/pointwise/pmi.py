"""Pointwise mutual information, from a critic that learns the density ratio."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from mibench.core.interfaces import Array
from mibench.core.settings import Count, Positive
from mibench.estimators.neural.base import TrainedCritic
from mibench.estimators.neural.bounds import jensen_shannon, unpaired
from mibench.estimators.neural.fitting import Critic, Rows, fit_critic, validation_split
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.pointwise.base import PointwiseEstimator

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
        fit = fit_critic(self.training(), train, validation, rng)
        has_learnt = fit.gain > fit.constant_gain  # Something that holds on new rows.
        return LearntRatio(fit.trainer.scores if has_learnt else None, self.method)


class LearntRatio:
    """A `Scorer`. Without a critic, every pair scores 0."""

    def __init__(self, critic: Critic | None, method: str) -> None:
        self._critic, self._method = critic, method

    @torch.no_grad()
    def __call__(self, x: Array, y: Array) -> Array:
        if self._critic is None:
            return np.zeros(len(x))
        rows = Rows.of(x, y)
        scores = rows.x.new_empty(len(x), dtype=torch.float64)
        for own, *pairs in zip(
            *(each.split(ROWS_AT_ONCE) for each in (scores, *rows)), strict=True
        ):
            own.copy_(self._critic(*pairs).diagonal())
        return self._nats(scores)

    @torch.no_grad()
    def all_pairs(self, x: Array, y: Array) -> Array:
        """(len(x), len(y)) nats."""
        if self._critic is None:
            return np.zeros((len(x), len(y)))
        rows = Rows.of(x, y)
        chunks = rows.x.split(ROWS_AT_ONCE)
        return self._nats(torch.cat([self._critic(chunk, rows.y) for chunk in chunks]).double())

    def _nats(self, scores: Tensor) -> Array:
        return (_ratios(scores).log() if self._method == "density_ratio" else scores).cpu().numpy()
