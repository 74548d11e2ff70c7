"""Correlated Gaussians, the usual test bed of neural estimators."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.results import Truth
from mibench.core.settings import ALWAYS_SHOWN, Count, NonNegative
from mibench.core.task import Batch, Sampler
from mibench.core.units import to_nats
from mibench.datasets_gen.staircase import Staircase

MAX_BITS_PER_DIM = 16
"""Beyond this, float32 rounds away too much of the noise in Y for the truth to hold."""


@dataclass(frozen=True, kw_only=True)
class Gaussian(Staircase):
    """X ~ N(0, I) and Y = ρX + √(1 − ρ²) ε, so that I(X;Y) = −dim/2 · log(1 − ρ²).

    Settings:
        bits: The MI, or a staircase such as 2/4/6/8/10.
        dim: The dimension of X, and of Y.
        cubic: Cube each coordinate of Y, which keeps the MI.
    """

    bits: tuple[NonNegative, ...] = field(default=(2.0,), metadata=ALWAYS_SHOWN)
    dim: Count = 10
    cubic: bool = False

    def __post_init__(self) -> None:
        if max(self.bits, default=0) > MAX_BITS_PER_DIM * self.dim:
            raise MibenchError(
                f"bits={max(self.bits):g} is above {MAX_BITS_PER_DIM} bits a dimension, "
                "which float32 cannot carry; raise dim"
            )

    @property
    def truth(self) -> Truth:
        return Truth(to_nats(self._target_bits), "exact")

    def sampler(self, device: torch.device) -> Sampler:
        rho, noise = self._coefficients()

        def draw(n: int, generator: torch.Generator) -> Batch:
            x, epsilon = torch.randn(2, n, self.dim, generator=generator, device=device)
            y = rho * x + noise * epsilon
            return Batch(x, y**3 if self.cubic else y, x, y)

        return draw

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        rho, noise = self._coefficients()
        x, y = x_latent.double(), y_latent.double()
        return self.truth.nats + (y**2 - ((y - rho * x) / noise) ** 2).sum(-1) / 2

    def _coefficients(self) -> tuple[float, float]:
        noise = math.exp(-self.truth.nats / self.dim)
        return math.sqrt(1 - noise**2), noise
