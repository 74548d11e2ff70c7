"""Laws in which Y is X plus noise that is not Gaussian, from Butakov et al.'s mutinfo."""

import math

import numpy as np
import torch
from scipy.special import digamma, entr

from mibench.core.task import Batch, Sampler
from mibench.datasets_gen.laws.coordinates import Coordinates, solve
from mibench.datasets_gen.laws.draws import log_gamma, uniform


class SmoothedUniform(Coordinates):
    """X ~ U(0, 1) and Y = X + w·U(0, 1). A pair has w/2 − ln w nats if w ≤ 1, and else 1/(2w)."""

    def _plain_sampler(self, device: torch.device) -> Sampler:
        def information(sharpness: float) -> float:
            return sharpness / 2 if sharpness < 1 else 0.5 / sharpness + math.log(sharpness)

        width = 1 / self._for_each_pair(lambda nats: solve(information, nats), device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            x, noise = uniform((2, n, self.dim), generator)
            return Batch.of(x, x + width * noise)

        return draw


class SmoothedDiscrete(Coordinates):
    """X is uniform on the whole numbers 0 to K − 1, and Y = X + w·U(0, 1).

    K is the smallest number for which ln K exceeds the pair's MI, which is h(Y) − ln w.
    """

    def _plain_sampler(self, device: torch.device) -> Sampler:
        def parameters(nats: float) -> tuple[int, float]:
            count = math.floor(math.exp(nats) + 1e-6) + 1
            return count, 1 / solve(lambda sharpness: _overlap_nats(count, 1 / sharpness), nats)

        count, width = self._for_each_pair(parameters, device).T

        def draw(n: int, generator: torch.Generator) -> Batch:
            position, noise = uniform((2, n, self.dim), generator)
            x = (position * count).floor()
            return Batch.of(x, x + width * noise)

        return draw


class LogGamma(Coordinates):
    """X = ln Gamma(θ) and Y = ln Exp(1) − X. A pair has ψ(θ + 1) − ln θ nats."""

    def _plain_sampler(self, device: torch.device) -> Sampler:
        def information(inverse: float) -> float:
            return float(digamma(1 / inverse + 1)) + math.log(inverse)

        theta = 1 / self._for_each_pair(lambda nats: solve(information, nats), device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            x = log_gamma(theta.expand(n, -1), generator)
            exponential = -uniform((n, self.dim), generator).clamp(min=1e-300).log()
            return Batch.of(x, exponential.log() - x)

        return draw


def _overlap_nats(count: int, width: float) -> float:
    """h(Y) − ln w. The density of Y is constant between the ends of the intervals [k, k + w)."""
    ends = np.concatenate([np.arange(count), np.arange(count) + width])
    order = np.argsort(ends, kind="stable")
    density = np.where(order < count, 1, -1).cumsum()[:-1] / (count * width)
    return float(np.diff(ends[order]) @ entr(density)) - math.log(width)
