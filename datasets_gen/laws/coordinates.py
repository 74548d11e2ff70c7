"""The base of laws whose coordinate pairs are independent, and are solved for a target MI."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.results import Truth
from mibench.core.seeds import derive_rng
from mibench.core.settings import ALWAYS_SHOWN, STORED_IF_SET, Count, NonNegative
from mibench.core.types import Array
from mibench.core.units import to_nats
from mibench.datasets_gen.staircase import Staircase

MAX_BITS_PER_DIM = 16
"""Beyond this, float32 rounds away too much of the noise in Y for the truth to hold."""


@dataclass(frozen=True, kw_only=True)
class Coordinates(Staircase):
    """The pairs (X₁, Y₁), (X₂, Y₂), … are independent of each other, so their MIs add up.

    Settings:
        bits: The MI, or a staircase such as 2/4/6/8/10.
        dim: The number of pairs.
        split: How the pairs share the MI: `even`, or `random` for a flat Dirichlet draw.
    """

    bits: tuple[NonNegative, ...] = field(default=(1.0,), metadata=ALWAYS_SHOWN)
    dim: Count = 1
    split: Literal["even", "random"] = field(default="even", metadata=STORED_IF_SET)

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.bits, default=0) > self._most_bits * self.dim + 1e-9:
            cause = "float32" if self._most_bits == MAX_BITS_PER_DIM else "this law"
            raise MibenchError(
                f"bits={max(self.bits):g} is above {self._most_bits:.6g} bits a dimension, "
                f"which {cause} cannot carry; raise dim"
            )

    @property
    def truth(self) -> Truth:
        return Truth(to_nats(self._target_bits), "exact")

    @property
    def _most_bits(self) -> float:
        """The most that one pair can carry."""
        return MAX_BITS_PER_DIM

    @property
    def _nats_to_split(self) -> float:
        return self.truth.nats

    @property
    def _shares(self) -> Array:
        """Each pair's MI in nats. A random split is evened out until each pair can carry it."""
        mean = self._nats_to_split / self.dim
        if self.split == "even" or self.dim == 1 or mean == 0:
            return np.full(self.dim, mean)
        weights = derive_rng("split", self.variant).dirichlet(np.ones(self.dim))
        excess = weights * self._nats_to_split - mean
        room = max(0.9 * to_nats(self._most_bits) - mean, 0)
        return np.asarray(mean + excess * min(1, room / excess.max()))

    def _for_each_pair(self, parameter: Callable[[float], object], device: torch.device) -> Tensor:
        """Each pair's `parameter`, which is a function of its MI in nats."""
        shares = self._shares.tolist()
        solved = {nats: parameter(nats) for nats in set(shares)}
        return torch.tensor([solved[nats] for nats in shares], dtype=torch.float64, device=device)


def solve(information: Callable[[float], float], nats: float, largest: float = 1e9) -> float:
    """The positive parameter at which `information`, which rises from 0, equals `nats`."""
    high = 1.0
    while information(high) < nats:
        if high >= largest:
            raise MibenchError("this law cannot carry so many bits; lower bits or raise dim")
        high *= 2
    low = high / 2
    while information(low) > nats:
        if low < 1e-6:
            return low
        low, high = low / 2, low
    return brentq(lambda parameter: information(parameter) - nats, low, high, rtol=1e-9)
