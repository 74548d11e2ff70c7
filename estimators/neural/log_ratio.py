"""Estimators that train a critic f to be the log density ratio, and report its mean on true pairs.

The negative pairs appear in the loss alone. The value therefore has no ceiling of log B and no
exponential that makes it scatter, but it is not a bound: it errs in whichever way the critic does.
"""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from mibench.core.settings import Count, Positive
from mibench.estimators.neural import bounds, objectives
from mibench.estimators.neural.objectives import AnchoredInfoNce, Objective
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.neural.variants import BuiltinBound

DIVERGENCES = {
    "gan": objectives.jensen_shannon,
    "hellinger": objectives.hellinger,
    "kl": objectives.kullback_leibler,
}


@dataclass(frozen=True, kw_only=True)
class MeanLogRatio(BuiltinBound):
    """Reports E₊[f]. The default critic is a small joint one."""

    hidden_layers: Count = 2
    learning_rate: Positive = 2e-3
    max_steps: Count = 4000
    patience: Count = 8

    def value(self, scores: PairScores) -> Tensor:
        return bounds.positive_mean(scores)


@dataclass(frozen=True, kw_only=True)
class FDime(MeanLogRatio):
    """The mean log density ratio of a critic that is trained on an f-divergence (f-DIME).

    By default each x has one negative: the next row's y. No row is paired with itself, so the
    negatives are a derangement. Letizia, Novello and Tonello (2024),
    https://arxiv.org/abs/2305.20025

    Settings:
        divergence: `gan`, `hellinger` or `kl`.
    """

    divergence: Literal["gan", "hellinger", "kl"] = "gan"
    width: Count = 128
    negatives: Count | None = 1

    def objective(self) -> Objective:
        return Objective(DIVERGENCES[self.divergence])


@dataclass(frozen=True, kw_only=True)
class InfoNceAnchor(MeanLogRatio):
    """The mean log density ratio of a critic that is trained by InfoNCE with an anchor class.

    InfoNCE learns the log ratio only up to a function of x. The anchor class, "none of these y
    belongs to x", removes that freedom. Ryu et al. (2026), https://arxiv.org/abs/2510.25983

    The anchor fixes the critic's offset only weakly, so on independent data the value would drift
    from 0. So on a fixed sample, a critic that is not clearly better than a constant gives 0.

    Settings:
        anchor: The prior weight ν of the anchor class, where each candidate y has weight 1.
    """

    version = 2
    must_beat_constant = True

    anchor: Positive = 1.0
    width: Count = 64
    negatives: Count | None = 15

    def objective(self) -> Objective:
        return Objective(AnchoredInfoNce(self.anchor))
