"""Correlated Gaussians, the usual test bed of neural estimators, and their heavy-tailed twin."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.settings import ALWAYS_SHOWN, Count, NonNegative
from mibench.core.task import Batch, Sampler
from mibench.core.units import to_bits
from mibench.datasets_gen.laws.analytic import Student
from mibench.datasets_gen.laws.coordinates import Coordinates
from mibench.datasets_gen.laws.draws import normal


@dataclass(frozen=True, kw_only=True)
class Gaussian(Coordinates):
    """X ~ N(0, I) and Y = ρX + √(1 − ρ²) ε, so that I(X;Y) = −dim/2 · log(1 − ρ²).

    Settings:
        cubic: Cube each coordinate of Y, which keeps the MI.
    """

    bits: tuple[NonNegative, ...] = field(default=(2.0,), metadata=ALWAYS_SHOWN)
    dim: Count = 10
    cubic: bool = False

    @property
    def _has_light_tails(self) -> bool:
        return not self.cubic

    def _plain_sampler(self, device: torch.device) -> Sampler:
        rho, noise = self._for_each_pair(_coefficients, device).T.float()

        def draw(n: int, generator: torch.Generator) -> Batch:
            x, epsilon = torch.randn(2, n, self.dim, generator=generator, device=device)
            y = rho * x + noise * epsilon
            return Batch(x, y**3 if self.cubic else y, x, y)

        return draw

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        rho, noise = self._for_each_pair(_coefficients, x_latent.device).T
        x, y = x_latent.double(), y_latent.double()
        nats: Tensor = self.truth.nats + (y**2 - ((y - rho * x) / noise) ** 2).sum(-1) / 2
        return nats


@dataclass(frozen=True, kw_only=True)
class CorrelatedStudent(Coordinates):
    """Correlated Gaussians, all divided by one √(χ²/dof), so that (X, Y) is a Student t.

    The MI is that of the Gaussians plus that of the shared scale, which `student` has alone.

    Settings:
        dof: The degrees of freedom.
    """

    dof: Count = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bits and min(self.bits) < (least := to_bits(self._scale_nats)):
            raise MibenchError(
                f"bits={min(self.bits):g} is below the {least:.6g} bits of the shared scale"
            )

    @property
    def _scale_nats(self) -> float:
        return Student(dim=self.dim, dof=self.dof).truth.nats

    @property
    def _nats_to_split(self) -> float:
        return max(self.truth.nats - self._scale_nats, 0)

    def _plain_sampler(self, device: torch.device) -> Sampler:
        rho, noise = self._for_each_pair(_coefficients, device).T

        def draw(n: int, generator: torch.Generator) -> Batch:
            scale = normal((n, self.dof), generator).square().mean(1, keepdim=True).rsqrt()
            x, epsilon = normal((2, n, self.dim), generator) * scale
            return Batch.of(x, rho * x + noise * epsilon)

        return draw


def _coefficients(nats: float) -> tuple[float, float]:
    """ρ and √(1 − ρ²) of a Gaussian pair with this MI."""
    noise = math.exp(-nats)
    return math.sqrt(1 - noise**2), noise
