"""The joint critic's later layers on every pair, with a backward pass written by hand.

Activations are (units, pairs). A ReLU that is zero for every pair adds nothing to the scores or
to any gradient, and training silences many, so on the CPU their rows are left out of all products.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mibench.estimators.neural.fast.products import PREFERS_ONEDNN, product
from mibench.estimators.neural.fast.relu import is_silent, relu, through_relu

TILE_NUMBERS = {"cpu": (33 if PREFERS_ONEDNN else 17) * 2**15, "cuda": 2**26}
"""The size of one layer's activations for the pairs that are worked on at once.
On a CPU it is no power of two, for which the rows would compete for the same cache lines."""

KEPT_BYTES = 2**29
"""Activations beyond this are not kept for the backward pass, but computed again."""

UNITS_A_BLOCK = 16
"""Units are left out this many at a time, as products of ragged sizes are slow."""


class _Layer(NamedTuple):
    """The activations of the `live` units, which are all if that is None."""

    values: Tensor
    live: Tensor | None


def all_pairs(x: Tensor, y: Tensor, later: Sequence[Tensor]) -> Tensor:
    """(rows, columns) scores.

    Args:
        x: (width, rows, 1), the part of the first layer that comes from X.
        y: The part from Y: (width, 1, columns), or (width, rows, columns) if rows differ in it.
        later: The weight and the bias of each later layer in turn. Activations have the dtype
            of `x`, which may be shorter than theirs. Scores and sums of gradients have theirs.
    """
    scores: Tensor = _AllPairs.apply(torch.is_grad_enabled(), x, y, *later)
    return scores


class _AllPairs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, will_learn: bool, x: Tensor, y: Tensor, *later: Tensor) -> Tensor:
        ctx.save_for_backward(x, y, *later)
        ctx.kept, room = {}, KEPT_BYTES * will_learn
        scores = later[-1].new_empty(x.shape[1], y.shape[2])
        ctx.rounded = [each.to(x.dtype) for each in later]
        for rows in _tiles(x, y):
            hidden = _activations(x[:, rows], _of_rows(y, rows), ctx.rounded)
            weight = _take(ctx.rounded[-2], 1, hidden[-1].live)
            scores[rows] = (weight[0] @ hidden[-1].values + later[-1]).view_as(scores[rows])
            if (room := room - sum(layer.values.nbytes for layer in hidden)) >= 0:
                ctx.kept[rows.start] = hidden
        return scores

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        x, y, *later = ctx.saved_tensors
        x_grad, y_grad, *grads = (
            torch.zeros_like(each, dtype=later[-1].dtype) for each in ctx.saved_tensors
        )
        for rows in _tiles(x, y):
            hidden = ctx.kept.pop(rows.start, None)
            hidden = hidden or _activations(x[:, rows], _of_rows(y, rows), ctx.rounded)
            delta = _propagate(outputs[0][rows].to(x.dtype), hidden, ctx.rounded, grads)
            for grad in (x_grad[:, rows], _of_rows(y_grad, rows)):
                _add(grad, delta.sum_to_size(len(delta), *grad.shape[1:]), hidden[0].live)
        return None, x_grad, y_grad, *grads


def _tiles(x: Tensor, y: Tensor) -> list[slice]:
    numbers = TILE_NUMBERS["cpu" if x.is_cpu else "cuda"]
    rows = max(1, numbers // (len(x) * y.shape[2]))
    return [slice(start, start + rows) for start in range(0, x.shape[1], rows)]


def _of_rows(y: Tensor, rows: slice) -> Tensor:
    return y if y.shape[1] == 1 else y[:, rows]


def _activations(x: Tensor, y: Tensor, later: Sequence[Tensor]) -> list[_Layer]:
    live = _live_units((x + y.amax(2, keepdim=True)).flatten(1)) if x.is_cpu else None
    hidden = [_Layer(relu(_take(x, 0, live) + _take(y, 0, live)).flatten(1), live)]
    for weight, bias in zip(later[:-2:2], later[1:-2:2], strict=True):
        outputs = product(_take(weight, 1, live), hidden[-1].values).add_(bias[:, None])
        live = _live_units(outputs)
        hidden.append(_Layer(relu(_take(outputs, 0, live)), live))
    return hidden


def _propagate(
    score_grads: Tensor, hidden: Sequence[_Layer], later: Sequence[Tensor], grads: Sequence[Tensor]
) -> Tensor:
    """Add to `grads`, and give the gradient at the first layer. This overwrites `hidden`."""
    delta, live_outputs = score_grads.reshape(1, -1), None
    for layer, (inputs, live) in reversed(list(enumerate(hidden))):
        weight_grad = product(delta, inputs.T)
        if live is not None:
            spread = weight_grad.new_zeros(len(delta), later[2 * layer].shape[1])
            weight_grad = spread.scatter_(1, live.expand_as(weight_grad), weight_grad)
        _add(grads[2 * layer], weight_grad, live_outputs)
        _add(grads[2 * layer + 1], delta.sum(1), live_outputs)
        weight = _take(_take(later[2 * layer], 0, live_outputs), 1, live)
        if layer == len(hidden) - 1:  # One output: no product, and no new tensor.
            delta = through_relu(delta.expand_as(inputs), inputs).mul_(weight.T)
        else:
            delta = through_relu(product(weight.T, delta), inputs)
        live_outputs = live
    return torch.unflatten(delta, 1, score_grads.shape)


def _live_units(preactivations: Tensor) -> Tensor | None:
    """Rows that include all that are ever positive (or NaN), or None to keep all."""
    if not preactivations.is_cpu:  # A shape that depends on values would make a GPU wait.
        return None
    silent = is_silent(preactivations)
    spared = int(silent.sum()) // UNITS_A_BLOCK * UNITS_A_BLOCK
    return silent.argsort(stable=True)[:-spared] if spared else None


def _take(values: Tensor, axis: int, live: Tensor | None) -> Tensor:
    if live is None:
        return values
    return values.gather(1, live.expand(len(values), -1)) if axis else values.index_select(0, live)


def _add(total: Tensor, rows: Tensor, live: Tensor | None) -> None:
    if live is None:
        total += rows
    else:
        total.index_add_(0, live, rows.to(total.dtype))
