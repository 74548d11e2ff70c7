"""Drawing one example per source from a pool, and composing them into one input."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from mibench.core.types import Array
from mibench.datasets_gen.pairing.resizing import resize

Layout = Literal["mosaic", "channels", "vector"]


class Examples:
    """The rows of some classes, on a device. A draw is a single gather."""

    def __init__(self, items: Array, rows: Sequence[Array], device: torch.device) -> None:
        self._items = torch.from_numpy(items[np.concatenate(rows)]).to(device)
        self._counts = torch.tensor([len(members) for members in rows], device=device)
        self._starts = self._counts.cumsum(0) - self._counts
        self._is_pixels = items.ndim == 4 and items.dtype == np.uint8

    def draw(self, classes: Tensor, generator: torch.Generator) -> Tensor:
        """A random example of each class, as float32, with the axes of `classes` in front."""
        return torch.unflatten(
            self.take(self.choose(classes, generator).flatten()), 0, classes.shape
        )

    def choose(self, classes: Tensor, generator: torch.Generator) -> Tensor:
        """The number of a random example of each class."""
        ranks = torch.randint(2**62, classes.shape, generator=generator, device=classes.device)
        return self._starts[classes] + ranks % self._counts[classes]

    def draw_distinct(self, classes: Tensor, generator: torch.Generator) -> Tensor:
        """As `draw` for a row of classes, but an example repeats only once its class is used up.

        Each class gives consecutive examples from a random start, so their order must be random.
        More draws than examples are made with replacement, or X and Y would repeat in step.
        """
        if len(classes) > len(self._items):
            return self.draw(classes, generator)
        starts = torch.randint(
            2**62, self._counts.shape, generator=generator, device=classes.device
        )
        places = classes.argsort(stable=True).argsort()
        return self.take(self._starts[classes] + (starts[classes] + places) % self._counts[classes])

    def in_order(self, at_once: int) -> Iterator[Tensor]:
        """All examples, class by class."""
        rows = torch.arange(len(self._items), device=self._items.device)
        return map(self.take, rows.split(at_once))

    def take(self, rows: Tensor) -> Tensor:
        taken = self._items.index_select(0, rows).float()
        return taken.div_(255) if self._is_pixels else taken


def grid_shape(sources: int) -> tuple[int, int]:
    """The squarest grid that `sources` tiles fill.

    >>> grid_shape(10), grid_shape(9), grid_shape(7)
    ((2, 5), (3, 3), (1, 7))
    """
    rows = max(n for n in range(1, math.isqrt(sources) + 1) if sources % n == 0)
    return rows, sources // rows


def mosaic(tiles: Tensor) -> Tensor:
    """(B, S, C, h, w) tiles as (B, C, rows·h, columns·w) images, in reading order."""
    batch, sources, channels, height, width = tiles.shape
    rows, columns = grid_shape(sources)
    grid = torch.unflatten(tiles, 1, (rows, columns)).permute(0, 3, 1, 4, 2, 5)
    return grid.reshape(batch, channels, rows * height, columns * width)


def tiles(images: Tensor, sources: int) -> Tensor:
    """The inverse of `mosaic`. Images whose sides do not divide evenly are first enlarged."""
    rows, columns = grid_shape(sources)
    height, width = math.ceil(images.shape[2] / rows), math.ceil(images.shape[3] / columns)
    grid = resize(images, (rows * height, columns * width))
    grid = grid.reshape(len(images), -1, rows, height, columns, width)
    return grid.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)


def add_background(images: Tensor, backgrounds: Tensor, strength: float) -> Tensor:
    """clip(image + strength · background, 0, 1). A grey image becomes RGB.

    It may overwrite `backgrounds`.
    """
    backgrounds = resize(backgrounds, images.shape[-2:])
    return torch.add(images, backgrounds, alpha=strength, out=backgrounds).clamp_(0, 1)
