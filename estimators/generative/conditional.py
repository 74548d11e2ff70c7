"""What `flow` and `minde` share: one model of a target, with its condition shown or masked."""

import copy
import functools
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
from mibench.estimators.conditioning import FEWEST_ROWS_TO_LEARN, over_classes
from mibench.estimators.generative.canonical import CanonicalGaussian, fit_canonical
from mibench.estimators.generative.normal_scores import NormalScores, are_more_gaussian
from mibench.estimators.generative.recent import RecentRows
from mibench.estimators.generative.reduction import LabelIndicators, Reduction, require_measurements
from mibench.estimators.learners.base import LearnerEstimator
from mibench.estimators.learners.contract import Setup, Tensors

AVERAGED_STEPS = 100
STEPS_PER_REFIT = 25


class LinearGaussian(nn.Module):
    """The model that a network corrects: y's canonical coordinates are N(mean(x), variances).

    Attributes:
        given_dim: The last this many columns of x are the Z of a conditional MI. They are context
            for the network alone, and are never masked.
    """

    x_mean: Tensor
    y_mean: Tensor
    slopes: Tensor
    y_axes: Tensor
    rotation: Tensor
    variances: Tensor

    def __init__(self, x_dim: int, y_dim: int) -> None:
        super().__init__()
        self.given_dim = 0
        self.register_buffer("x_mean", torch.zeros(x_dim))
        self.register_buffer("y_mean", torch.zeros(y_dim))
        self.register_buffer("slopes", torch.zeros(x_dim, y_dim))
        self.register_buffer("y_axes", torch.eye(y_dim))
        self.register_buffer("rotation", torch.eye(y_dim))
        self.register_buffer("variances", torch.ones(y_dim))

    def adopt(self, fitted: CanonicalGaussian) -> None:
        """Take over a Gaussian that was fitted to y, and to the columns of x before any given."""
        rank, width = len(fitted.correlations), len(fitted.x_mean)
        self.given_dim = len(self.x_mean) - width
        slopes, variances = np.zeros(self.slopes.shape), np.ones(self.variances.shape)
        slopes[:width, :rank] = fitted.x_axes[:, :rank] * fitted.correlations
        variances[:rank] -= fitted.correlations**2
        x_mean = np.pad(fitted.x_mean, (0, self.given_dim))
        values = x_mean, fitted.y_mean, slopes, fitted.y_axes, fitted.y_rotation, variances
        for buffer, value in zip(self.buffers(), values, strict=True):
            buffer.copy_(torch.from_numpy(value))

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each result has 2B rows: the batch with x shown, and then with x masked.

        Returns:
            The deviation of y's canonical coordinates from their mean, their variances, and the
            network's context: x with a flag of 1, or zeros in place of both.
        """
        coordinates = (y - self.y_mean) @ self.y_axes
        deviations = torch.cat([coordinates - (x - self.x_mean) @ self.slopes, coordinates])
        variances = torch.cat([self.variances.expand_as(y), torch.ones_like(y)])
        shown = torch.cat([x, torch.ones_like(x[:, :1])], dim=1)
        masked, given = torch.zeros_like(shown), slice(x.shape[1] - self.given_dim, -1)
        masked[:, given] = shown[:, given]
        return deviations, variances, torch.cat([shown, masked])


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
    takes_condition = True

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
        learn = functools.partial(super().estimate, rng=rng, interval=interval)
        estimate = over_classes(learn, data, FEWEST_ROWS_TO_LEARN)
        for labels in (side for side in data.sides if side.is_labels):
            entropy = -float(np.exp(log_prior := Classes(labels.values).log_prior) @ log_prior)
            if estimate.nats is not None and estimate.nats > entropy:
                return estimate.with_warnings(
                    f"the estimate exceeds the {to_bits(entropy):.2f} bits that {labels.name} "
                    "holds, so it is too high; try gmm"
                )
        return estimate

    def set_up(self, train: Tensors, validation: Tensors | None, rng: np.random.Generator) -> Setup:
        sides = dict(zip(("x", "y", "given"), _arrays(train), strict=False))
        require_measurements(sides["x"], sides["y"])
        widths = {name: np.inf if is_labels(rows) else rows[0].size for name, rows in sides.items()}
        # The variable that is shown or masked, then the target, then any condition.
        order = [*("yx" if widths["x"] < widths["y"] else "xy"), *list(sides)[2:]]
        fitted = [self._inputs(sides[name], name, name == order[1], rng) for name in order]
        maps, warnings = zip(*fitted, strict=True)

        def mapped(tensors: Tensors) -> list[Array]:
            by_name = dict(zip(sides, _arrays(tensors), strict=True))
            return [to_input(by_name[name]) for to_input, name in zip(maps, order, strict=True)]

        shown, target, *given = first = mapped(train)
        slopes = [_slopes(given[0], side) for side in (shown, target)] if given else []

        def residuals(inputs: list[Array]) -> tuple[Array, Array]:
            """Less their linear regressions on the condition, which keeps the conditional MI."""
            shown, target, *given = inputs
            if given:
                return shown - given[0] @ slopes[0], target - given[0] @ slopes[1]
            return shown, target

        def prepare(*tensors: Tensor) -> Pairs:
            shown, target = residuals(inputs := mapped(tensors))
            arrays = np.hstack([shown, *inputs[2:]]), target
            context, y = (torch.from_numpy(a).float().to(tensors[0].device) for a in arrays)
            return context, y

        gaussian = validation and fit_canonical(residuals(first), residuals(mapped(validation)))
        context_width = sum(each.shape[1] for each in (shown, *given))
        learner = self.learner(context_width, target.shape[1], on_stream=validation is None)
        learner.to(train[0].device).start(self.learning_rate, gaussian or None)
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


def _arrays(tensors: Tensors) -> list[Array]:
    return [each.cpu().numpy() for each in tensors]


def _slopes(inputs: Array, targets: Array) -> Array:
    return np.asarray(np.linalg.lstsq(inputs - inputs.mean(axis=0), targets, rcond=1e-6)[0])
