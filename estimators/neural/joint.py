"""The joint critic, without ever building the B² concatenated pairs."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn

from mibench.estimators.neural.critics import mlp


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
        self._workspace: list[Tensor] = []

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        from_x = nn.functional.linear(x, self.x_weight, self.bias)
        from_y = nn.functional.linear(y, self.y_weight)
        shape = (len(x) * len(y), from_x.shape[1])
        if not self._workspace or self._workspace[0].shape != shape:
            self._workspace = [from_x.new_empty(shape) for _ in range(len(self.later) + 1)]
        scores: Tensor = _AllPairs.apply(self._workspace, from_x, from_y, *self.later.parameters())
        return scores


class _AllPairs(torch.autograd.Function):
    """The layers after the first, on every pair, in buffers that outlive the step.

    Fresh (B², width) tensors cost more in page faults than the ReLUs cost in arithmetic.
    Autograd refuses a backward pass if another forward pass has overwritten the buffers.
    """

    @staticmethod
    def forward(ctx: Any, workspace: list[Tensor], x: Tensor, y: Tensor, *later: Tensor) -> Tensor:
        ctx.scratch, *hidden = workspace
        weights, biases = later[::2], later[1::2]
        torch.add(x[:, None], y[None], out=hidden[0].view(len(x), len(y), -1)).relu_()
        for layer, (before, after) in enumerate(itertools.pairwise(hidden)):
            torch.addmm(biases[layer], before, weights[layer].T, out=after).relu_()
        ctx.save_for_backward(*weights, *hidden)
        return (hidden[-1] @ weights[-1][0] + biases[-1]).view(len(x), len(y))

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        (score_grads,) = outputs
        saved = ctx.saved_tensors
        weights, hidden = saved[: len(saved) // 2], saved[len(saved) // 2 :]
        delta = score_grads.reshape(-1, 1)
        grads: list[Tensor] = []
        for weight, inputs in zip(weights[::-1], hidden[::-1], strict=True):
            grads = [delta.T @ inputs, delta.sum(0), *grads]
            product = torch.mul if len(weight) == 1 else torch.mm
            product(delta, weight, out=ctx.scratch)
            # The ReLU's derivative, written over activations that are no longer needed.
            delta = torch.ops.aten.threshold_backward(ctx.scratch, inputs, 0, grad_input=inputs)
        by_pair = delta.view(*score_grads.shape, -1)
        return None, by_pair.sum(1), by_pair.sum(0), *grads
