"""Making a neural estimator of a user's bound."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.estimator import Estimator
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.objectives import Objective
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.plugins import define, function_settings


def adapt_bound(bound: Callable[..., object], lower_bound: bool) -> type[Estimator]:
    """Trains any critic to maximise `bound(scores)`, and reports that value."""
    fields = function_settings(bound, data_arguments=1)
    names = [name for name, *_ in fields]

    def value(self: Any, scores: PairScores) -> Tensor:
        nats = bound(scores.values, **{name: getattr(self, name) for name in names})
        if not isinstance(nats, Tensor) or nats.numel() != 1:
            raise MibenchError("a bound returns a tensor that holds one number, with its gradient")
        return nats.reshape(())

    def objective(self: Any) -> Objective:
        return Objective(self.value)

    members = {"value": value, "objective": objective, "lower_bound": lower_bound}
    return define(bound, NeuralEstimator, fields, members)
