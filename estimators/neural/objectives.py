"""Training objectives for critics. An estimator may train on one and report another value."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from mibench.estimators.neural.bounds import js, log_partition, positive_mean
from mibench.estimators.neural.scores import PairScores

ScoreFunction = Callable[[PairScores], Tensor]


@dataclass(frozen=True)
class Objective:
    """Maximise `gain`. Estimators with equal objectives can share a training."""

    gain: ScoreFunction

    def loss(self, scores: PairScores, memory: Tensor) -> Tensor:
        """The loss to minimise.

        Args:
            memory: A scalar that persists between steps, for a moving average. It starts as NaN.
        """
        return -self.gain(scores)


@dataclass(frozen=True)
class MineObjective(Objective):
    """The Donsker–Varadhan gradient, with a moving average of E₋[e^f] in its denominator.

    Belghazi et al. (2018), https://arxiv.org/abs/1801.04062
    """

    decay: float

    def loss(self, scores: PairScores, memory: Tensor) -> Tensor:
        current = log_partition(scores)
        log_average = torch.logaddexp(
            memory + math.log(self.decay), current.detach() + math.log1p(-self.decay)
        )
        log_average = torch.where(memory.isnan(), current.detach(), log_average)
        memory.copy_(log_average)
        return (current - log_average).exp() - positive_mean(scores)


def jensen_shannon(scores: PairScores) -> Tensor:
    """The cross-entropy of telling positives from as many negatives. It is greatest at f = log r.

    Nowozin et al. (2016), https://arxiv.org/abs/1606.00709
    """
    return -softplus(-scores.positive).mean() - softplus(scores.negative).mean()


def hellinger(scores: PairScores) -> Tensor:
    """2 − E₊[e^(−f/2)] − E₋[e^(f/2)], a bound on the squared Hellinger distance.

    It is greatest at f = log r. Letizia et al. (2024), https://arxiv.org/abs/2305.20025
    """
    return 2 - (-scores.positive / 2).exp().mean() - (scores.negative / 2).exp().mean()


def kullback_leibler(scores: PairScores) -> Tensor:
    """1 + E₊[f] − E₋[e^f], a bound on the Kullback–Leibler divergence.

    It is greatest at f = log r. Letizia et al. (2024), https://arxiv.org/abs/2305.20025
    """
    return js(scores)


@dataclass(frozen=True)
class AnchoredInfoNce:
    """The log-likelihood of telling which of K candidates is the positive, or that none is.

    With ν = `anchor`, it is K/(K + ν) · E log[e^f₊ / (ν + Σ e^f)] over the positive and K − 1
    negatives, plus ν/(K + ν) · E log[ν / (ν + Σ e^f)] over K negatives. It is greatest at
    f = log r. Ryu et al. (2026), https://arxiv.org/abs/2510.25983
    """

    anchor: float

    def __call__(self, scores: PairScores) -> Tensor:
        positive = scores.positive[:, None]
        negatives = scores.negative.reshape(len(positive), -1)
        log_anchor = torch.full_like(positive, math.log(self.anchor))
        with_positive = torch.cat([positive, negatives[:, 1:], log_anchor], dim=1)
        without_positive = torch.cat([log_anchor, negatives], dim=1)
        anchor_prior = self.anchor / (negatives.shape[1] + self.anchor)
        return torch.lerp(
            with_positive.log_softmax(dim=1)[:, 0].mean(),
            without_positive.log_softmax(dim=1)[:, 0].mean(),
            anchor_prior,
        )


def classifier_likelihood(scores: PairScores) -> Tensor:
    """The log-likelihood of telling each positive from its K negatives, at prior odds of 1 to K.

    Tsai et al. (2020), https://arxiv.org/abs/2006.05553
    """
    negatives = scores.values.shape[1] - 1
    logits = scores.with_values(scores.values - math.log(negatives))
    return -softplus(-logits.positive).mean() - negatives * softplus(logits.negative).mean()


def ratio_fit(scores: PairScores) -> Tensor:
    """Minus half the squared error of `as_ratios(f)` as the density ratio, up to a constant.

    Tsai et al. (2020), https://arxiv.org/abs/2006.05553
    """
    ratios = scores.with_values(as_ratios(scores.values))
    return ratios.positive.mean() - ratios.negative.square().mean() / 2


def as_ratios(values: Tensor) -> Tensor:
    """Map scores to positive numbers, and a score of 0 to 1."""
    return softplus(values) / math.log(2)
