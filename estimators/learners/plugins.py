"""Making an estimator of a user's learner."""

import reprlib
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.definitions import name_of
from mibench.core.errors import MibenchError
from mibench.core.estimator import Estimator
from mibench.core.networks.adam import Adam
from mibench.estimators.learners.base import LearnerEstimator
from mibench.estimators.learners.contract import Setup, Tensors
from mibench.estimators.neural.inputs import preparer
from mibench.estimators.plugins import define, function_settings

SHARED_SETTINGS = ("batch_size", "learning_rate", "max_steps", "patience")
"""A constructor that names one of these is given it, and its default replaces the usual one."""


def adapt_learner(kind: Any, lower_bound: bool = False) -> type[Estimator]:
    """An estimator whose settings are the arguments of a learner's constructor."""
    if not isinstance(kind, type) or not hasattr(kind, "nats"):
        raise MibenchError(f"the learner {name_of(kind)} must be a class with nats(x, y)")
    can_descend = issubclass(kind, nn.Module) and hasattr(kind, "loss")
    if not can_descend and not hasattr(kind, "update"):
        raise MibenchError(
            f"the learner {name_of(kind)} needs update(x, y), or to be a torch module with "
            "loss(x, y)"
        )
    fields = _constructor_settings(kind)
    names = [name for name, *_ in fields]

    def set_up(
        self: LearnerEstimator, train: Tensors, validation: Tensors | None, rng: np.random.Generator
    ) -> Setup:
        prepare_x, prepare_y = (preparer(side, standardize=True) for side in train)
        dims = prepare_x(train[0][:1]).shape[1], prepare_y(train[1][:1]).shape[1]
        own = kind(*dims, **{name: getattr(self, name) for name in names})
        wrapper = _ValidatedLearner if can_descend else _UserLearner
        learner = wrapper(own, self.learning_rate, train[0].device)
        return Setup(learner, lambda x, y: (prepare_x(x), prepare_y(y)))

    members = {"set_up": set_up, "lower_bound": lower_bound}
    return define(kind, LearnerEstimator, fields, members, SHARED_SETTINGS)


def _constructor_settings(kind: Any) -> list[Any]:
    try:
        fields = function_settings(kind.__init__, data_arguments=3)
    except MibenchError:
        raise MibenchError(f"{name_of(kind)} must be built from (x_dim, y_dim)") from None
    usual_hints = {name: LearnerEstimator.__annotations__[name] for name in SHARED_SETTINGS}
    return [(name, usual_hints.get(name, hint), field) for name, hint, field in fields]


class _UserLearner(nn.Module):
    """Checks a user's read-out, and takes an Adam step for a learner with no update of its own."""

    def __init__(self, own: Any, learning_rate: float, device: torch.device) -> None:
        super().__init__()
        self.own: Any = own.to(device) if isinstance(own, nn.Module) else own
        self._adam = None if hasattr(own, "update") else Adam(own.parameters())
        self._learning_rate = learning_rate

    def update(self, x: Tensor, y: Tensor) -> Tensor | None:
        if self._adam is None:
            answer = self.own.update(x, y)
            return None if answer is None else _numbers(answer, x, "update").mean()
        loss = _numbers(self.own.loss(x, y), x, "loss").mean()
        if self._adam.parameters and not loss.requires_grad:
            raise MibenchError("a learner's loss must be a tensor with its gradient")
        self._adam.step(loss, self._learning_rate)
        return loss

    def nats(self, x: Tensor, y: Tensor) -> Tensor:
        return _numbers(self.own.nats(x, y), x, "nats")


class _ValidatedLearner(_UserLearner):
    """One whose loss can stop its training."""

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return _numbers(self.own.loss(x, y), x, "loss").mean()


def _numbers(answer: Any, batch: Tensor, method: str) -> Tensor:
    """What a method returned for `batch`, as a flat tensor on its device."""
    try:
        values = torch.as_tensor(answer, dtype=torch.float64, device=batch.device)
    except (TypeError, ValueError, RuntimeError):
        shown = reprlib.repr(answer)
    else:
        if values.numel() == 1 or values.shape in ((len(batch),), (len(batch), 1)):
            return values.reshape(-1)
        shown = f"shape {tuple(values.shape)}"
    raise MibenchError(f"a learner's {method} returns one number or one for each row, not {shown}")
