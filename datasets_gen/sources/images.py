"""Labelled images for training a classifier, a batch at a time."""

import functools
import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mibench.core.errors import MibenchError, one_line
from mibench.core.types import Array
from mibench.datasets_gen.sources.cache import cache_folder
from mibench.datasets_gen.sources.locations import Source, open_table
from mibench.io.datasets.pools import Pool

LARGEST_SIDE_IN_MEMORY = 128
CHECKED_IMAGES = 64


@dataclass(frozen=True, eq=False)
class Images:
    """A labelled set of images, whose pixels are read on demand.

    Attributes:
        read: Gives the (N, C, H, W) pixels of some rows, as uint8 or as floats in [0, 1].
        side: Batches are resized to this square, unless it is 0.
    """

    read: Callable[[Array], Array]
    labels: Array
    names: tuple[str, ...]
    side: int
    checksum: str

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, rows: Array, device: torch.device) -> Tensor:
        pixels = torch.from_numpy(self.read(rows)).to(device)
        pixels = pixels / 255 if pixels.dtype == torch.uint8 else pixels.float()
        if self.side and pixels.shape[2:] != (self.side, self.side):
            pixels = interpolate(pixels, (self.side, self.side), mode="bilinear", antialias=True)
        return pixels.contiguous(memory_format=torch.channels_last)

    def subset(self, rows: Array) -> Self:
        return replace(self, read=lambda own: self.read(rows[own]), labels=self.labels[rows])

    def numbered_as(self, names: tuple[str, ...]) -> Self:
        """The same images, with their classes numbered as in `names` from another split."""
        if unknown_names := {self.names[code] for code in np.unique(self.labels)} - set(names):
            raise MibenchError(
                f"the class {min(unknown_names)!r} is not among the training classes"
            )
        codes = np.array([names.index(name) if name in names else -1 for name in self.names])
        return replace(self, labels=codes[self.labels], names=names)


def load_images(source: Source, side: int) -> Images:
    """Small images are held in memory, and large ones are decoded for each batch."""
    path = source.local_path()
    if source.dataset == "stl10" and path is None:
        pool = _stl10(source)
    elif side > LARGEST_SIDE_IN_MEMORY and not (path and path.suffix == ".npz"):
        return _on_demand(source, side)
    else:
        pool = replace(source, side=side).load()
    if not pool.holds_images:
        raise MibenchError(f"{source.dataset} holds vectors, and a preset needs images")
    return Images(pool.items.__getitem__, pool.codes, pool.names, side, pool.checksum)


@functools.cache
def _stl10(source: Source) -> Pool:
    from torchvision.datasets import STL10

    try:
        data = STL10(cache_folder(), source.split, download=True)
    except (OSError, RuntimeError, ValueError) as error:
        raise MibenchError(
            f"stl10 did not download ({one_line(error)}): {source.installation_advice()}"
        ) from error
    return Pool(np.ascontiguousarray(data.data), data.labels.astype(int), tuple(data.classes))


def _on_demand(source: Source, side: int) -> Images:
    """Images that are decoded for each batch. The checksum covers the labels and 64 images."""
    from mibench.io.datasets import decoding

    table = open_table(source)
    column, label_column = decoding.chosen_columns(table, source.column, source.label_column)
    kept, codes, names = decoding.labels_of(table, label_column)
    pictures = table.select_columns(column)

    def read(rows: Array) -> Array:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            squares = pool.map(lambda i: decoding.square(pictures, int(i), side), kept[rows])
            return np.stack(list(squares)).transpose(0, 3, 1, 2)

    some = read(np.arange(0, len(codes), 1 + len(codes) // CHECKED_IMAGES))
    checksum = hashlib.sha256(some.tobytes() + codes.tobytes()).hexdigest()[:16]
    return Images(read, codes, names, side, checksum)
