"""The examples that X or Y is drawn from, with an encoder before or a background behind them."""

import functools
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.datasets_gen.encoders.encoded import Encoded
from mibench.datasets_gen.pairing.layouts import Examples
from mibench.datasets_gen.pairing.resizing import resize
from mibench.datasets_gen.pairing.views import BACKGROUNDS, View
from mibench.datasets_gen.sources.locations import Source

CPU = torch.device("cpu")
ROWS_AT_ONCE = 500
MOST_FITTED_ROWS = 3000
LARGEST_VALUE = 1e15
"""So that sums of squares stay within the range of float32."""


@dataclass(frozen=True)
class Side:
    """A pool of examples, as one side of a task shows them.

    Attributes:
        nuisance: An image stands in front of a photograph that is at most this bright. Its pixels
            above that level stay as they are, so any function of those can still be read.
    """

    source: Source
    nuisance: float
    encoder: str
    layer: str
    pooling: bool
    encoder_steps: int

    def data_checksum(self) -> str:
        return self._view.checksum()

    def encoder_checksum(self) -> str:
        return "" if self.encoder == "none" else self._encoded.checksum()

    @functools.cached_property
    def items(self) -> Array:
        """All examples, or their features."""
        self.data_checksum()
        items = self.source.load().items if self.encoder == "none" else self._encoded.all_features()
        if not items.size or max(items.max(), -float(items.min())) > LARGEST_VALUE:
            raise MibenchError(f"the data set needs examples, with values under {LARGEST_VALUE:g}")
        return items.astype(items.dtype.newbyteorder("="), copy=False)

    def examples(self, groups: list[Array], device: torch.device) -> Examples:
        """Those rows of the pool, in groups, each of which is put in a fixed random order."""
        rng = derive_rng("order of examples")
        return Examples(self.items, [rng.permutation(rows) for rows in groups], device)

    def visible(self, rows: Tensor) -> Tensor:
        """What no background can hide or change, of examples with or without one."""
        if not self.nuisance:
            return rows
        grey = rows[:, : self.items.shape[1]]
        return grey * (grey > self.nuisance)

    def in_chunks(self) -> Iterator[Tensor]:
        """What is visible of each example, in the pool's order."""
        everything = Examples(self.items, [np.arange(len(self.items))], CPU)
        return map(self.visible, everything.in_order(ROWS_AT_ONCE))

    def some(self) -> Tensor:
        """What is visible of a fixed random subset."""
        rows = derive_rng("fitted rows").permutation(len(self.items))[:MOST_FITTED_ROWS]
        return self.visible(next(Examples(self.items, [rows], CPU).in_order(len(rows))))

    def distinct_rows(self) -> Array:
        """The first of each set of examples that look the same."""
        hashes = [
            hashlib.sha256(row).digest()
            for chunk in self.in_chunks()
            for row in (chunk + 0.0).numpy()  # Adding 0 turns −0 into 0.
        ]
        return np.sort(np.unique(hashes, return_index=True)[1])

    def background_adder(self, device: torch.device) -> Callable[[Tensor, torch.Generator], Tensor]:
        if not self.nuisance:
            return lambda images, generator: images
        items = BACKGROUNDS.load().items
        photographs = Examples(items, [np.arange(len(items))], device)

        def add(images: Tensor, generator: torch.Generator) -> Tensor:
            drawn = photographs.draw(images.new_zeros(len(images), dtype=torch.long), generator)
            return images.maximum(self.nuisance * resize(drawn, images.shape[-2:]).clamp(0, 1))

        return add

    @property
    def _view(self) -> View:
        if self.nuisance and self.encoder != "none":
            raise MibenchError("an encoder may lose what a background leaves; use one of the two")
        return View(self.source, self.source.load().present_names, 1, nuisance=self.nuisance)

    @property
    def _encoded(self) -> Encoded:
        return Encoded(self._view, self.encoder, self.layer, self.pooling, self.encoder_steps)
