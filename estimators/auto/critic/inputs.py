"""What `auto` shows its critics of one variable. Only that variable's own rows shape it."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from mibench.estimators.auto.critic.patches import SMALLEST_SIDE, Patches
from mibench.estimators.neural.inputs import OneHot, Standardizer

MOST_RANKED_COLUMNS = 256
FARTHEST = 5.0
"""In standard deviations. Ranks tell apart what lies beyond."""


class Inputs(ABC):
    most_width = 256
    """Of the network that reads them."""

    @abstractmethod
    def __call__(self, rows: Tensor) -> Tensor:
        """(N, d) float32 inputs of a network."""

    def linear_views(self, rows: Tensor) -> list[Tensor]:
        """(N, d) columns in which a dependence might be linear, if they are not the inputs."""
        return []

    def first_layer(self, inputs: int, width: int) -> nn.Module:
        return nn.Linear(inputs, width)

    def shrink(self, first_layer: nn.Module, rate: float) -> None:  # noqa: B027
        """Regularise that layer after a step."""


def inputs_for(reference: Tensor) -> Inputs:
    if not reference.is_floating_point():
        return Indicators(reference)
    if reference.ndim == 4 and min(reference.shape[2:]) >= SMALLEST_SIDE:
        return Pixels(reference)
    return Ranked(reference) if reference[0].numel() <= MOST_RANKED_COLUMNS else Wide(reference)


class Indicators(Inputs):
    def __init__(self, reference: Tensor) -> None:
        self._one_hot = OneHot(reference)

    def __call__(self, rows: Tensor) -> Tensor:
        return 2 * self._one_hot(rows)


class AsGiven(Inputs):
    def __call__(self, rows: Tensor) -> Tensor:
        return rows


class Ranked(Inputs):
    """Each column three times: as normal scores, as their squares, and standardised.

    Normal scores undo any increasing map and tame heavy tails. Their squares make a dependence of
    scales as easy to learn as one of locations. Standardised columns keep sums and rotations.
    """

    def __init__(self, reference: Tensor) -> None:
        flat = reference.reshape(len(reference), -1).double()
        self._sorted = flat.T.contiguous().sort().values
        span = self._sorted[:, -1] - self._sorted[:, 0]
        self._unit = torch.where(span > 0, span, 1)  # It keeps the squares of any scale in range.
        self._standardized = Standardizer(flat / self._unit)

    def __call__(self, rows: Tensor) -> Tensor:
        scores, standard = self.linear_views(rows)
        squares = (scores**2 - 1) / math.sqrt(2)
        return torch.cat([scores, squares, standard.clamp(-FARTHEST, FARTHEST)], dim=1)

    def linear_views(self, rows: Tensor) -> list[Tensor]:
        flat = rows.reshape(len(rows), -1).double()
        columns = flat.T.contiguous()
        below, up_to = (torch.searchsorted(self._sorted, columns, right=r) for r in (False, True))
        shares = (below + up_to + 1).double() / (2 * self._sorted.shape[1] + 2)
        return [torch.special.ndtri(shares).T.float(), self._standardized(flat / self._unit)]


class Wide(Inputs):
    def __init__(self, reference: Tensor) -> None:
        self._standardized = Standardizer(reference)

    def __call__(self, rows: Tensor) -> Tensor:
        return self._standardized(rows)


class Pixels(Inputs):
    """All pixels share one centre and one scale, since the patches share their weights."""

    most_width = 64

    def __init__(self, reference: Tensor) -> None:
        self._shape = tuple(reference.shape[1:])
        deviation, self._mean = torch.std_mean(reference)
        self._scale = torch.where(deviation > 0, 1 / deviation, 1)

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows.flatten(1) - self._mean).mul_(self._scale).float()

    def first_layer(self, inputs: int, width: int) -> nn.Module:
        return Patches(self._shape, inputs, width)

    def shrink(self, first_layer: nn.Module, rate: float) -> None:
        assert isinstance(first_layer, Patches)
        first_layer.shrink(rate)
