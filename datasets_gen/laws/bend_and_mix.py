"""Gaussian mixtures over (X, Y), from Czyż et al. (2023), https://arxiv.org/abs/2310.10240."""

import functools
import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
import torch
from annotated_types import Interval
from torch import Tensor
from torch.distributions import MultivariateNormal

from mibench.core.errors import MibenchError
from mibench.core.results import Truth
from mibench.core.seeds import derive_rng
from mibench.core.settings import ALWAYS_SHOWN
from mibench.core.task import Batch, Sampler
from mibench.core.types import Array
from mibench.datasets_gen.channel import class_drawer
from mibench.datasets_gen.laws.draws import normal, quasi_uniform
from mibench.datasets_gen.transforms.transformable import Transformable

TRUTH_POINTS = 2**17
Component = tuple[float, Array, Array]
"""A relative weight, a mean and a covariance."""

LETTERS = [  # The mean of x and of y, their variances, and their correlation.
    (-1.2, 0, 0.04, 0.2, 0.95),
    (-0.4, 0, 0.04, 0.2, -0.95),
    (-0.8, -0.2, 0.03, 0.001, 0),
    (1, 0, 0.01, 0.2, 0),
    (1, 1, 0.05, 0.001, 0),
    (1, -1, 0.05, 0.001, 0),
]
SETTINGS_OF_SHAPE = {
    "concentric": ("dim", "components"),
    "inliers": ("dim", "inliers"),
    "groups": ("dim", "components"),
}


@dataclass(frozen=True, kw_only=True)
class BendAndMix(Transformable):
    """(X, Y) is a mixture of Gaussians, and X may then be bent by an injective map.

    The truth is the mean of the exact pointwise MI over 131,072 quasi-random draws.

    Settings:
        shape: `x` (correlations of ±0.9), `ai` (the two letters), `galaxy` (two spiral arms),
            `waves`, `concentric` (Y gives the spread of X), `inliers` (a sparse Gaussian, with
            a share of independent rows) or `groups` (each with its own centre and correlations).
        dim: The dimension of X for `concentric`, and of X and Y for `inliers` and `groups`.
        components: Their number, for `concentric` and `groups`.
        inliers: The share of independent rows, for `inliers`.
    """

    shape: Literal["x", "ai", "galaxy", "waves", "concentric", "inliers", "groups"] = field(
        default="x", metadata=ALWAYS_SHOWN
    )
    dim: Annotated[int, Interval(ge=1, le=50)] = 3
    components: Annotated[int, Interval(ge=2, le=20)] = 5
    inliers: Annotated[float, Interval(gt=0, lt=1)] = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("dim", "components", "inliers"):
            is_set = getattr(self, key) != getattr(BendAndMix, key)
            if is_set and key not in SETTINGS_OF_SHAPE.get(self.shape, ()):
                raise MibenchError(f"shape={self.shape} has no setting {key}")

    @functools.cached_property
    def truth(self) -> Truth:
        weights, means, covariances = self._mixture
        noise = torch.special.ndtri(quasi_uniform(TRUTH_POINTS // len(weights), means.shape[1]))
        nats = 0.0
        for weight, mean, covariance in zip(weights, means, covariances, strict=True):
            rows = mean + noise @ torch.linalg.cholesky(covariance).T
            pointwise = self.pointwise_nats(rows[:, : self._x_dim], rows[:, self._x_dim :])
            nats += float(weight * pointwise.mean())
        return Truth(max(nats, 0), "exact")

    def _plain_sampler(self, device: torch.device) -> Sampler:
        weights, means, covariances = (each.to(device) for each in self._mixture)
        draw_components = class_drawer(tuple(weights.tolist()), device)
        factors = torch.linalg.cholesky(covariances)

        def draw(n: int, generator: torch.Generator) -> Batch:
            chosen = draw_components((n, 1), generator)
            rows = noise = normal((n, means.shape[1]), generator)
            for index, (mean, factor) in enumerate(zip(means, factors, strict=True)):
                rows = torch.where(chosen == index, mean + noise @ factor.T, rows)
            x, y = rows[:, : self._x_dim], rows[:, self._x_dim :]
            return Batch(self._bend(x), y, x, y)

        return draw

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        weights, means, covariances = (each.to(x_latent.device) for each in self._mixture)

        def log_density(rows: Tensor, part: slice) -> Tensor:
            parts = MultivariateNormal(means[:, part], covariances[:, part, part])
            logs: Tensor = parts.log_prob(rows[..., None, :]) + weights.log()
            return logs.logsumexp(-1)

        shape = torch.broadcast_shapes(x_latent.shape[:-1], y_latent.shape[:-1])
        both = torch.cat([x_latent.expand(*shape, -1), y_latent.expand(*shape, -1)], dim=-1)
        return (
            log_density(both, slice(None))
            - log_density(x_latent, slice(self._x_dim))
            - log_density(y_latent, slice(self._x_dim, None))
        )

    @property
    def _x_dim(self) -> int:
        return {"x": 1, "ai": 1, "galaxy": 2, "waves": 2}.get(self.shape, self.dim)

    def _bend(self, x: Tensor) -> Tensor:
        if self.shape == "galaxy":
            turned = torch.view_as_complex(x.contiguous()) * (0.5j * x.square().sum(1)).exp()
            return torch.view_as_real(turned)
        if self.shape == "waves":
            a, b = x.T
            return torch.stack([0.1 * (a + 5 * (3 * b).sin()) - 0.8, 0.5 * b], dim=1)
        return x

    @functools.cached_property
    def _mixture(self) -> tuple[Tensor, Tensor, Tensor]:
        """The weights, means and covariances."""
        parts = zip(*self._components(), strict=True)
        weights, means, covariances = (torch.tensor(np.array(p, dtype=float)) for p in parts)
        return weights / weights.sum(), means, covariances

    def _components(self) -> list[Component]:
        dim = self.dim
        match self.shape:
            case "x":
                return [(1, np.zeros(2), _paired(np.array([rho]))) for rho in (-0.9, 0.9)]
            case "ai":
                return [
                    (1, np.array([x, y]), _paired(np.array([rho])) * np.outer(*[np.sqrt(var)] * 2))
                    for x, y, *var, rho in LETTERS
                ]
            case "galaxy":
                return [(1, np.full(3, centre), np.eye(3)) for centre in (-1.5, 1.5)]
            case "waves":
                spread = np.diag([0.1, 1, 0.1])
                return [(1, 1.5 * np.array([i, 0, i % 4]), spread) for i in range(12)]
            case "concentric":
                return [
                    (1, np.array([0] * dim + [i]), np.diag([i**2] * dim + [1e-4]))
                    for i in range(1, self.components + 1)
                ]
            case "inliers":
                centre, sparse = np.zeros(2 * dim), _paired(0.8 * (np.arange(dim) < 2))
                return [(1 - self.inliers, centre, sparse), (self.inliers, centre, np.eye(2 * dim))]
        rng = derive_rng("groups", self.variant)
        return [
            (
                rng.uniform(1, 3),
                rng.normal(scale=3 / math.sqrt(dim), size=2 * dim),
                _paired(rng.choice([-1, 1], dim) * rng.uniform(0.5, 0.98, dim)),
            )
            for _ in range(self.components)
        ]


def _paired(correlations: Array) -> Array:
    """The covariance of (X, Y) with unit variances, in which only Xᵢ and Yᵢ are correlated."""
    cross, unit = np.diag(correlations), np.eye(len(correlations))
    return np.block([[unit, cross], [cross, unit]])
