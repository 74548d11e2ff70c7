"""A difference of entropies, from one conditional normalising flow."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Transform
from zuko.flows import ElementWiseTransform, MaskedAutoregressiveTransform
from zuko.transforms import ComposedTransform, MonotonicAffineTransform, MonotonicRQSTransform

from mibench.core.settings import Count
from mibench.estimators.generative.conditional import ConditionalEstimator, ConditionalLearner

BINS = 8
SPLINE_BOUND = 4.0
MOST_SPLINE_COLUMNS = 16
"""A wider target gets affine layers alone, which cost a fraction and overfit less."""


@dataclass(frozen=True, kw_only=True)
class Flow(ConditionalEstimator):
    """The mean of log q(y|x) − log q(y) on held-out rows, where q is a normalising flow.

    One autoregressive flow gives both densities, the second with x masked, so that their errors
    tend to cancel. It starts as a linear-Gaussian model, and stops by validation likelihood.
    The difference of entropies is McAllester and Stratos's: https://arxiv.org/abs/1811.04251

    Settings:
        transforms: The number of autoregressive layers. They are affine, and the last adds a
            spline if it models at most 16 columns.
    """

    steps_per_root_row = 15

    transforms: Count = 2
    patience: Count = 6

    def learner(self, x_dim: int, y_dim: int, on_stream: bool) -> ConditionalLearner:
        hidden = [self.width] * self.hidden_layers
        return FlowLearner(x_dim, y_dim, FlowNetwork(x_dim + 1, y_dim, hidden, self.transforms))


class FlowLearner(ConditionalLearner):
    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._log_densities(x, y).mean()

    def nats(self, x: Tensor, y: Tensor) -> Tensor:
        conditional, marginal = self._log_densities(x, y).chunk(2)
        return conditional - marginal

    def _log_densities(self, x: Tensor, y: Tensor) -> Tensor:
        """log q(y|x) for each row, and then log q(y), both up to the same constant."""
        deviations, variances, context = self.gaussian(x, y)
        residuals = (deviations * variances.rsqrt()) @ self.gaussian.rotation
        log_densities: Tensor = self.network(residuals, context) - variances.log().sum(dim=1) / 2
        return log_densities


class FlowNetwork(nn.Module):
    """A shift and scale from the context, then autoregressive layers. It starts as the identity."""

    def __init__(self, context: int, features: int, hidden: list[int], transforms: int) -> None:
        super().__init__()
        options = {"hidden_features": hidden, "activation": nn.SiLU}
        layers = [ElementWiseTransform(features, context, **options)]
        for index in range(transforms):
            if index == transforms - 1 and features <= MOST_SPLINE_COLUMNS:
                shapes = [(), (), (BINS,), (BINS,), (BINS - 1,)]
                options |= {"univariate": _affine_then_spline, "shapes": shapes}
            order = torch.arange(features).flip(0) if index % 2 else None
            layers.append(MaskedAutoregressiveTransform(features, context, order=order, **options))
        for layer in layers:
            nn.init.zeros_(layer.hyper[-1].weight)
            nn.init.zeros_(layer.hyper[-1].bias)
        self.layers = nn.ModuleList(layers)

    def forward(self, rows: Tensor, context: Tensor) -> Tensor:
        """The log density of each row, without the normal's constant."""
        transform = ComposedTransform(*(layer(context) for layer in self.layers))
        noise, log_jacobian = transform.call_and_ladj(rows)
        log_density: Tensor = log_jacobian - noise.square().sum(dim=1) / 2
        return log_density


def _affine_then_spline(shift: Tensor, scale: Tensor, *knots: Tensor) -> Transform:
    transform: Transform = ComposedTransform(
        MonotonicAffineTransform(shift, scale), MonotonicRQSTransform(*knots, bound=SPLINE_BOUND)
    )
    return transform
