"""Gaussian mixtures, with the component as the label."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import logsumexp
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.results import Truth
from mibench.core.settings import ALWAYS_SHOWN, Count, NonNegative, Positive
from mibench.core.task import Batch, Sampler
from mibench.core.types import Array
from mibench.core.units import to_bits, to_nats
from mibench.datasets_gen.channel import Channel, class_drawer, normalized_prior
from mibench.datasets_gen.staircase import Staircase

WIDEST_SPACING = 40.0
"""Components this many standard deviations apart do not overlap, to float64's precision."""


@dataclass(frozen=True, kw_only=True)
class Mixture(Staircase):
    """Y is a class, and X is a unit Gaussian around its mean.

    The means lie evenly along the diagonal, as far apart as the target MI needs.

    Settings:
        bits: The MI, or a staircase such as 0.25/0.5/0.75.
        dim: The dimension of X.
        classes: Their number.
        prior: Their relative frequencies, such as 9/1. By default, equal.
    """

    bits: tuple[NonNegative, ...] = field(default=(0.5,), metadata=ALWAYS_SHOWN)
    dim: Count = 2
    classes: Count = 2
    prior: tuple[Positive, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.bits, default=0) > (most := to_bits(Channel(self._prior).nats)) + 1e-9:
            raise MibenchError(
                f"bits={max(self.bits):g} is above the {most:.6g} bits that these classes hold"
            )

    @property
    def truth(self) -> Truth:
        return Truth(to_nats(self._target_bits), "exact")

    def _plain_sampler(self, device: torch.device) -> Sampler:
        draw_classes = class_drawer(self._prior, device)
        shifts = torch.from_numpy(self._positions / math.sqrt(self.dim)).to(device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            y = draw_classes((n, 1), generator)
            x = shifts[y] + torch.randn(n, self.dim, generator=generator, device=device)
            return Batch(x, y, x, y)

        return draw

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        positions, prior = x_latent.new_tensor(self._positions), x_latent.new_tensor(self._prior)
        along = x_latent.sum(-1, keepdim=True) / math.sqrt(self.dim)
        marginal = (prior.log() - (along - positions).square() / 2).logsumexp(-1)
        return -(along - positions[y_latent]).square()[..., 0] / 2 - marginal

    @property
    def _prior(self) -> tuple[float, ...]:
        return normalized_prior(self.prior, self.classes)

    @functools.cached_property
    def _positions(self) -> Array:
        """The means, along the diagonal."""
        ranks, prior = np.arange(self.classes) - (self.classes - 1) / 2, np.array(self._prior)

        def excess(spacing: float) -> float:
            return _information(spacing * ranks, prior) - self.truth.nats

        if excess(0) >= 0:
            return 0 * ranks
        if excess(WIDEST_SPACING) <= 1e-12:
            return WIDEST_SPACING * ranks
        return brentq(excess, 0, WIDEST_SPACING) * ranks


def _information(means: Array, prior: Array) -> float:
    """I(X;Y) in one dimension, by the trapezoid rule, which is exact here up to rounding."""
    noise = np.linspace(-9, 9, 361)
    weights = np.exp(-(noise**2) / 2)
    losses = [
        logsumexp((noise**2 - (mean + noise - means[:, None]) ** 2) / 2, axis=0, b=prior[:, None])
        for mean in means
    ]
    return float(-prior @ np.array(losses) @ weights / weights.sum())
