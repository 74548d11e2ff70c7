"""Making a neural estimator of a user's bound."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from mibench.core.interfaces import Estimator
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.plugins import define, function_settings


def adapt_bound(bound: Callable[..., Tensor], lower_bound: bool) -> type[Estimator]:
    """Trains any critic to maximise `bound(scores)`, and reports that value."""
    fields = function_settings(bound, data_arguments=1)
    names = [name for name, *_ in fields]

    def value(self: Any, scores: Tensor) -> Tensor:
        return bound(scores, **{name: getattr(self, name) for name in names})

    def objective(self: Any) -> Objective:
        return Objective(self.value)

    members = {"value": value, "objective": objective, "lower_bound": lower_bound}
    return define(bound, NeuralEstimator, fields, members)
