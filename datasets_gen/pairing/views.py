"""One side of a pairing task: how the classes of its sources become an input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from mibench.core.errors import MibenchError, UnsupportedError
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.datasets_gen.pairing.layouts import Examples, Layout, add_background, mosaic, tiles
from mibench.datasets_gen.pairing.resizing import resize
from mibench.datasets_gen.sources.locations import Source

Renderer = Callable[[Tensor, torch.Generator], Tensor]
"""Takes (B, sources) class indices and gives B inputs."""

Part = Literal["all", "training", "held_out"]
"""Which examples are drawn. A task uses all; encoders and decoders use only `training`."""

BACKGROUNDS = Source("cifar10")
HELD_OUT_SHARE = 0.25


@dataclass(frozen=True)
class View:
    """How X or Y is made from a pool: which classes, how many sources, and in what layout."""

    source: Source
    classes: tuple[str, ...]
    sources: int
    layout: Layout | None = None
    size: tuple[int, ...] = ()
    nuisance: float = 0.0

    def checksum(self) -> str:
        """Load the data, check the settings against it, and identify its content."""
        pool = self.source.load()
        pool.rows_of(self.classes)
        if not pool.holds_images and (self.layout not in (None, "vector") or self.size):
            raise MibenchError(f"{self.source.dataset} holds vectors: it has no layout or size")
        if self.nuisance and not (pool.holds_images and pool.items.shape[1] in (1, 3)):
            raise MibenchError(f"nuisance needs grey or RGB images, unlike {self.source.dataset}")
        return pool.checksum + (BACKGROUNDS.load().checksum if self.nuisance else "")

    def repeated_share(self, n: int, prior: Sequence[float] | Array) -> float:
        """In `n` rows with these class frequencies, the expected share of examples seen again."""
        sizes = np.array([len(rows) for rows in self.source.load().rows_of(self.classes)])
        chance_per_draw = np.array(prior) / sizes
        return float(np.dot(prior, 1 - (1 - chance_per_draw) ** ((n - 1) * self.sources)))

    def renderer(self, device: torch.device, part: Part = "all") -> Renderer:
        examples, compose = self.examples(device, part), self.composer(device)
        return lambda classes, generator: compose(examples.draw(classes, generator), generator)

    def examples(self, device: torch.device, part: Part = "all") -> Examples:
        self.checksum()
        pool = self.source.load()
        return Examples(pool.items, rows_in(part, pool.rows_of(self.classes)), device)

    def composer(self, device: torch.device) -> Callable[[Tensor, torch.Generator], Tensor]:
        """A function that joins (B, sources, …) examples into B inputs."""
        if not self.source.load().holds_images:
            return lambda vectors, generator: vectors.flatten(1)
        backgrounds = None
        if self.nuisance:
            items = BACKGROUNDS.load().items
            backgrounds = Examples(items, [np.arange(len(items))], device)

        def compose(images: Tensor, generator: torch.Generator) -> Tensor:
            if self.layout in (None, "mosaic"):
                images = mosaic(images)[:, None]
            if self.size:
                images = resize(images, (self.size[0], self.size[-1]))
            if backgrounds:
                one_class = images.new_zeros(images.shape[:2], dtype=torch.long)
                drawn = backgrounds.draw(one_class, generator)
                images = add_background(images, drawn, self.nuisance)
            return images.flatten(1) if self.layout == "vector" else images.flatten(1, 2)

        return compose

    def pieces(self, inputs: Tensor) -> Tensor:
        """Split each input into the parts that show its sources, as (B, sources, D)."""
        if inputs.ndim == 4 and self.layout in (None, "mosaic"):
            inputs = tiles(inputs, self.sources)
        return inputs.reshape(len(inputs), self.sources, -1)


def rows_in(part: Part, rows_by_class: list[Array]) -> list[Array]:
    """The rows of each class that belong to `part`. The split is the same in every run."""
    if part == "all":
        return rows_by_class
    if min(map(len, rows_by_class)) < 2:
        raise UnsupportedError("a class has one example, so that none can be held out")
    rng, chosen = derive_rng("held out"), []
    for rows in rows_by_class:
        held_out_count = max(1, int(HELD_OUT_SHARE * len(rows)))
        held_out, training = np.split(rng.permutation(rows), [held_out_count])
        chosen.append(held_out if part == "held_out" else training)
    return chosen
