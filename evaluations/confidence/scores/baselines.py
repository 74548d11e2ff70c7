"""The usual confidence scores. Those of a softmax rank in log space, where it never saturates."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, logsumexp

from mibench.core.types import Array
from mibench.evaluations.confidence.scores.calibration import Calibration
from mibench.evaluations.confidence.scores.contract import (
    MissingArraysError,
    Score,
    apart,
    require,
    scored_splits,
)
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Outputs


@dataclass(frozen=True)
class Msp(Score):
    """The maximum softmax probability (Hendrycks and Gimpel, 2017), ranked by its log-odds."""


@dataclass(frozen=True)
class Ensemble(Score):
    """The mean softmax of the model and a second network, read at the model's own prediction.

    It uses what `pvi` uses, and so is its fair rival.
    """

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        require(available, scored_splits(available), "second")
        return self

    def evidence(self, learnt: Arrays, outputs: Outputs) -> Array:
        both = (np.asarray(each, float) for each in (outputs.logits, outputs.second))
        return np.asarray(np.logaddexp(*(log_softmax(each, axis=1) for each in both)))


@dataclass(frozen=True)
class RankOnly(Score):
    @property
    def gives_probabilities(self) -> bool:
        return False


class SoftmaxMargin(RankOnly):
    """p₁ − p₂, ranked by −log(1 − p₁ + p₂)."""

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        _, others = apart(calibration.log_probs(logits), predicted)
        return np.asarray(-np.logaddexp(logsumexp(others, axis=1), others.max(axis=1)))


class NegativeEntropy(RankOnly):
    """Σ p log p, ranked by minus the logarithm of the entropy."""

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        own, others = apart(calibration.log_probs(logits), predicted)
        rest = logsumexp(others, axis=1)
        # −log p₁ is 1 − p₁ to float64's precision, well before it rounds to 0.
        surprise = np.where(rest < -36, rest, np.log(-np.log1p(-np.exp(rest.clip(-36)))))
        terms = others + np.log(-others.clip(np.finfo(float).min))
        return np.asarray(-np.logaddexp(own + surprise, logsumexp(terms, axis=1)))


class NegativeGini(RankOnly):
    """Σ p² − 1, ranked by minus the logarithm of Σ p(1 − p)."""

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        own, others = apart(calibration.log_probs(logits), predicted)
        terms = logsumexp(others + np.log1p(-np.exp(others)), axis=1)
        return np.asarray(-np.logaddexp(own + logsumexp(others, axis=1), terms))


class LogitMargin(RankOnly):
    """The gap between the two largest logits."""

    @property
    def is_tempered(self) -> bool:
        return False

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        own, others = apart(logits, predicted)
        return np.asarray(own - others.max(axis=1))


class MaxLogit(RankOnly):
    """The largest logit, which probabilities do not reveal."""

    @property
    def is_tempered(self) -> bool:
        return False

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        if available["test"].from_probs:
            raise MissingArraysError([("test", "logits")])
        return self

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        return np.asarray(logits.max(axis=1))
