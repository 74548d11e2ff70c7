"""The joint critic, without ever building the B² concatenated pairs."""

from typing import Any

import torch
from torch import Tensor, nn

from mibench.estimators.neural.critics import mlp

WORTH_SKIPPING = 0.08
"""Below this share of silent units, leaving them out costs more than it saves."""


class Joint(nn.Module):
    """f(x, y) = MLP([x, y]).

    The first layer is linear, so W[x, y] = Wₓx + Wᵧy takes 2B products in place of B².
    """

    def __init__(self, x_dim: int, y_dim: int, width: int, hidden_layers: int) -> None:
        super().__init__()
        network = mlp(x_dim + y_dim, width, hidden_layers, 1)
        first, *later = (layer for layer in network if isinstance(layer, nn.Linear))
        x_weight, y_weight = first.weight.detach().split([x_dim, y_dim], dim=1)
        self.x_weight = nn.Parameter(x_weight.contiguous())
        self.y_weight = nn.Parameter(y_weight.contiguous())
        self.bias = first.bias
        self.later = nn.ModuleList(later)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        from_x = (self.x_weight @ x.T).T.contiguous() + self.bias
        from_y = (self.y_weight @ y.T).T.contiguous()
        scores: Tensor = _AllPairs.apply(from_x, from_y, *self.later.parameters())
        return scores


class _AllPairs(torch.autograd.Function):
    """The layers after the first, on every pair.

    A ReLU that is zero for every pair of the batch adds nothing to the scores or to any
    gradient, and training silences many. On the CPU they are left out of all products.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, *later: Tensor) -> Tensor:
        weights, biases = later[::2], later[1::2]
        live = [_live_units(x.amax(0, keepdim=True) + y.amax(0, keepdim=True))]
        pairs = _columns(x, live[0])[:, None] + _columns(y, live[0])
        hidden = [pairs.relu_().flatten(0, 1)]
        for weight, bias in zip(weights[:-1], biases, strict=False):
            outputs = torch.addmm(bias, hidden[-1], _columns(weight, live[-1]).T)
            live.append(_live_units(outputs))
            hidden.append(_columns(outputs, live[-1]).relu_())
        ctx.live = live
        ctx.save_for_backward(*weights, *hidden)
        scores = hidden[-1] @ _columns(weights[-1], live[-1])[0] + biases[-1]
        return scores.view(len(x), len(y))

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor, ...]:
        (score_grads,) = outputs
        saved, layers = ctx.saved_tensors, len(ctx.live)
        width = saved[0].shape[1]
        delta, live_outputs = score_grads.reshape(-1, 1), None
        grads: list[Tensor] = []
        for layer in reversed(range(layers)):
            weight, inputs, live_inputs = saved[layer], saved[layers + layer], ctx.live[layer]
            weight_grad = _spread(delta.T @ inputs, 1, live_inputs, width)
            grads[:0] = [_spread(g, 0, live_outputs, width) for g in (weight_grad, delta.sum(0))]
            used = _columns(weight if live_outputs is None else weight[live_outputs], live_inputs)
            if layer == layers - 1:  # One output: no product, and no new (B², width) tensor.
                delta = _through_relu(delta.expand_as(inputs), inputs, out=inputs).mul_(used)
            else:
                delta = delta @ used
                _through_relu(delta, inputs, out=delta)
            live_outputs = live_inputs
        by_pair = delta.unflatten(0, score_grads.shape)
        return *(_spread(by_pair.sum(axis), 1, live_outputs, width) for axis in (1, 0)), *grads


def _through_relu(grads: Tensor, activations: Tensor, out: Tensor) -> Tensor:
    torch.ops.aten.threshold_backward(grads, activations, 0, grad_input=out)
    return out


def _live_units(preactivations: Tensor) -> Tensor | None:
    """The columns that are ever positive (or NaN), or None to keep all."""
    if not preactivations.is_cpu:  # A shape that depends on values would make a GPU wait.
        return None
    live = (~(preactivations.amax(0) <= 0)).nonzero()[:, 0]
    return live if len(live) < (1 - WORTH_SKIPPING) * preactivations.shape[1] else None


def _columns(matrix: Tensor, live: Tensor | None) -> Tensor:
    return matrix if live is None else matrix.gather(1, live.expand(len(matrix), -1))


def _spread(values: Tensor, axis: int, live: Tensor | None, width: int) -> Tensor:
    """Put zeros back for the units that were left out."""
    if live is None:
        return values
    shape = list(values.shape)
    shape[axis] = width
    return values.new_zeros(shape).index_copy_(axis, live, values)
