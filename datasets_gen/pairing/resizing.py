"""Antialiased bicubic resizing. The filter is separable, so it is two small matrix products."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, interpolate

COLUMNS_A_BAND = 16
CPU = torch.device("cpu")


def resize(images: Tensor, size: Sequence[int]) -> Tensor:
    """Resize the last two axes, and clip to [0, 1]."""
    if images.shape[-2:] == tuple(size):
        return images
    return (_by_bands if images.is_cpu else by_products)(images, *size).clamp_(0, 1)


def by_products(images: Tensor, height: int, width: int) -> Tensor:
    left = _matrix(images.shape[-2], height, images.device)
    return left @ (images @ _matrix(images.shape[-1], width, images.device).T)


def _by_bands(images: Tensor, height: int, width: int) -> Tensor:
    """Equal to `by_products`, but faster on a CPU: it skips the zeros of the banded matrices."""
    rows = images.reshape(-1, images.shape[-1])
    across = rows.new_empty(len(rows), width)
    for inputs, outputs, weights in _bands(rows.shape[1], width):
        torch.mm(rows[:, inputs], weights, out=across[:, outputs])
    chosen, starts, weights = _taps(images.shape[-2], height, len(rows) // images.shape[-2])
    down = embedding_bag(chosen, across, starts, mode="sum", per_sample_weights=weights)
    return down.view(*images.shape[:-2], height, width)


@functools.cache
def _bands(before: int, after: int) -> list[tuple[slice, slice, Tensor]]:
    """For each band of output columns: its input columns, itself, and the weights between."""
    matrix, bands = _matrix(before, after, CPU), []
    for start in range(0, after, COLUMNS_A_BAND):
        outputs = slice(start, start + COLUMNS_A_BAND)
        used = matrix[outputs].any(0).nonzero()
        inputs = slice(int(used[0]), int(used[-1]) + 1)
        bands.append((inputs, outputs, matrix[outputs, inputs].T.contiguous()))
    return bands


@functools.lru_cache(maxsize=4)
def _taps(before: int, after: int, images: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each new row of each image as a weighted sum of old rows, for `embedding_bag`."""
    matrix, image = _matrix(before, after, CPU), torch.arange(images)[:, None]
    new, old = matrix.nonzero().T.contiguous()
    starts = image * len(old) + torch.searchsorted(new, torch.arange(after))
    return (image * before + old).flatten(), starts.flatten(), matrix[new, old].repeat(images)


@functools.cache
def _matrix(before: int, after: int, device: torch.device) -> Tensor:
    basis = torch.eye(before)[None, None]
    return interpolate(basis, (after, before), mode="bicubic", antialias=True)[0, 0].to(device)
