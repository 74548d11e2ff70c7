"""Laws in which X and Y share a discrete value: a cell, a label, or the rate of a count."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from annotated_types import Interval
from scipy.optimize import brentq
from scipy.special import entr, gammaln
from torch import Tensor

from mibench.core.seeds import derive_rng
from mibench.core.settings import NonNegative
from mibench.core.task import Batch, Sampler
from mibench.core.units import to_bits
from mibench.datasets_gen.channel import Channel, zipf_prior
from mibench.datasets_gen.laws.coordinates import Coordinates, solve
from mibench.datasets_gen.laws.draws import log_gamma, normal, uniform

Classes = Annotated[int, Interval(ge=2, le=2000)]


@dataclass(frozen=True, kw_only=True)
class Cells(Coordinates):
    """(0, 1) is cut into a first cell of length f, and K equal cells after it.

    Settings:
        cells: The least K. K rises as the MI needs, and f is solved for so that the cell's
            entropy, H₂(f) + (1 − f) ln K, is the pair's MI. More cells make each one rarer.
    """

    cells: Annotated[int, Interval(ge=1, le=2**16)] = 1

    def _cut(self, nats: float) -> tuple[float, int]:
        """f and K."""
        count = max(self.cells, math.ceil(math.exp(nats) - 1 - 1e-9))

        def excess(first: float) -> float:
            return float(entr(first) + entr(1 - first)) + (1 - first) * math.log(count) - nats

        equal = 1 / (count + 1)
        return (equal if excess(equal) <= 0 else brentq(excess, equal, 1, xtol=1e-15)), count

    @staticmethod
    def _cell_of(position: Tensor, first: Tensor, count: Tensor) -> Tensor:
        later = ((position - first) / (1 - first) * count).floor().clamp(max=count - 1) + 1
        return torch.where(position <= first, 0, later)


class Quantized(Cells):
    """X is standard normal, and the label Y is the cell that its quantile lies in. I = H(Y)."""

    @property
    def _has_light_tails(self) -> bool:
        return True

    def _plain_sampler(self, device: torch.device) -> Sampler:
        first, count = self._for_each_pair(self._cut, device).T

        def draw(n: int, generator: torch.Generator) -> Batch:
            x = normal((n, self.dim), generator)
            return Batch.of(x, self._cell_of(torch.special.ndtr(x), first, count).long())

        return draw


class RareEvent(Cells):
    """X and Y are independent uniform numbers within one shared cell. I is the cell's entropy."""

    def _plain_sampler(self, device: torch.device) -> Sampler:
        first, count = self._for_each_pair(self._cut, device).T

        def draw(n: int, generator: torch.Generator) -> Batch:
            cell = self._cell_of(uniform((n, self.dim), generator), first, count)
            within = uniform((2, n, self.dim), generator)
            later = first + (1 - first) * (cell - 1 + within) / count
            return Batch.of(*torch.where(cell == 0, first * within, later))

        return draw


@dataclass(frozen=True, kw_only=True)
class NoisyLabels(Coordinates):
    """X is a label. Y is the same label or, with some probability, any other one.

    The classes of Y are then renamed at random. I = H(Y) − H(Y|X).

    Settings:
        classes: Their number.
        zipf: Class k has a frequency proportional to 1/k^zipf. 0 makes the classes equal.
    """

    classes: Classes = 10
    zipf: Annotated[NonNegative, Interval(le=10)] = 0.0

    @property
    def _most_bits(self) -> float:
        return to_bits(float(entr(zipf_prior(self.classes, self.zipf)).sum()))

    def _plain_sampler(self, device: torch.device) -> Sampler:
        prior = zipf_prior(self.classes, self.zipf)
        flips = self._for_each_pair(lambda nats: Channel.carrying(nats, prior).flip, device)
        drawers = [Channel(prior, flip).drawer(device) for flip in flips.tolist()]
        names = torch.from_numpy(derive_rng("names", self.variant).permutation(self.classes))
        names = names.to(device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            sent, received = zip(*(drawer((n, 1), generator) for drawer in drawers), strict=True)
            return Batch.of(torch.cat(sent, dim=1), names[torch.cat(received, dim=1)])

        return draw


@dataclass(frozen=True, kw_only=True)
class Counts(Coordinates):
    """X and Y are Poisson counts with one shared rate, c·Gamma(shape). The MI sets c.

    Settings:
        shape: A small shape gives many zeros and a long tail.
    """

    shape: Annotated[float, Interval(ge=0.2, le=100)] = 2.0

    @property
    def _most_bits(self) -> float:
        return 3

    def _plain_sampler(self, device: torch.device) -> Sampler:
        scale = self._for_each_pair(lambda nats: solve(self._information, nats), device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            rate = scale * log_gamma(scale.new_full((n, self.dim), self.shape), generator).exp()
            return Batch.of(torch.poisson(rate, generator), torch.poisson(rate, generator))

        return draw

    def _information(self, scale: float) -> float:
        """The mean pointwise MI. It needs only the laws of X and X + Y, both negative binomial."""
        shape = self.shape

        def term(c: float) -> float:
            counts = np.arange(int((3 * shape + 40) * (c + 1)))
            shared = gammaln(shape + counts) - gammaln(shape) - (shape + counts) * math.log1p(c)
            return float(np.exp(shared + counts * math.log(c) - gammaln(counts + 1)) @ shared)

        return term(2 * scale) - 2 * term(scale)
