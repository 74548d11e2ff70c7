"""Gains: independent real examples that are scaled by dependent factors."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.task import Batch, Sampler
from mibench.core.types import Array
from mibench.datasets_gen.coupling.base import OnPools
from mibench.datasets_gen.coupling.sides import Side
from mibench.datasets_gen.pairing.layouts import grid_shape

LOWEST_GAIN = 0.25
MOST_BITS_IN_A_GAIN = 10
"""Rounding to float32 would lose a part of any more."""


@dataclass(frozen=True, kw_only=True)
class Gains(OnPools):
    """X and Y are unrelated real examples, whose parts are scaled by correlated gains.

    Each attribute is the size of one tile of an image, or of one block of a vector's columns.
    That part is brought to size 1, and multiplied by a gain from a Gaussian copula. Its gain can
    be read back, so I(X; Y) is exactly the MI of the gains. A `variant` above 0 moves the parts.

    Settings:
        attribute: A part's size is its `peak`, the largest absolute value, or its `norm`. By
            default `peak`; with a `variant` above 0, one at random.
    """

    attribute: Literal["peak", "norm"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nuisance and self.attribute == "norm":
            raise MibenchError("a background changes the norm; use attribute=peak")
        if max(self.bits) > MOST_BITS_IN_A_GAIN * self.attributes:
            raise MibenchError(
                f"a gain carries at most {MOST_BITS_IN_A_GAIN} bits; raise attributes"
            )

    def read_attributes(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The gains, computed from untransformed rows alone."""
        return self._sizes(x, self._parts(x)), self._sizes(y, self._parts(y))

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        residual = (y_latent - math.sqrt(1 - self._noise**2) * x_latent) / self._noise
        return ((y_latent**2 - residual**2) / 2 - math.log(self._noise)).sum(-1)

    def _plain_sampler(self, device: torch.device) -> Sampler:
        lowest, noise = max(LOWEST_GAIN, self.nuisance), self._noise
        sides = [
            (side.examples(groups, device), side.background_adder(device))
            for side, groups in zip(self._sides, self._groups, strict=True)
        ]

        def scaled(rows: Tensor, latent: Tensor) -> Tensor:
            parts = self._parts(rows)
            gains: Tensor = lowest + (1 - lowest) * torch.special.ndtr(latent).float()
            return rows * (gains / self._sizes(rows, parts))[:, parts]

        def draw(n: int, generator: torch.Generator) -> Batch:
            shape, one_group = (2, n, self.attributes), torch.zeros(n, device=device).long()
            first, other = torch.randn(shape, generator=generator, device=device).double()
            latents = first, math.sqrt(1 - noise**2) * first + noise * other
            x, y = (
                add_background(scaled(pool.draw_distinct(one_group, generator), own), generator)
                for (pool, add_background), own in zip(sides, latents, strict=True)
            )
            return Batch(x, y, *latents)

        return draw

    def _group(self, side: Side) -> list[Array]:
        """A part that is all zero would not show its gain."""
        sizes = torch.cat([self._sizes(rows, self._parts(rows)) for rows in side.in_chunks()])
        usable = np.intersect1d(np.flatnonzero((sizes > 0).all(1)), side.distinct_rows())
        if not len(usable):
            raise MibenchError(f"every example is zero in one of its {self.attributes} parts")
        return [usable]

    def _parts(self, rows: Tensor) -> Tensor:
        """The part of each entry of a row, in a shape that broadcasts over its channels."""
        sizes = rows.shape[1:] if rows.ndim == 2 else rows.shape[2:]
        counts = (self.attributes,) if rows.ndim == 2 else grid_shape(self.attributes)
        if any(count > size for count, size in zip(counts, sizes, strict=True)):
            raise MibenchError(f"these examples are too small for attributes={self.attributes}")
        rng, parts = self._rng("parts"), torch.zeros((), dtype=torch.long, device=rows.device)
        for count, size in zip(counts, sizes, strict=True):
            places = torch.arange(size, device=rows.device)
            places = places.roll(int(rng.integers(size))) if self.variant else places
            parts = parts[..., None] * count + places * count // size
        return parts if rows.ndim == 2 else parts[None]

    def _sizes(self, rows: Tensor, parts: Tensor) -> Tensor:
        """(n, attributes)."""
        flat, index = rows.flatten(1), parts.expand_as(rows[0]).flatten().expand(len(rows), -1)
        empty = flat.new_zeros(len(rows), self.attributes)
        if self._size_name == "peak":
            return empty.scatter_reduce(1, index, flat.abs(), "amax")
        return empty.scatter_add(1, index, flat.square()).sqrt()

    @property
    def _size_name(self) -> str:
        is_drawn = self.variant and not self.nuisance
        return self.attribute or ("norm" if is_drawn and self._rng("size").integers(2) else "peak")

    @property
    def _noise(self) -> float:
        """The standard deviation of Y's normal score, given that of X."""
        return math.exp(-self.truth.nats / self.attributes)
