"""Analytic laws, which with `maps` make the tasks of Czyż et al. (2023). All draw in float64."""

import functools
import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import torch
from annotated_types import Interval
from scipy.special import digamma, gammaln
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.results import Truth
from mibench.core.settings import ALWAYS_SHOWN, Count, Positive
from mibench.core.task import Batch, Sampler
from mibench.core.types import Array
from mibench.datasets_gen.laws.draws import normal
from mibench.datasets_gen.transforms.maps import MapName
from mibench.datasets_gen.transforms.transformable import Transformable

Pair = tuple[Tensor, Tensor]
Correlation = Annotated[float, Interval(gt=-1, lt=1)]


@dataclass(frozen=True, kw_only=True)
class _Dimension:
    """Puts `dim` before `maps` in a task's label, on which the seed of its data depends."""

    dim: Count = 1


@dataclass(frozen=True, kw_only=True)
class Law(Transformable, _Dimension):
    """A joint law that is given by its parameters, and not by a target MI.

    Settings:
        dim: The dimension of X, and of Y.
    """

    maps: tuple[MapName, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if "spiral" in self.maps and self.dim < 3 and not (self.pad or self.lift):
            raise MibenchError("the spiral map needs dim=3 or more")

    @property
    def _has_light_tails(self) -> bool:
        return True

    @abstractmethod
    def _draw(self, n: int, generator: torch.Generator, device: torch.device) -> Pair:
        """X and Y before any transform."""

    def _plain_sampler(self, device: torch.device) -> Sampler:
        return lambda n, generator: Batch.of(*self._draw(n, generator, device))


class Normal(Law):
    """A centred Gaussian with any covariance."""

    @abstractmethod
    def _covariance(self) -> Array:
        """The covariance of (X, Y). X and Y have the same marginal covariance."""

    @property
    def truth(self) -> Truth:
        joint = self._covariance()
        margin = joint[: self.dim, : self.dim]
        return Truth(float(np.linalg.slogdet(margin)[1] - np.linalg.slogdet(joint)[1] / 2), "exact")

    def _draw(self, n: int, generator: torch.Generator, device: torch.device) -> Pair:
        both = normal((n, 2 * self.dim), generator) @ _cholesky(self, device).T
        return both[:, : self.dim], both[:, self.dim :]

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        """log p(y|x) − log p(y), from the whitened residual of y under each of the two."""
        factor, dim = _cholesky(self, x_latent.device), self.dim
        whiten = factor.inverse()
        alone = y_latent @ whiten[:dim, :dim].T
        given_x = x_latent @ whiten[dim:, :dim].T + y_latent @ whiten[dim:, dim:].T
        nats: Tensor = self.truth.nats + (alone**2 - given_x**2).sum(-1) / 2
        return nats


@dataclass(frozen=True, kw_only=True)
class DenseNormal(Normal):
    """Unit variances, and one correlation between every two of the 2·dim coordinates.

    Settings:
        correlation: That of every pair of coordinates.
    """

    dim: Count = field(default=2, metadata=ALWAYS_SHOWN)
    correlation: Annotated[float, Interval(ge=0, lt=1)] = 0.5

    def _covariance(self) -> Array:
        return np.where(np.eye(2 * self.dim), 1, self.correlation)


@dataclass(frozen=True, kw_only=True)
class SparseNormal(Normal):
    """Unit variances. Only the first two coordinates of X and Y are correlated, pair by pair.

    Settings:
        correlation: That of each correlated pair.
    """

    dim: Count = field(default=2, metadata=ALWAYS_SHOWN)
    correlation: Correlation = 0.8

    def _covariance(self) -> Array:
        cross = np.diag(self.correlation * (np.arange(self.dim) < 2))
        return np.block([[np.eye(self.dim), cross], [cross, np.eye(self.dim)]])


@dataclass(frozen=True, kw_only=True)
class BivariateNormal(SparseNormal):
    """Two standard normal numbers with a `correlation`."""

    dim: Count = field(default=1, init=False)
    correlation: Correlation = 0.75


class Independent(Normal):
    """Standard normal X and Y that share nothing."""

    def _covariance(self) -> Array:
        return np.eye(2 * self.dim)


@dataclass(frozen=True, kw_only=True)
class AdditiveNoise(Law):
    """X ~ U(0, 1) and Y = X + U(−epsilon, epsilon), in each coordinate.

    Settings:
        epsilon: Half the width of the noise.
    """

    epsilon: Positive = field(default=0.1, metadata=ALWAYS_SHOWN)

    @property
    def truth(self) -> Truth:
        half = self.epsilon
        return Truth(
            self.dim * (half - math.log(2 * half) if half <= 0.5 else 0.25 / half), "exact"
        )

    def _draw(self, n: int, generator: torch.Generator, device: torch.device) -> Pair:
        x, u = torch.rand(2, n, self.dim, generator=generator, device=device, dtype=torch.float64)
        return x, x + self.epsilon * (2 * u - 1)

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        """Given y, x is uniform on the part of (0, 1) within epsilon of y."""
        width = (y_latent + self.epsilon).clamp(max=1) - (y_latent - self.epsilon).clamp(min=0)
        is_possible = (y_latent - x_latent).abs() <= self.epsilon
        return torch.where(is_possible, -width.log(), -torch.inf).sum(-1)


@dataclass(frozen=True, kw_only=True)
class Student(Law):
    """(X, Y) is one Student t with identity dispersion, so X and Y share only their scale.

    Settings:
        dof: The degrees of freedom.
    """

    dim: Count = field(default=1, metadata=ALWAYS_SHOWN)
    dof: Count = field(default=1, metadata=ALWAYS_SHOWN)

    @property
    def _has_light_tails(self) -> bool:
        return False

    @property
    def truth(self) -> Truth:
        halves = self._halves()
        return Truth(float([1, -2, 1] @ (gammaln(halves) - halves * digamma(halves))), "exact")

    def _draw(self, n: int, generator: torch.Generator, device: torch.device) -> Pair:
        x, y, chi = normal((n, 2 * self.dim + self.dof), generator).split(
            [self.dim, self.dim, self.dof], dim=1
        )
        scale = chi.square().mean(1, keepdim=True).rsqrt()
        return x * scale, y * scale

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        _, margin, joint = halves = self._halves()
        a, b = x_latent.square().sum(-1) / self.dof, y_latent.square().sum(-1) / self.dof
        constant = float([1, -2, 1] @ gammaln(halves))
        return constant - float(joint) * (a + b).log1p() + float(margin) * (a.log1p() + b.log1p())

    def _halves(self) -> Array:
        return (self.dof + self.dim * np.arange(3)) / 2


@functools.lru_cache(maxsize=4)
def _cholesky(law: Normal, device: torch.device) -> Tensor:
    return torch.from_numpy(np.linalg.cholesky(law._covariance())).to(device)
