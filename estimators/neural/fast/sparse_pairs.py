"""`sparse_kernels` as a function that torch can differentiate."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mibench.core.types import Array
from mibench.estimators.neural.fast import sparse_kernels as kernels
from mibench.estimators.neural.fast.products import product
from mibench.estimators.neural.fast.sparse_kernels import TILE
from mibench.estimators.neural.fast.torch_threads import in_torchs_threads
from mibench.estimators.neural.fast.vectors import LANES

KEPT_BYTES = 2**28
"""Activations beyond this are not kept for the backward pass, but computed again."""

TRIAL_PAIRS = 32
MOST_NONZERO = 0.4
NEGLIGIBLE = 2.0**-36
"""A pair whose gradient is below this share of the largest one is lost in rounding, and skipped."""


def first_layer(inputs: Tensor, weight: Tensor) -> Tensor:
    """`inputs @ weight.T`. Inputs that are mostly zero, as images of digits are, take less time."""
    fits = not (inputs.requires_grad or any(size % LANES for size in inputs.shape))
    if fits and (inputs[:4].numpy() != 0).mean() < MOST_NONZERO:
        outputs: Tensor = _SparseInputs.apply(inputs, weight.T)
        return outputs
    return product(inputs, weight.T)


class _SparseInputs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(inputs)
        return _sparse_product(inputs, weight)

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        return None, _sparse_product(ctx.saved_tensors[0].T, outputs[0])


def _sparse_product(*factors: Tensor) -> Tensor:
    left, right = (each.detach().contiguous().numpy() for each in factors)
    outputs = _zeros(len(left), right.shape[1])

    def add(rows: range) -> None:
        own = slice(rows.start, rows.stop)
        kernels.add_sparse_product(left[own], right, _empty(LANES**2), outputs[own])

    in_torchs_threads(add, len(left))
    return torch.from_numpy(outputs)


def sparse_pairs(x: Tensor, y: Tensor, partners: Tensor | None, later: Sequence[Tensor]) -> Tensor:
    """(rows, columns) scores.

    Args:
        x, y: (rows, width), the parts of the first layer. The width is a multiple of `LANES`.
        partners: For each x, its rows of y. By default all.
        later: The weight and the bias of each later layer in turn.
    """
    columns = np.arange(len(y)) if partners is None else partners.numpy()
    pairs = np.stack(np.broadcast_arrays(np.arange(len(x))[:, None], columns), axis=-1)
    if will_learn := torch.is_grad_enabled():
        x, y, *later = _busiest_first(x, y, later)
    scores: Tensor = _SparsePairs.apply(will_learn, pairs, x, y, *later)
    return scores


def _busiest_first(x: Tensor, y: Tensor, later: Sequence[Tensor]) -> list[Tensor]:
    """The same network with each layer's units in the order of their activity on a few pairs.

    Training silences many units. Side by side, they fill panels that the backward pass skips.
    """
    with torch.no_grad():
        count = min(len(x), len(y), TRIAL_PAIRS)
        outputs = [x[:count] + y[:count].roll(1, 0)]
        for weight, bias in zip(later[:-2:2], later[1:-2:2], strict=True):
            outputs.append(torch.addmm(bias, outputs[-1].relu(), weight.T))
        orders = [(each > 0).sum(0).argsort(descending=True, stable=True) for each in outputs]
    found = [each.index_select(1, orders[0]) for each in (x, y)]
    for weight, bias, before, own in zip(later[::2], later[1::2], orders, orders[1:], strict=False):
        found += [weight[own].gather(1, before.expand_as(weight)), bias[own]]
    return [*found, later[-2][:, orders[-1]], later[-1]]


class _SparsePairs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, will_learn: bool, pairs: Array, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        ctx.tiles = tiles = _Tiles(pairs.reshape(-1, 2), tensors, will_learn)
        scores = torch.from_numpy(tiles.scores()).view(pairs.shape[:2])
        return scores + tensors[-1]

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        _ = ctx.saved_tensors  # It raises an error if one has been changed since.
        grads = ctx.tiles.gradients(outputs[0].numpy().ravel())
        return None, None, *map(torch.from_numpy, grads), outputs[0].sum()[None]


class _Tiles:
    """The pairs of one batch, cut into tiles, with the activations that are kept."""

    def __init__(self, pairs: Array, tensors: Sequence[Tensor], will_learn: bool) -> None:
        self._x, self._y, *later = (each.detach().contiguous().numpy() for each in tensors)
        self._count, self._width, self._layers = len(pairs), self._x.shape[1], len(later) // 2
        self._pairs = _in_tiles(pairs)
        self._squares = np.array(later[:-2:2], np.float32).reshape(-1, self._width, self._width)
        self._weights = _in_panels(self._squares.transpose(0, 2, 1))
        self._biases = np.array([*later[1:-2:2], later[-2][0]])
        most = KEPT_BYTES // (4 * self._layers * self._width * TILE) if will_learn else 0
        self._kept = self._room(min(len(self._pairs), most))

    def scores(self) -> Array:
        scores = np.empty((len(self._pairs), TILE), np.float32)

        def score(tiles: range) -> None:
            spare = self._room(1)
            for tile in tiles:
                self._forward(tile, self._place(tile, spare), scores[tile])

        in_torchs_threads(score, len(scores))
        return scores.ravel()[: self._count]

    def gradients(self, score_grads: Array) -> list[Array]:
        """Those of x, y and the later layers, without the last bias."""
        is_lost = np.abs(score_grads) < NEGLIGIBLE * np.abs(score_grads).max()
        score_grads, transposed = _in_tiles(score_grads * ~is_lost), _in_panels(self._squares)

        def add_up(tiles: range) -> list[Array]:
            spare, deltas = self._room(1), _empty(2, self._width * TILE)
            grads = [
                _zeros(*each.shape) for each in (self._x, self._y, self._weights, self._biases)
            ]
            for tile in reversed(tiles):  # The last ones are still in the cache.
                place = self._place(tile, spare)
                if tile >= len(self._kept[0]):
                    self._forward(tile, place, np.empty(TILE, np.float32))
                own = score_grads[tile], self._pairs[tile]
                kernels.backward(*own, transposed, self._biases, *place, deltas, *grads)
            return grads

        shares = in_torchs_threads(add_up, len(score_grads))
        x, y, panels, biases = (functools.reduce(np.add, own) for own in zip(*shares, strict=True))
        squares = panels.reshape(-1, self._width // LANES, self._width, LANES).transpose(0, 1, 3, 2)
        later = zip(squares.reshape(self._squares.shape), biases, strict=False)
        return [x, y, *(each for layer in later for each in layer), biases[-1:]]

    def _room(self, tiles: int) -> tuple[Array, Array]:
        masks = np.empty((tiles, self._layers, self._width // LANES * TILE), np.uint64)
        return _empty(tiles, self._layers, self._width * TILE), masks

    def _place(self, tile: int, spare: tuple[Array, Array]) -> tuple[Array, Array]:
        (hidden, masks), index = (self._kept, tile) if tile < len(self._kept[0]) else (spare, 0)
        return hidden[index], masks[index]

    def _forward(self, tile: int, place: tuple[Array, Array], scores: Array) -> None:
        pairs = self._pairs[tile]
        kernels.forward(self._x, self._y, pairs, self._weights, self._biases, *place, scores)


def _in_tiles(values: Array) -> Array:
    """Zeros fill the last tile."""
    tiles = np.zeros((math.ceil(len(values) / TILE), TILE, *values.shape[1:]), values.dtype)
    tiles.reshape(-1, *values.shape[1:])[: len(values)] = values
    return tiles


def _in_panels(matrices: Array) -> Array:
    count, rows, columns = matrices.shape
    panels = _empty(count, columns // LANES, rows, LANES)
    panels[:] = matrices.reshape(count, rows, columns // LANES, LANES).transpose(0, 2, 1, 3)
    return panels.reshape(count, rows * columns)


def _empty(*shape: int) -> Array:
    """torch, unlike NumPy, starts an array at the start of a cache line."""
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()


def _zeros(*shape: int) -> Array:
    return torch.zeros(shape, dtype=torch.float32, device="cpu").numpy()
