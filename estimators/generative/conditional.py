"""What `flow` and `minde` share: one model of a target, with its condition shown or masked."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.columns import Classes, is_labels
from mibench.core.networks.adam import Adam
from mibench.core.results import Estimate
from mibench.core.settings import Count, Positive
from mibench.core.stream import Pairs
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.core.variables import PairedData
from mibench.estimators.generative.canonical import CanonicalGaussian, fit_canonical
from mibench.estimators.generative.normal_scores import NormalScores, are_more_gaussian
from mibench.estimators.generative.recent import RecentRows
from mibench.estimators.generative.reduction import LabelIndicators, Reduction, require_measurements
from mibench.estimators.learners.base import LearnerEstimator
from mibench.estimators.learners.contract import Setup

AVERAGED_STEPS = 100
STEPS_PER_REFIT = 25


class LinearGaussian(nn.Module):
    """The model that a network corrects: y's canonical coordinates are N(mean(x), variances)."""

    x_mean: Tensor
    y_mean: Tensor
    slopes: Tensor
    y_axes: Tensor
    rotation: Tensor
    variances: Tensor

    def __init__(self, x_dim: int, y_dim: int) -> None:
        super().__init__()
        self.register_buffer("x_mean", torch.zeros(x_dim))
        self.register_buffer("y_mean", torch.zeros(y_dim))
        self.register_buffer("slopes", torch.zeros(x_dim, y_dim))
        self.register_buffer("y_axes", torch.eye(y_dim))
        self.register_buffer("rotation", torch.eye(y_dim))
        self.register_buffer("variances", torch.ones(y_dim))

    def adopt(self, fitted: CanonicalGaussian) -> None:
        rank = len(fitted.correlations)
        slopes, variances = np.zeros(self.slopes.shape), np.ones(self.variances.shape)
        slopes[:, :rank] = fitted.x_axes[:, :rank] * fitted.correlations
        variances[:rank] -= fitted.correlations**2
        values = fitted.x_mean, fitted.y_mean, slopes, fitted.y_axes, fitted.y_rotation, variances
        for buffer, value in zip(self.buffers(), values, strict=True):
            buffer.copy_(torch.from_numpy(value))

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each result has 2B rows: the batch with x shown, and then with x masked.

        Returns:
            The deviation of y's canonical coordinates from their mean, their variances, and the
            network's context: x with a flag of 1, or all zeros.
        """
        coordinates = (y - self.y_mean) @ self.y_axes
        deviations = torch.cat([coordinates - (x - self.x_mean) @ self.slopes, coordinates])
        variances = torch.cat([self.variances.expand_as(y), torch.ones_like(y)])
        shown = torch.cat([x, torch.ones_like(x[:, :1])], dim=1)
        return deviations, variances, torch.cat([shown, torch.zeros_like(shown)])


class ConditionalLearner(nn.Module):
    """A network on top of a linear-Gaussian model. Evaluation uses its weights' moving average."""

    def __init__(self, x_dim: int, y_dim: int, network: nn.Module) -> None:
        super().__init__()
        self.gaussian = LinearGaussian(x_dim, y_dim)
        self.trained, self.averaged = network, copy.deepcopy(network).requires_grad_(False)
        self._steps = 0

    @property
    def network(self) -> nn.Module:
        return self.trained if self.training else self.averaged

    def start(self, learning_rate: float, gaussian: CanonicalGaussian | None) -> None:
        """Call on the final device. Without `gaussian`, that model follows the latest batches."""
        self._adam, self._learning_rate = Adam(self.trained.parameters()), learning_rate
        self._averages = list(self.averaged.parameters())
        self._recent = RecentRows(STEPS_PER_REFIT) if gaussian is None else None
        if gaussian is not None:
            self.gaussian.adopt(gaussian)

    @abstractmethod
    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """The negative log-likelihood of y, or a bound on it, with x shown and masked alike."""

    @abstractmethod
    def nats(self, x: Tensor, y: Tensor) -> Tensor:
        """A value for each row."""

    def update(self, x: Tensor, y: Tensor) -> Tensor:
        loss = self.loss(x, y)
        self._adam.step(loss, self._learning_rate)
        self._steps += 1
        weight = max(1 / AVERAGED_STEPS, 4 / (self._steps + 3))
        with torch.no_grad():
            for average, parameter in zip(self._averages, self._adam.parameters, strict=True):
                average.lerp_(parameter, weight)
        if self._recent is not None:
            self._recent.add((x, y))
            if self._recent.is_refit_due:
                self.gaussian.adopt(fit_canonical(*self._recent.split()))
        return loss


