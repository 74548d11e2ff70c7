"""PVI as a confidence score: of a second network, of the same one, or of an MLP on the features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, cast

import numpy as np
from scipy.special import log_softmax

from mibench.core.settings import ALWAYS_SHOWN
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.pointwise.classifiers import NetworkClassifier
from mibench.estimators.pointwise.pvi import Calibrated, Pvi
from mibench.evaluations.confidence.scores import perceptron
from mibench.evaluations.confidence.scores.calibration import Calibration
from mibench.evaluations.confidence.scores.contract import (
    MissingArraysError,
    Score,
    require,
    scored_splits,
)
from mibench.evaluations.confidence.scores.pointwise import Estimated, Pointwise, no_information
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Outputs, Split


@dataclass(frozen=True, kw_only=True)
class PviScore(Pointwise):
    """log q(y|x) − log p(y). With the prior p added back, its softmax is the classifier q itself.

    Settings:
        network: What q is: the `second` network, an MLP on the `features`, or the `same` model,
            which gives `msp`. `auto` is the first of the first two that the outputs allow.
        calibrated: If false, q is not calibrated on the validation rows.
    """

    network: Literal["auto", "second", "features", "same"] = field(
        default="auto", metadata=ALWAYS_SHOWN
    )
    calibrated: bool = True

    @property
    def is_tempered(self) -> bool:
        return self.calibrated

    @property
    def uses_features(self) -> bool:
        return self.network == "features"

    @property
    def is_slow_to_learn(self) -> bool:
        return self.uses_features

    @property
    def version(self) -> int:
        return _OnFeatures().version if self.uses_features else 1

    def for_learning(self) -> Score:
        return PviScore(network=self.network)

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        if not self.softmax:
            require(available, ["train"], "logits")
        if self.network == "second":
            require(available, scored_splits(available), "second")
        elif self.network == "features":
            _OnFeatures().resolve(available)
        elif self.network == "auto":
            ways: list[Sequence[tuple[str, str]]] = []
            for score in (replace(self, network="second"), replace(self, network="features")):
                try:
                    return score.resolve(available)
                except MissingArraysError as error:
                    ways += error.ways
            raise MissingArraysError(*ways)
        return self

    def learn(self, train: Split | None, rng: np.random.Generator) -> Arrays:
        return _OnFeatures().learn(train, rng) if self.uses_features else super().learn(train, rng)

    def evidence(self, learnt: Arrays, outputs: Outputs) -> Array:
        if self.uses_features:
            return _OnFeatures().evidence(learnt, outputs)
        return cast("Array", outputs.second if self.network == "second" else outputs.logits)

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        if self.softmax:
            return super().confidence(logits, predicted, calibration)
        return np.asarray(calibration.log_probs(logits)[np.arange(len(logits)), predicted])


@dataclass(frozen=True, kw_only=True)
class _OnFeatures(Estimated):
    input: Literal["logits", "features"] = "features"

    def fit(self, x: Array, labels: Array, rng: np.random.Generator) -> Arrays:
        scorer = Pvi(family="mlp").fit(PairedData.of(x, labels), rng)
        if not isinstance(scorer, Calibrated) or not isinstance(scorer.predict, NetworkClassifier):
            return {}
        return perceptron.freeze(scorer.predict.trainer, np.arange(len(scorer.classes))) | {
            "sharpness": np.array(scorer.sharpness),
            "log_prior": scorer.classes.log_prior,
            # −1 for a class that fell wholly in the estimator's own validation rows.
            "columns": scorer.classes.lookup(np.unique(labels)),
        }

    def nats(self, learnt: Arrays, x: Array) -> Array:
        if "weight_0" not in learnt:
            return no_information(learnt, x)
        log_prior, columns = learnt["log_prior"], learnt["columns"]
        evidence = learnt["sharpness"] * (perceptron.class_scores(learnt, x) - log_prior)
        nats = log_softmax(log_prior + evidence, axis=1) - log_prior
        return np.where(columns >= 0, nats[:, columns], 0)
