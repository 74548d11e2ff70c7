"""Coupled cells: real examples that are paired by the values of their attributes."""

import math
from dataclasses import dataclass
from typing import get_args

import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.task import Batch, Sampler
from mibench.core.types import Array
from mibench.datasets_gen.coupling import cells
from mibench.datasets_gen.coupling.attributes import AttributeName, Attributes, fit_attributes
from mibench.datasets_gen.coupling.base import OnPools
from mibench.datasets_gen.coupling.sides import Side


@dataclass(frozen=True, kw_only=True)
class Coupled(OnPools):
    """X and Y are unchanged real examples, whose attributes are correlated.

    The attributes cut each pool into cells of equal size. A pair of cells (A, B) is drawn from a
    discretised Gaussian copula, and then one example from each cell. X determines A and Y
    determines B, so I(X; Y) = I(A; B) exactly.

    Settings:
        attribute: From plain to hidden: `leading` principal components, a random `direction`,
            `minor` components, the `energy` of components, `texture`, or a random `network`.
            By default `leading`; with a `variant` above 0, one at random.
    """

    attribute: AttributeName | None = None

    def data_checksum(self) -> str:
        checksum = super().data_checksum()
        self._check_capacity()
        return checksum

    def read_attributes(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The numbers that carry the dependence, computed from untransformed rows alone."""
        of_x, of_y = self._sides
        return self._fitted(of_x)(of_x.visible(x)), self._fitted(of_y)(of_y.visible(y))

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        table = self._table.to(x_latent.device)
        return (table * len(table) ** 2).clamp(min=1e-300).log()[x_latent, y_latent].sum(-1)

    def _plain_sampler(self, device: torch.device) -> Sampler:
        bins, table = self._bins, self._table.flatten().to(device)
        strides = bins ** torch.arange(self.attributes - 1, -1, -1, device=device)
        sides = [
            (side.examples(groups, device), side.background_adder(device))
            for side, groups in zip(self._sides, self._groups, strict=True)
        ]

        def draw(n: int, generator: torch.Generator) -> Batch:
            pairs = table.multinomial(n * self.attributes, True, generator=generator).view(n, -1)
            latents = pairs // bins, pairs % bins
            x, y = (
                add_background(pool.draw_distinct((own * strides).sum(1), generator), generator)
                for (pool, add_background), own in zip(sides, latents, strict=True)
            )
            return Batch(x, y, *latents)

        return draw

    def _group(self, side: Side) -> list[Array]:
        distinct = {each: each.distinct_rows() for each in dict.fromkeys(self._sides)}
        fewest = min(map(len, distinct.values()))
        if (bins := cells.bin_count(fewest, self.attributes)) < 2:
            raise MibenchError(
                f"attributes={self.attributes} needs {cells.FEWEST_IN_A_CELL * 2**self.attributes} "
                f"distinct examples, and the data set has {fewest} in float32"
            )
        values = torch.cat(list(map(self._fitted(side), side.in_chunks()))).numpy()
        return [distinct[side][rows] for rows in cells.cut(values[distinct[side]], bins)]

    def _fitted(self, side: Side) -> Attributes:
        name = self.attribute or "leading"
        if self.variant and not self.attribute:
            are_images = all(each.items.ndim == 4 for each in self._sides)
            names = [each for each in get_args(AttributeName) if are_images or each != "texture"]
            name = names[self._rng("kind of attribute").integers(len(names))]
        return fit_attributes(name, self.attributes, side.some(), self._rng("attributes"))

    @property
    def _bins(self) -> int:
        return round(math.pow(len(self._groups[0]), 1 / self.attributes))

    @property
    def _table(self) -> Tensor:
        self._check_capacity()
        return torch.tensor(cells.copula_table(self.truth.nats / self.attributes, self._bins))

    def _check_capacity(self) -> None:
        if max(self.bits) > (most := self.attributes * math.log2(self._bins)) - 1e-6:
            raise MibenchError(
                f"bits={max(self.bits):g} is not below the {most:.3g} bits that this data set can "
                f"carry with attributes={self.attributes}; lower bits, or use the task gains"
            )
