"""Random classes, and the symmetric channel that turns the class behind X into that behind Y."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import entr
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.types import Array


def normalized_prior(weights: tuple[float, ...], classes: int) -> tuple[float, ...]:
    """Class probabilities from relative weights. With no weights, the classes are equal."""
    if classes < 2:
        raise MibenchError("there must be at least two classes")
    if weights and len(weights) != classes:
        raise MibenchError(f"prior has {len(weights)} values for {classes} classes")
    total = math.fsum(weights) or classes
    return tuple(weight / total for weight in weights or (1,) * classes)


def zipf_prior(classes: int, exponent: float) -> tuple[float, ...]:
    """Frequencies proportional to 1/k^exponent, for k from 1 to `classes`."""
    return normalized_prior(tuple(rank**-exponent for rank in range(1, classes + 1)), classes)


def class_drawer(
    prior: tuple[float, ...], device: torch.device
) -> Callable[[tuple[int, ...], torch.Generator], Tensor]:
    edges = torch.tensor(prior, dtype=torch.float64, device=device).cumsum(0)[:-1]

    def draw(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        uniform = torch.rand(shape, generator=generator, device=device, dtype=torch.float64)
        return torch.bucketize(uniform, edges, right=True)

    return draw


@dataclass(frozen=True)
class Channel:
    """C follows `prior`. With probability `flip`, C′ is one of the other classes, and else C.

    >>> round(Channel((0.9, 0.1), flip=0.1).nats / float(np.log(2)), 3)
    0.211
    """

    prior: tuple[float, ...]
    flip: float = 0.0

    @classmethod
    def carrying(cls, nats: float, prior: tuple[float, ...]) -> Self:
        """The channel with I(C;C′) = `nats`, which is at most the prior's entropy."""
        useless = cls(prior, 1 - 1 / len(prior))
        if nats >= cls(prior).nats - 1e-12:
            return cls(prior)
        if nats <= max(useless.nats, 0):
            return useless
        flip = brentq(lambda flip: cls(prior, flip).nats - nats, 0, useless.flip, xtol=1e-15)
        return cls(prior, flip)

    def drawer(
        self, device: torch.device
    ) -> Callable[[tuple[int, ...], torch.Generator], tuple[Tensor, Tensor]]:
        """A function that draws C and C′ of a given shape."""
        draw_classes, count = class_drawer(self.prior, device), len(self.prior)

        def draw(shape: tuple[int, ...], generator: torch.Generator) -> tuple[Tensor, Tensor]:
            sent = draw_classes(shape, generator)
            noise = torch.rand(shape, generator=generator, device=device, dtype=torch.float64)
            shift = torch.randint(1, count, shape, generator=generator, device=device)
            return sent, (sent + shift * (noise < self.flip)) % count

        return draw

    @property
    def matrix(self) -> Array:
        """p(c′|c), with a row for each c."""
        classes = len(self.prior)
        return np.where(np.eye(classes, dtype=bool), 1 - self.flip, self.flip / (classes - 1))

    @property
    def nats(self) -> float:
        """I(C;C′) = H(C′) − H(C′|C). Every row of the matrix has the same entropy."""
        others = len(self.prior) - 1
        prior, stray = np.array(self.prior), self.flip / others
        received = prior * (1 - self.flip) + (1 - prior) * stray
        return float(entr(received).sum() - entr(1 - self.flip) - others * entr(stray))

    @property
    def pointwise_nats(self) -> Array:
        """log p(c′|c)/p(c′), which is −∞ for a pair that cannot occur."""
        with np.errstate(divide="ignore"):
            table: Array = np.log(self.matrix / (self.prior @ self.matrix))
        return table
