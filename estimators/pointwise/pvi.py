"""Pointwise V-information: how much a family of classifiers can learn about a label."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from mibench.core.columns import Classes
from mibench.core.definitions import source_version
from mibench.core.errors import MibenchError, UnsupportedError
from mibench.core.registry import import_object
from mibench.core.results import Estimate
from mibench.core.seeds import digest
from mibench.core.settings import STORED_IF_SET, Count, Positive
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.pointwise import classifiers
from mibench.estimators.pointwise.base import LabelScorer, PointwiseEstimator
from mibench.estimators.ranks import normal_scores
from mibench.estimators.scaling import heavy_tailed
from mibench.estimators.splits import validation_split

SHARPEST = 10.0
"""The largest inverse temperature."""


@dataclass(frozen=True, kw_only=True)
class Pvi(PointwiseEstimator):
    """log q(y|x) − log p(y), for a temperature-scaled classifier q and the label frequencies p.

    Its mean is the V-information from X to Y, which is at most their Shannon MI.
    Ethayarajh, Choi and Swayamdipta (2022), https://arxiv.org/abs/2110.08420

    Settings:
        family: `linear` (logistic regression) or `mlp`.
        model: Your own, in place of the family: a scikit-learn classifier, a torch module, or
            a function from (inputs, classes) to either. In a spec, name it as `module:Name`.
        whiten: For `linear`: decorrelate x first, so that no invertible linear map matters.
        width, hidden_layers: For `mlp`.
        batch_size, learning_rate, max_steps, patience: For `mlp` and for a torch module.
        robust: Replace each column in which a few rows set the scale by its normal scores.
    """

    quantity = "v_information"
    lower_bound = True

    family: Literal["linear", "mlp"] = "linear"
    model: Any = None
    whiten: bool = False
    width: Count = 256
    hidden_layers: Count = 2
    batch_size: Count = 128
    learning_rate: Positive = 1e-3
    max_steps: Count = 10_000
    patience: Count = 10
    robust: bool = field(default=False, metadata=STORED_IF_SET)

    @property
    def outlier_sensitive(self) -> bool:
        return not self.robust

    def __post_init__(self) -> None:
        if self.batch_size < 2:
            raise MibenchError("batch_size must be 2 or more")
        self._model()

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        y = data.y.values
        if not data.y.is_labels and np.array_equal(y, np.round(y)):
            data = replace(data, y=Variable.of(y.astype(int), data.y.name))
        if self.robust and not data.x.is_labels and (heavy := heavy_tailed(data.x.columns)):
            x = data.x.columns.copy()
            x[:, heavy] = normal_scores(x[:, heavy])
            data = replace(data, x=replace(data.x, values=x.reshape(data.x.values.shape)))
        return super().estimate(data, rng, interval=interval)

    def fit(self, data: PairedData, rng: np.random.Generator) -> LabelScorer:
        x, y = data.x.values, data.y.values
        if not data.y.is_labels:
            raise UnsupportedError("pvi needs labels as y, and this y holds measurements")
        train, validation = validation_split(len(x), rng, data.groups)
        classes = Classes(y[train])
        codes = classes.lookup(y[validation])
        held_out = x[validation][codes >= 0], codes[codes >= 0]
        if len(classes) == 1 or len(held_out[0]) < 2:
            return Calibrated(lambda x: np.zeros((len(x), len(classes))), classes, 0)
        model = self._model()
        predict = classifiers.fit(self, model, (x[train], classes.codes), held_out, rng)
        return Calibrated(predict, classes, _sharpness(predict(held_out[0]), held_out[1], classes))

    def parts_checksum(self) -> str:
        if (model := self._model()) is None:
            return ""
        return source_version(model) if callable(model) else digest(repr(model))[:8]

    def _model(self) -> Any:
        return import_object(self.model) if isinstance(self.model, str) else self.model


class Calibrated(LabelScorer):
    """log q(y|x) − log p(y), for a classifier q at the inverse temperature `sharpness`."""

    def __init__(self, predict: classifiers.Predict, classes: Classes, sharpness: float) -> None:
        self.classes, self.predict, self.sharpness = classes, predict, sharpness

    def all_classes(self, x: Array) -> Array:
        return _tempered(self.predict(x), self.classes, self.sharpness) - self.classes.log_prior


def _tempered(logits: Array, classes: Classes, sharpness: float) -> Array:
    """Log probabilities that fall back on the label frequencies as `sharpness` goes to 0."""
    evidence = logits - classes.log_prior
    return np.asarray(log_softmax(classes.log_prior + sharpness * evidence, axis=1))


def _sharpness(logits: Array, codes: Array, classes: Classes) -> float:
    """The inverse temperature with the best likelihood.

    One pseudo-row with a random label is added, so that a small, easy validation set does not
    make the classifier overconfident.
    """

    def loss(sharpness: float) -> float:
        log_q = _tempered(logits, classes, sharpness)
        stray = log_q.mean(axis=0) @ np.exp(classes.log_prior)
        return float(-log_q[np.arange(len(codes)), codes].sum() - stray)

    return float(minimize_scalar(loss, bounds=(0, SHARPEST), options={"xatol": 1e-8}).x)
