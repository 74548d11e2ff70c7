"""PMI, PSI and PVI as confidence scores (Wongso, Ghosh and Motani), from the suite's estimators.

Each is fitted to the training rows with their true labels. The class prior is added back, so that
the softmax of the evidence is a posterior even where the classes are unbalanced.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, cast

import numpy as np
from annotated_types import Ge

from mibench.core.errors import UnsupportedError
from mibench.core.interfaces import Array
from mibench.core.settings import ALWAYS_SHOWN, Count
from mibench.estimators.pointwise.base import LabelScorer
from mibench.estimators.pointwise.pmi import Pmi
from mibench.estimators.pointwise.psi import Psi
from mibench.estimators.pointwise.pvi import Pvi
from mibench.evaluations.confidence.calibration import Calibration
from mibench.evaluations.confidence.outputs import Outputs, Split
from mibench.evaluations.confidence.score import Evidence, Score, require, scored_splits

UNSEEN_NATS = 30.0
"""A class that training never saw lies this far below a row's least likely one."""

AllClasses = Callable[[Array], Array]


@dataclass(frozen=True, kw_only=True)
class Fitted(Score):
    """
    Settings:
        input: `logits`, each row centred so that probabilities give the same; or `features`.
        softmax: Normalise over the classes. If false, the score is the raw pointwise value.
    """

    input: Literal["logits", "features"] = "logits"
    softmax: bool = True

    @property
    def gives_probabilities(self) -> bool:
        return self.softmax

    @abstractmethod
    def pointwise(self, x: Array, labels: Array, rng: np.random.Generator) -> AllClasses:
        """Gives the nats of each row with each class that occurs in `labels`, in their order."""

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        require(available, ["train", *scored_splits(available)], self.input)
        return self

    def fit(self, train: Split | None, rng: np.random.Generator) -> Evidence:
        assert train is not None
        seen, counts = np.unique(train.labels, return_counts=True)
        nats = self.pointwise(self._input(train.outputs), train.labels, rng)
        log_prior = np.log(counts / counts.sum()) * self.softmax

        def evidence(outputs: Outputs) -> Array:
            known = nats(self._input(outputs)) + log_prior
            logits = np.empty(outputs.logits.shape)
            logits[:] = known.min(axis=1, keepdims=True) - UNSEEN_NATS
            logits[:, seen] = known
            return logits

        return evidence

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        if self.softmax:
            return super().confidence(logits, predicted, calibration)
        return np.asarray(logits[np.arange(len(logits)), predicted])

    def _input(self, outputs: Outputs) -> Array:
        if self.input == "features":
            return cast("Array", outputs.features)
        return np.asarray(outputs.logits - outputs.logits.mean(axis=1, keepdims=True))


@dataclass(frozen=True, kw_only=True)
class PmiScore(Fitted):
    """
    Settings:
        method, critic, max_steps: As for the estimator `pmi`.
    """

    method: Literal["js", "classifier", "density_ratio"] = "js"
    critic: Literal["separable", "joint"] = "separable"
    max_steps: Count = Pmi.max_steps

    def pointwise(self, x: Array, labels: Array, rng: np.random.Generator) -> AllClasses:
        estimator = Pmi(method=self.method, critic=self.critic, max_steps=self.max_steps)
        ratio, classes = estimator.fit(x, labels, rng=rng), np.unique(labels)
        return lambda rows: ratio.all_pairs(rows, classes)


@dataclass(frozen=True, kw_only=True)
class PsiScore(Fitted):
    """
    Settings:
        method, projections, bins: As for the estimator `psi`.
    """

    method: Literal["gaussian", "binned"] = "gaussian"
    projections: Count = Psi.projections
    bins: Annotated[int, Ge(2)] = Psi.bins

    def pointwise(self, x: Array, labels: Array, rng: np.random.Generator) -> AllClasses:
        estimator = Psi(method=self.method, projections=self.projections, bins=self.bins)
        return cast("LabelScorer", estimator.fit(x, labels, rng=rng)).all_classes


@dataclass(frozen=True)
class PviScore(Score):
    """log q(y|x) − log p(y), with the prior p added back. That leaves the classifier q itself.

    Settings:
        network: What q is: the `second` network, an MLP on the `features`, or the `same` model,
            which gives `msp`. `auto` is the first of the first two that the outputs allow.
    """

    network: Literal["auto", "second", "features", "same"] = field(
        default="auto", metadata=ALWAYS_SHOWN
    )

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        if self.network == "second":
            require(available, scored_splits(available), "second")
        elif self.network == "features":
            _OnFeatures().resolve(available)
        elif self.network == "auto":
            needs = []
            for score in (replace(self, network="second"), replace(self, network="features")):
                try:
                    return score.resolve(available)
                except UnsupportedError as error:
                    needs.append(str(error).removeprefix("needs "))
            raise UnsupportedError(f"needs {'; or '.join(needs)}")
        return self

    def fit(self, train: Split | None, rng: np.random.Generator) -> Evidence:
        if self.network == "features":
            return _OnFeatures().fit(train, rng)
        return lambda each: cast("Array", each.second if self.network == "second" else each.logits)


@dataclass(frozen=True, kw_only=True)
class _OnFeatures(Fitted):
    input: Literal["logits", "features"] = "features"

    def pointwise(self, x: Array, labels: Array, rng: np.random.Generator) -> AllClasses:
        scorer, classes = Pvi(family="mlp").fit(x, labels, rng=rng), np.unique(labels)
        columns = scorer.classes.lookup(classes)  # −1 for one that fell wholly in its validation.
        return lambda rows: np.where(columns >= 0, scorer.all_classes(rows)[:, columns], 0)
