"""Fitting the classifier behind PVI: a built-in family, or the user's model."""

from __future__ import annotations

import copy
import functools
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from torch import Tensor, nn

from mibench.core.columns import columns, is_labels, one_hot
from mibench.core.errors import MibenchError
from mibench.core.seeds import seeded_torch
from mibench.core.types import Array
from mibench.estimators.neural.bounds import positive_mean
from mibench.estimators.neural.critics import mlp
from mibench.estimators.neural.fitting import Rows, fit_critic
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.neural.trainer import CriticConfig, CriticTrainer
from mibench.estimators.scaling import Scaling

if TYPE_CHECKING:
    from mibench.estimators.pointwise.pvi import Pvi

Predict = Callable[[Array], Array]
"""Gives (N, classes) logits."""

Labelled = tuple[Array, Array]

LEAST_PROBABILITY = 1e-6
ROWS_AT_ONCE = 1024
INVERSE_PENALTIES = 10.0 ** np.arange(-3, 3)


def fit(
    settings: Pvi, model: Any, train: Labelled, validation: Labelled, rng: np.random.Generator
) -> Predict:
    """Fit the family that `settings` names, or a copy of the user's `model` if there is one.

    The classes must be numbered from 0, and all occur in `train`.
    """
    x, codes = train
    classes = int(codes.max()) + 1
    if model is None and settings.family == "linear":
        return _fit_linear(train, validation, settings.whiten)
    if model is None:
        size = {"width": settings.width, "hidden_layers": settings.hidden_layers}
        network = functools.partial(mlp, outputs=classes, **size)
        return _fit_network(settings, network, True, train, validation, rng)
    if isinstance(model, type) and hasattr(model, "predict_proba"):
        model = model()
    elif callable(model) and not isinstance(model, nn.Module):
        with seeded_torch(rng):
            model = model(columns(x).shape[1], classes)
    if isinstance(model, nn.Module):
        shaped = nn.Sequential(nn.Unflatten(1, x.shape[1:] or (1,)), copy.deepcopy(model))
        train, validation = ((rows.astype(np.float32), own) for rows, own in (train, validation))
        predict = _fit_network(settings, lambda _: shaped, False, train, validation, rng)
        return lambda rows: predict(rows.astype(np.float32))
    if not hasattr(model, "predict_proba"):
        raise MibenchError(f"model must be a torch module or have predict_proba, unlike {model!r}")
    fitted = clone(model)
    unseeded = [
        k for k, v in fitted.get_params().items() if k.endswith("random_state") and v is None
    ]
    fitted.set_params(**{key: int(rng.integers(2**31)) for key in unseeded}).fit(columns(x), codes)
    return lambda rows: np.log(fitted.predict_proba(columns(rows)).clip(LEAST_PROBABILITY))


def _fit_linear(train: Labelled, validation: Labelled, whiten: bool) -> Predict:
    """Logistic regression. The L2 penalty is lowered until the validation loss rises."""
    x, codes = train
    prepare: Callable[[Array], Array] = Scaling(x, whiten)
    if is_labels(x):
        prepare = functools.partial(one_hot, like=x)
    features, held_out = prepare(x), prepare(validation[0])
    model = best = LogisticRegression(max_iter=200, tol=1e-6, warm_start=True)
    least_loss = np.inf
    for strength in INVERSE_PENALTIES:
        # From scikit-learn 1.10, `alpha` replaces `C`.
        penalty = {"alpha": 1 / strength} if hasattr(model, "alpha") else {"C": strength}
        with warnings.catch_warnings():
            # On separable rows the weights grow slowly for ever; the temperature sets their scale.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = copy.deepcopy(model).set_params(**penalty).fit(features, codes)
        loss = log_loss(validation[1], model.predict_proba(held_out), labels=model.classes_)
        if loss > least_loss:
            break
        best, least_loss = model, loss

    def predict(rows: Array) -> Array:
        logits = best.decision_function(prepare(rows))
        return np.column_stack([0 * logits, logits]) if logits.ndim == 1 else np.asarray(logits)

    return predict


class _Likelihood(nn.Module):
    """A classifier as a critic, f(x, y) = log q(y|x), so that `fit_critic` can train it."""

    def __init__(self, network: nn.Module, classes: int) -> None:
        super().__init__()
        self.network, self._classes = network, classes

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        logits: Tensor = self.network(x)
        if logits.shape != (len(x), self._classes):
            raise MibenchError(
                f"the model gives logits of shape {tuple(logits.shape)} for {len(x)} rows, "
                f"and the training rows have {self._classes} classes"
            )
        return logits.log_softmax(1) @ y.T


def _fit_network(
    settings: Pvi,
    network: Callable[[int], nn.Module],
    standardize: bool,
    train: Labelled,
    validation: Labelled,
    rng: np.random.Generator,
) -> Predict:
    config = CriticConfig(
        objective=Objective(positive_mean),
        critic=lambda inputs, classes: _Likelihood(network(inputs), classes),
        architecture=(),
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        standardize=standardize,
        max_steps=settings.max_steps,
        patience=settings.patience,
    )
    trainer = fit_critic(config, Rows.of(*train), Rows.of(*validation), rng).trainer
    return NetworkClassifier(trainer, np.unique(train[1]))


class NetworkClassifier:
    """The logits of a trained network, computed in chunks of rows."""

    def __init__(self, trainer: CriticTrainer, classes: Array) -> None:
        self.trainer, self._classes = trainer, classes

    @torch.no_grad()
    def __call__(self, rows: Array) -> Array:
        x, y = Rows.of(rows, self._classes)
        logits = torch.cat(
            [self.trainer.scores(chunk, y).values for chunk in x.split(ROWS_AT_ONCE)]
        )
        return logits.double().cpu().numpy()