@dataclass(frozen=True, kw_only=True)
class ConditionalEstimator(LearnerEstimator):
    """Models the narrower variable given the other. Labels are always the condition.

    Settings:
        width, hidden_layers: The size of the networks.
        ranks: Map each column to normal scores first. By default a variable is mapped if that
            raises the validation likelihood of a Gaussian.
        max_columns: A wider variable is reduced to this many principal components.
    """

    outlier_sensitive = False

    width: Count = 128
    hidden_layers: Count = 2
    batch_size: Count = 128
    learning_rate: Positive = 2e-3
    ranks: bool | None = None
    max_columns: Count = 100

    @abstractmethod
    def learner(self, x_dim: int, y_dim: int, on_stream: bool) -> ConditionalLearner:
        """A model of y given x, which starts as the linear-Gaussian one."""

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        estimate = super().estimate(data, rng, interval=interval)
        for labels in (side for side in data.sides if side.is_labels):
            entropy = -float(np.exp(log_prior := Classes(labels.values).log_prior) @ log_prior)
            if estimate.nats is not None and estimate.nats > entropy:
                return estimate.with_warnings(
                    f"the estimate exceeds the {to_bits(entropy):.2f} bits that {labels.name} "
                    "holds, so it is too high; try gmm"
                )
        return estimate

    def set_up(self, train: Pairs, validation: Pairs | None, rng: np.random.Generator) -> Setup:
        sides = dict(zip("xy", _arrays(train), strict=True))
        require_measurements(*sides.values())
        widths = {name: np.inf if is_labels(rows) else rows[0].size for name, rows in sides.items()}
        order = "yx" if widths["x"] < widths["y"] else "xy"  # The condition, then the target.
        fitted = [self._inputs(sides[name], name, name == order[1], rng) for name in order]
        (to_condition, to_target), warnings = zip(*fitted, strict=True)

        def inputs(pairs: Pairs) -> tuple[Array, Array]:
            condition, target = _arrays(pairs)[:: 1 if order == "xy" else -1]
            return to_condition(condition), to_target(target)

        def prepare(x: Tensor, y: Tensor) -> Pairs:
            condition, target = (torch.from_numpy(a).float().to(x.device) for a in inputs((x, y)))
            return condition, target

        condition, target = inputs(train)
        gaussian = validation and fit_canonical((condition, target), inputs(validation))
        learner = self.learner(condition.shape[1], target.shape[1], on_stream=validation is None)
        learner.to(train[0].device).start(self.learning_rate, gaussian)
        return Setup(learner, prepare, sum(warnings, ()))

    def _inputs(
        self, rows: Array, name: str, is_target: bool, rng: np.random.Generator
    ) -> tuple[Callable[[Array], Array], tuple[str, ...]]:
        """The map from one variable to the model's input, and any warning about it."""
        if is_labels(rows):
            return LabelIndicators(rows), ()
        reduction = Reduction(rows, name, self.max_columns, rng, needs_density=is_target)
        reduced = reduction(rows)
        edge = len(reduced) * 3 // 4
        uses_ranks = self.ranks
        if uses_ranks is None:
            uses_ranks = are_more_gaussian(NormalScores(reduced[:edge]), *np.split(reduced, [edge]))
        if not uses_ranks:
            return reduction, reduction.warnings
        scores = NormalScores(reduced)
        return lambda new: scores(reduction(new)), reduction.warnings


def _arrays(pairs: Pairs) -> tuple[Array, Array]:
    return pairs[0].cpu().numpy(), pairs[1].cpu().numpy()
