"""The variational estimators: each pairs a training objective with a reported value."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from annotated_types import Gt, Interval
from torch import Tensor

from mibench.core.errors import MibenchError, UnsupportedError
from mibench.core.settings import ALWAYS_SHOWN, STORED_IF_SET, Count, NonNegative
from mibench.core.stream import Stream, StreamResult
from mibench.estimators.neural import bounds
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.objectives import MineObjective, Objective, jensen_shannon
from mibench.estimators.neural.precision import Precision
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.neural.stack import estimate_stack
from mibench.estimators.neural.trainer import CriticConfig

STACKABLE_CRITICS = ("joint", "separable", "bilinear", "conditional")
"""A user's critic or bound is never stacked, since `vmap` may not support its code."""


@dataclass(frozen=True, kw_only=True)
class BuiltinBound(NeuralEstimator):
    """A built-in neural estimator. These settings make it faster, and change the estimate.

    Settings:
        negatives: The number of negative samples for each x. By default, all of the batch's.
        precision: `float32`, `tf32` or `bf16`, for the critic's matrix products. A GPU gains from
            both, and a CPU from `bf16` if it has that format in hardware.
    """

    # A user's bound lacks these: it always gets (B, B) scores, and may use these names itself.
    negatives: Count | None = field(default=None, metadata=STORED_IF_SET)
    precision: Precision = field(default="float32", metadata=STORED_IF_SET)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.negatives == self.batch_size - 1:
            object.__setattr__(self, "negatives", None)
        elif self.negatives and self.negatives >= self.batch_size:
            raise MibenchError(
                f"negatives={self.negatives} needs a batch_size above it, not {self.batch_size}"
            )

    def critic_config(self) -> CriticConfig:
        return replace(super().critic_config(), negatives=self.negatives, precision=self.precision)

    @property
    def stack_key(self) -> Hashable | None:
        """The critic's configuration, without the objective."""
        if self.critic not in STACKABLE_CRITICS:
            return None
        return tuple({**vars(self.critic_config()), "objective": None}.values())

    def estimate_stack(
        self, groups: Sequence[Sequence[Self]], streams: Sequence[Stream], cuda_graphs: bool
    ) -> list[list[StreamResult]]:
        return estimate_stack(groups, streams, cuda_graphs)


@dataclass(frozen=True, kw_only=True)
class AllPairsBound(BuiltinBound):
    """A bound that by default is evaluated on all pairs of a batch.

    Settings:
        training_negatives: On a fixed sample, the joint critic is trained and validated with at
            most this many negative samples for each x. By default, half of the batch.
    """

    version = 2
    stream_version = 1

    training_negatives: Count | None = field(default=None, metadata=STORED_IF_SET)

    def critic_config(self) -> CriticConfig:
        most = self.training_negatives or max(1, self.batch_size // 2 - 1)
        own = min(most, self.negatives or most) if self.critic == "joint" else None
        return replace(super().critic_config(), training_negatives=own)


class InfoNce(AllPairsBound):
    """The contrastive lower bound. Its variance is low, but it cannot exceed log(batch_size).

    van den Oord, Li and Vinyals (2018), https://arxiv.org/abs/1807.03748
    """

    lower_bound = True

    def value(self, scores: PairScores) -> Tensor:
        return bounds.infonce(scores)

    def objective(self) -> Objective:
        return Objective(bounds.infonce)

    def ceiling_nats(self, batch_size: float) -> float:
        return math.log(min(batch_size, 1 + (self.negatives or math.inf)))


class Nwj(AllPairsBound):
    """The lower bound E₊[f] − E₋[e^(f − 1)], whose variance grows exponentially with the MI.

    Nguyen, Wainwright and Jordan (2010), https://arxiv.org/abs/0809.0853
    """

    lower_bound = True
    best_offset = 1.0

    def value(self, scores: PairScores) -> Tensor:
        return bounds.nwj(scores)

    def objective(self) -> Objective:
        return Objective(bounds.nwj)


class Dv(AllPairsBound):
    """The Donsker–Varadhan value of each batch, which can exceed the MI and can diverge.

    Belghazi et al. (2018), https://arxiv.org/abs/1801.04062
    """

    def value(self, scores: PairScores) -> Tensor:
        return bounds.dv(scores)

    def objective(self) -> Objective:
        return Objective(bounds.dv)


@dataclass(frozen=True, kw_only=True)
class Mine(Dv):
    """The Donsker–Varadhan value, with a moving average that steadies its gradient.

    Belghazi et al. (2018), https://arxiv.org/abs/1801.04062

    Settings:
        decay: The weight of the past in that average.
    """

    decay: Annotated[float, Interval(gt=0, lt=1)] = 0.9

    def objective(self) -> Objective:
        return MineObjective(bounds.dv, self.decay)


class JensenShannonTrained(AllPairsBound):
    """The base of `js` and `smile`, which train the same critic."""

    def objective(self) -> Objective:
        return Objective(jensen_shannon)


@dataclass(frozen=True, kw_only=True)
class Js(JensenShannonTrained):
    """The NWJ bound of a critic that is trained with the Jensen–Shannon objective.

    Poole et al. (2019), https://arxiv.org/abs/1905.06922

    Settings:
        offset: Added to the scores. The bound is tight at 1; Lee & Rhee's code has 0.
    """

    lower_bound = True
    offset: NonNegative = field(default=1.0, metadata=STORED_IF_SET)

    def value(self, scores: PairScores) -> Tensor:
        return bounds.js(scores, self.offset)


@dataclass(frozen=True, kw_only=True)
class Smile(JensenShannonTrained):
    """The clipped Donsker–Varadhan value of the same critic as `js`. It can overshoot.

    Song and Ermon (2020), https://arxiv.org/abs/1910.06222

    Settings:
        clip: Unpaired scores are clipped to ±clip. `inf` clips nothing.
    """

    clip: Annotated[float, Gt(0)] = field(default=5.0, metadata=ALWAYS_SHOWN)

    def value(self, scores: PairScores) -> Tensor:
        return bounds.smile(scores, self.clip)


@dataclass(frozen=True, kw_only=True)
class Club(BuiltinBound):
    """The mean of log q(y|x) on true pairs less its mean on shuffled pairs, for a Gaussian q.

    It is an upper bound only if the model is right, and then often a loose one.
    Cheng et al. (2020), https://arxiv.org/abs/2006.12013
    """

    reads_labels = False
    critic: str = "conditional"
    hidden_layers: Count = 1

    def value(self, scores: PairScores) -> Tensor:
        return bounds.club(scores)

    def objective(self) -> Objective:
        return Objective(bounds.positive_mean)

    def check_applies(self, y_is_labels: bool) -> None:
        if self.critic not in ("conditional", "oracle"):
            raise UnsupportedError(f"club needs a density, which the {self.critic} critic is not")
        if y_is_labels:
            raise UnsupportedError("club models y as Gaussian, and this y holds labels")
