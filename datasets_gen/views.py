"""One side of a pairing task: how the classes of its sources become an input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.datasets_gen.layouts import Examples, Layout, add_background, mosaic, resize
from mibench.datasets_gen.sources import Source

Renderer = Callable[[Tensor, torch.Generator], Tensor]
"""Takes (B, sources) class indices and gives B inputs."""

BACKGROUNDS = Source("cifar10")


@dataclass(frozen=True)
class View:
    source: Source
    classes: tuple[str, ...]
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

    def renderer(self, device: torch.device) -> Renderer:
        self.checksum()
        pool = self.source.load()
        examples = Examples(pool.items, pool.rows_of(self.classes), device)
        if not pool.holds_images:
            return lambda classes, generator: examples.draw(classes, generator).flatten(1)
        backgrounds = None
        if self.nuisance:
            items = BACKGROUNDS.load().items
            backgrounds = Examples(items, [np.arange(len(items))], device)

        def render(classes: Tensor, generator: torch.Generator) -> Tensor:
            images = examples.draw(classes, generator)
            if self.layout in (None, "mosaic"):
                images = mosaic(images)[:, None]
            if self.size:
                images = resize(images, (self.size[0], self.size[-1]))
            if backgrounds:
                drawn = backgrounds.draw(classes.new_zeros(images.shape[:2]), generator)
                images = add_background(images, drawn, self.nuisance)
            return images.flatten(1) if self.layout == "vector" else images.flatten(1, 2)

        return render
