"""Making a neural estimator of a user's bound."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from mibench.core.definitions import name_of, source_version
from mibench.core.errors import MibenchError
from mibench.core.estimator import Estimator
from mibench.core.seeds import digest
from mibench.core.settings import default_of
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.plugins import define, function_settings


def adapt_bound(
    bound: Callable[..., object], lower_bound: bool, loss: Callable[..., object] | None = None
) -> type[Estimator]:
    """An estimator that reports `bound(scores)`.

    Its critic is trained to minimise `loss(scores)`, or without a loss to maximise the bound.
    """
    if loss is not None and not callable(loss):
        raise MibenchError(f"loss must be a function of the scores, not {loss!r}")
    value = _as_method(bound, "bound")
    loss_value = None if loss is None else _as_method(loss, "loss")

    def objective(self: Any) -> Objective:
        if loss_value is None:
            return Objective(self.value)
        return Objective(lambda scores: -loss_value(self, scores))

    members = {"value": value, "objective": objective, "lower_bound": lower_bound}
    estimator = define(bound, NeuralEstimator, _settings(bound, loss), members)
    if loss is not None:
        estimator.version = digest(estimator.version, source_version(loss))[:8]
    return estimator


def _as_method(function: Callable[..., object], role: str) -> Callable[[Any, PairScores], Tensor]:
    """Call `function` with the score matrix, and with its settings as the estimator holds them."""
    names = [name for name, *_ in function_settings(function, data_arguments=1)]

    def method(self: Any, scores: PairScores) -> Tensor:
        result = function(scores.values, **{name: getattr(self, name) for name in names})
        if not isinstance(result, Tensor) or result.numel() != 1:
            raise MibenchError(
                f"a {role} returns a tensor that holds one number, with its gradient"
            )
        return result.reshape(())

    return method


def _settings(bound: Callable[..., object], loss: Callable[..., object] | None) -> list[Any]:
    """The keyword arguments of both functions. A name that both have is one setting."""
    settings = {setting[0]: setting for setting in function_settings(bound, data_arguments=1)}
    for name, hint, field in [] if loss is None else function_settings(loss, data_arguments=1):
        *_, first_field = settings.setdefault(name, (name, hint, field))
        if not np.array_equal(default_of(first_field), default_of(field)):
            raise MibenchError(f"{name_of(bound)} and its loss give {name!r} different defaults")
    return list(settings.values())
