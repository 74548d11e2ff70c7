"""The variational estimators: each pairs a training objective with a reported value."""

import math
from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Gt, Interval
from torch import Tensor

from mibench.core.errors import UnsupportedError
from mibench.core.settings import ALWAYS_SHOWN, STORED_IF_SET, Count, NonNegative
from mibench.estimators.neural import bounds
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.objectives import MineObjective, Objective


class InfoNce(NeuralEstimator):
    """The contrastive bound: low in variance, and never above log(batch_size)."""

    lower_bound = True

    def value(self, scores: Tensor) -> Tensor:
        return bounds.infonce(scores)

    def objective(self) -> Objective:
        return Objective(bounds.infonce)

    def ceiling_nats(self, batch_size: float) -> float:
        return math.log(batch_size)


class Nwj(NeuralEstimator):
    """The Nguyen–Wainwright–Jordan bound, whose variance grows exponentially with the MI."""

    lower_bound = True
    best_offset = 1.0

    def value(self, scores: Tensor) -> Tensor:
        return bounds.nwj(scores)

    def objective(self) -> Objective:
        return Objective(bounds.nwj)


class Dv(NeuralEstimator):
    """The Donsker–Varadhan value of each batch, which can exceed the MI and can diverge."""

    def value(self, scores: Tensor) -> Tensor:
        return bounds.dv(scores)

    def objective(self) -> Objective:
        return Objective(bounds.dv)


@dataclass(frozen=True, kw_only=True)
class Mine(Dv):
    """The Donsker–Varadhan value, with a moving average that steadies its gradient.

    Settings:
        decay: The weight of the past in that average.
    """

    decay: Annotated[float, Interval(gt=0, lt=1)] = 0.9

    def objective(self) -> Objective:
        return MineObjective(bounds.dv, self.decay)


class JensenShannonTrained(NeuralEstimator):
    def objective(self) -> Objective:
        return Objective(bounds.jensen_shannon)


@dataclass(frozen=True, kw_only=True)
class Js(JensenShannonTrained):
    """The NWJ bound of a critic that is trained with the Jensen–Shannon objective.

    Settings:
        offset: Added to the scores. The bound is tight at 1; Lee & Rhee's code has 0.
    """

    lower_bound = True
    offset: NonNegative = field(default=1.0, metadata=STORED_IF_SET)

    def value(self, scores: Tensor) -> Tensor:
        return bounds.js(scores, self.offset)


@dataclass(frozen=True, kw_only=True)
class Smile(JensenShannonTrained):
    """The clipped Donsker–Varadhan value of the same critic as `js`. It can overshoot.

    Settings:
        clip: Unpaired scores are clipped to ±clip. `inf` clips nothing.
    """

    clip: Annotated[float, Gt(0)] = field(default=5.0, metadata=ALWAYS_SHOWN)

    def value(self, scores: Tensor) -> Tensor:
        return bounds.smile(scores, self.clip)


@dataclass(frozen=True, kw_only=True)
class Club(NeuralEstimator):
    """How much likelier a Gaussian model of Y given X finds true pairs than shuffled ones.

    It is an upper bound only if the model is right, and then often a loose one.
    """

    reads_labels = False
    critic: str = "conditional"
    hidden_layers: Count = 1

    def value(self, scores: Tensor) -> Tensor:
        return bounds.club(scores)

    def objective(self) -> Objective:
        return Objective(bounds.paired_mean)

    def check_applies(self, y_is_labels: bool) -> None:
        if self.critic not in ("conditional", "oracle"):
            raise UnsupportedError(f"club needs a density, which the {self.critic} critic is not")
        if y_is_labels:
            raise UnsupportedError("club models y as Gaussian, and this y holds labels")
