"""The ways in which Y can depend on a signal s, for the `regression` task.

Each response has a strength a. Its MI is a one-dimensional integral over the law of s.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import entr, gammaln, ndtr
from torch import Tensor
from torch.nn.functional import softplus

from mibench.core.types import Array
from mibench.core.units import to_bits, to_nats
from mibench.datasets_gen.laws.coordinates import solve
from mibench.datasets_gen.laws.draws import normal
from mibench.datasets_gen.laws.signals import Signal

ResponseName = Literal["mean", "spread", "count", "label"]


@dataclass(frozen=True)
class Response(ABC):
    signal: Signal
    positives: float

    @property
    @abstractmethod
    def most_bits(self) -> float:
        """The largest MI that may be asked for."""

    @abstractmethod
    def information(self, strength: float) -> float:
        """I(s;Y) in nats."""

    @abstractmethod
    def draw(self, s: Tensor, strength: Tensor, generator: torch.Generator) -> Tensor:
        """Y for each value of the signal."""

    def strength(self, nats: float) -> float:
        return solve(self.information, nats, largest=2**15)

    def _added_noise_nats(self, strength: float, noise: Array, step: float) -> float:
        """h(a·s + noise) − h(noise), from the noise's density at points that are `step` apart."""
        noise = noise / noise.sum()
        _, masses = self.signal.binned(step / strength)
        return float(entr(np.convolve(masses, noise)).sum() - entr(noise).sum())


class Mean(Response):
    """Y = (a·s + ε) / √(1 + a²)."""

    most_bits = 12

    def information(self, strength: float) -> float:
        step = _step(strength)
        return self._added_noise_nats(strength, np.exp(-(np.arange(-7, 7, step) ** 2) / 2), step)

    def draw(self, s: Tensor, strength: Tensor, generator: torch.Generator) -> Tensor:
        return (strength * s + normal(s.shape, generator)) / (1 + strength**2).sqrt()


class Spread(Response):
    """Y = exp(a·s) · ε. Its sign says nothing, and ln|Y| is a·s plus the noise ln|ε|."""

    most_bits = 1

    def information(self, strength: float) -> float:
        logs = np.arange(-20, 2.5, step := _step(strength))
        return self._added_noise_nats(strength, np.exp(logs - np.exp(2 * logs) / 2), step)

    def draw(self, s: Tensor, strength: Tensor, generator: torch.Generator) -> Tensor:
        return (strength * s).exp() * normal(s.shape, generator)


class Count(Response):
    """Y is a Poisson count with the rate a·ln(1 + exp(2s))."""

    most_bits = 2

    def information(self, strength: float) -> float:
        centres, masses = self.signal.binned(0.01)
        is_likely = masses > 1e-8
        rates = strength * np.logaddexp(0, 2 * centres[is_likely, None])
        counts = np.arange(int(rates.max() + 8 * math.sqrt(rates.max()) + 12))
        given_s = np.exp(counts * np.log(rates) - rates - gammaln(counts + 1))
        return _table_nats(masses[is_likely], given_s)

    def draw(self, s: Tensor, strength: Tensor, generator: torch.Generator) -> Tensor:
        return torch.poisson(strength * softplus(2 * s), generator)


class Label(Response):
    """Y is 1 if s + ε/a exceeds a threshold. The share `positives` of the signal lies above it."""

    @property
    def most_bits(self) -> float:
        return to_bits(float(entr(self.positives) + entr(1 - self.positives)))

    @cached_property
    def threshold(self) -> float:
        def excess(s: float) -> float:
            return float(self.signal.cdf(np.array(s))) - (1 - self.positives)

        return brentq(excess, *self.signal.support)

    def strength(self, nats: float) -> float:
        return math.inf if nats > to_nats(self.most_bits) - 1e-9 else super().strength(nats)

    def information(self, strength: float) -> float:
        centres, masses = self.signal.binned(max(min(0.002, 0.02 / strength), 1e-5))
        one = ndtr(strength * (centres - self.threshold))
        return _table_nats(masses, np.stack([1 - one, one], axis=1))

    def draw(self, s: Tensor, strength: Tensor, generator: torch.Generator) -> Tensor:
        return (s + normal(s.shape, generator) / strength > self.threshold).long()


RESPONSES: dict[ResponseName, type[Response]] = {
    "mean": Mean,
    "spread": Spread,
    "count": Count,
    "label": Label,
}


def _step(strength: float) -> float:
    """A bin width for a·s that is small beside both the signal and the noise."""
    return min(max(strength / 400, 1 / 128), 1 / 6)


def _table_nats(masses: Array, given_s: Array) -> float:
    """H(Y) − H(Y|s), from p(y|s) with a row for each bin of s."""
    return float(entr(masses @ given_s).sum() - masses @ entr(given_s).sum(1))
