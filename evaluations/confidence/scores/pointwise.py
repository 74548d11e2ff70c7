"""Pointwise information as a confidence score (Wongso, Ghosh and Motani), by PMI or PSI.

Each is fitted to the training rows with their true labels. The class prior is added back, so that
the softmax of the evidence is a posterior even where the classes are unbalanced.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, cast

import numpy as np
from annotated_types import Ge

from mibench.core.columns import Classes
from mibench.core.settings import Count
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.pointwise.pmi import Pmi, as_nats
from mibench.estimators.pointwise.psi import Psi
from mibench.estimators.pointwise.slices_binned import BinnedLabels
from mibench.estimators.pointwise.slices_gaussian import GaussianLabels
from mibench.evaluations.confidence.scores import perceptron
from mibench.evaluations.confidence.scores.calibration import Calibration
from mibench.evaluations.confidence.scores.contract import Score, require, scored_splits
from mibench.evaluations.confidence.scores.feature_limits import feature_limits
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Outputs, Split

UNSEEN_NATS = 30.0
"""A class that training never saw lies this far below a row's least likely one."""


@dataclass(frozen=True, kw_only=True)
class Pointwise(Score):
    """
    Settings:
        softmax: Normalise over the classes. If false, the score is the raw pointwise value.
    """

    softmax: bool = True

    @property
    def gives_probabilities(self) -> bool:
        return self.softmax

    def for_learning(self) -> Score:
        return replace(self, softmax=True)

    def learn(self, train: Split | None, rng: np.random.Generator) -> Arrays:
        if train is None:
            return {}
        return {"counts": np.bincount(train.labels, minlength=train.outputs.logits.shape[1])}

    def class_offsets(self, learnt: Arrays) -> Array | None:
        """A raw value lacks the prior that the evidence holds."""
        return None if self.softmax else -_log_prior(learnt)


@dataclass(frozen=True, kw_only=True)
class Estimated(Pointwise):
    """
    Settings:
        input: `logits`, each row centred so that probabilities give the same; or `features`.
    """

    input: Literal["logits", "features"] = "logits"

    @property
    def is_tempered(self) -> bool:
        return self.softmax

    @property
    def uses_features(self) -> bool:
        return self.input == "features"

    @property
    def is_slow_to_learn(self) -> bool:
        return True

    @property
    def version(self) -> int:
        return 2 if self.uses_features else 1

    @abstractmethod
    def fit(self, x: Array, labels: Array, rng: np.random.Generator) -> Arrays:
        """What `nats` needs."""

    @abstractmethod
    def nats(self, learnt: Arrays, x: Array) -> Array:
        """Of each row with each class that training saw, in their order."""

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        require(available, ["train", *scored_splits(available)], self.input)
        return self

    def learn(self, train: Split | None, rng: np.random.Generator) -> Arrays:
        assert train is not None
        learnt = dict(super().learn(train, rng))
        if self.uses_features:
            learnt["limits"] = feature_limits(cast("Array", train.outputs.features))
        return {**learnt, **self.fit(self._input(learnt, train.outputs), train.labels, rng)}

    def evidence(self, learnt: Arrays, outputs: Outputs) -> Array:
        seen = learnt["counts"] > 0
        known = self.nats(learnt, self._input(learnt, outputs)) + _log_prior(learnt)[seen]
        logits = np.empty(outputs.logits.shape)
        logits[:] = known.min(axis=1, keepdims=True) - UNSEEN_NATS
        logits[:, seen] = known
        return logits

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        if self.softmax:
            return super().confidence(logits, predicted, calibration)
        return np.asarray(logits[np.arange(len(logits)), predicted])

    def _input(self, learnt: Arrays, outputs: Outputs) -> Array:
        if self.uses_features:
            limits = learnt.get("limits", (-np.inf, np.inf))  # Earlier saved scorers have none.
            return np.asarray(cast("Array", outputs.features).clip(*limits))
        return np.asarray(outputs.logits - outputs.logits.mean(axis=1, keepdims=True))


@dataclass(frozen=True, kw_only=True)
class PmiScore(Estimated):
    """
    Settings:
        method, critic, max_steps: As for the estimator `pmi`.
    """

    method: Literal["js", "classifier", "density_ratio"] = "js"
    critic: Literal["separable", "joint"] = "separable"
    max_steps: Count = Pmi.max_steps

    def fit(self, x: Array, labels: Array, rng: np.random.Generator) -> Arrays:
        estimator = Pmi(method=self.method, critic=self.critic, max_steps=self.max_steps)
        trainer = estimator.fit(PairedData.of(x, labels), rng).trainer
        return perceptron.freeze(trainer, np.unique(labels)) if trainer else {}

    def nats(self, learnt: Arrays, x: Array) -> Array:
        if "weight_0" not in learnt:
            return no_information(learnt, x)
        return as_nats(perceptron.class_scores(learnt, x), self.method)


@dataclass(frozen=True, kw_only=True)
class PsiScore(Estimated):
    """
    Settings:
        method, projections, bins: As for the estimator `psi`.
    """

    method: Literal["gaussian", "binned"] = "gaussian"
    projections: Count = Psi.projections
    bins: Annotated[int, Ge(2)] = Psi.bins

    def fit(self, x: Array, labels: Array, rng: np.random.Generator) -> Arrays:
        estimator = Psi(method=self.method, projections=self.projections, bins=self.bins)
        return cast(
            "GaussianLabels | BinnedLabels", estimator.fit(PairedData.of(x, labels), rng)
        ).arrays()

    def nats(self, learnt: Arrays, x: Array) -> Array:
        kind = GaussianLabels if self.method == "gaussian" else BinnedLabels
        classes = Classes(np.repeat(np.arange(len(learnt["counts"])), learnt["counts"]))
        return kind.from_arrays(learnt, classes).all_classes(x)


def _log_prior(learnt: Arrays) -> Array:
    """A class that training never saw counts as one row."""
    return np.asarray(np.log(learnt["counts"].clip(1) / learnt["counts"].sum()))


def no_information(learnt: Arrays, x: Array) -> Array:
    return np.zeros((len(x), np.count_nonzero(learnt["counts"])))
