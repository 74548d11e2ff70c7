"""Pairs of time series, whose truth is the transfer entropy with histories of one step.

A sample's rows are consecutive steps. X is the source's last value, Y the target's next value,
and the condition the target's last value.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import torch
from annotated_types import Interval
from scipy.linalg import solve_discrete_lyapunov

from mibench.core.settings import ALWAYS_SHOWN, NonNegative
from mibench.core.task import Batch, Sampler
from mibench.core.types import Array
from mibench.datasets_gen.laws.coordinates import Coordinates, solve
from mibench.datasets_gen.laws.draws import normal

Memory = Annotated[float, Interval(ge=0, le=0.99)]

WARM_UP_STEPS = 1000


@dataclass(frozen=True, kw_only=True)
class CoupledSeries(Coordinates):
    """`dim` independent copies of a source and the target that it drives."""

    has_condition = True
    is_series = True

    bits: tuple[NonNegative, ...] = field(default=(0.5,), metadata=ALWAYS_SHOWN)

    @abstractmethod
    def _coupling(self, nats: float) -> float:
        """The strength of the source's effect that gives one copy this transfer entropy."""

    @abstractmethod
    def _step(self, last: Array, noise: Array, coupling: Array) -> tuple[Array, Array]:
        """The next source and target, from the last ones and a normal number for each."""

    def _plain_sampler(self, device: torch.device) -> Sampler:
        coupling = self._for_each_pair(self._coupling, torch.device("cpu")).numpy()

        def draw(n: int, generator: torch.Generator) -> Batch:
            steps = normal((WARM_UP_STEPS + n + 1, 2, self.dim), generator).cpu().numpy()
            for time in range(1, len(steps)):
                steps[time] = self._step(steps[time - 1], steps[time], coupling)
            source, target = torch.tensor(steps[WARM_UP_STEPS:], device=device).unbind(1)
            return Batch.of(source[:-1], target[1:], target[:-1].clone())

        return draw


@dataclass(frozen=True, kw_only=True)
class Autoregression(CoupledSeries):
    """S(t) = φS(t−1) + ε and T(t) = φT(t−1) + cS(t−1) + ε′. The transfer is ½ ln(1 + c² Var(S|T)).

    Settings:
        memory: The coefficient φ.
    """

    memory: Memory = 0.8

    def _coupling(self, nats: float) -> float:
        def transfer(coupling: float) -> float:
            dynamics = np.array([[self.memory, 0], [coupling, self.memory]])
            (ss, st), (_, tt) = solve_discrete_lyapunov(dynamics, np.eye(2), method="bilinear")
            return math.log1p(coupling**2 * (ss - st**2 / tt)) / 2

        return solve(transfer, nats) if nats else 0.0

    def _step(self, last: Array, noise: Array, coupling: Array) -> tuple[Array, Array]:
        source, target = self.memory * last + noise
        return source, target + coupling * last[0]


@dataclass(frozen=True, kw_only=True)
class ThresholdSeries(CoupledSeries):
    """The source is white noise. T(t) = ρS(t−1) + √(1 − ρ²) ε if T(t−1) ≥ 0, and else ε alone.

    The transfer is −¼ ln(1 − ρ²), which is 0.4152 nats at ρ = 0.9.
    """

    @property
    def _most_bits(self) -> float:
        return super()._most_bits / 2

    def _coupling(self, nats: float) -> float:
        return math.sqrt(-math.expm1(-4 * nats))

    def _step(self, last: Array, noise: Array, coupling: Array) -> tuple[Array, Array]:
        rho = coupling * (last[1] >= 0)
        return noise[0], rho * last[0] + np.sqrt(1 - rho**2) * noise[1]
