"""The joint critic, in plain autograd. `fast/joint.py` computes the same scores faster."""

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
        # Each input's weights lie side by side, so that an input of zero skips them at once.
        self.x_weight = nn.Parameter(x_weight.T.contiguous().T)
        self.y_weight = nn.Parameter(y_weight.T.contiguous().T)
        self.bias = first.bias
        self.later = nn.ModuleList(later)

    def forward(self, x: Tensor, y: Tensor, partners: Tensor | None = None) -> Tensor:
        """Score each x with every y, or with the rows of `y` in its own row of `partners`."""
        from_x, from_y = x @ self.x_weight.T, y @ self.y_weight.T
        from_x = from_x + self.bias.to(from_x.dtype)
        hidden: Tensor = from_x[:, None] + (from_y[None] if partners is None else from_y[partners])
        for layer in self.later:
            hidden = layer(torch.relu(hidden))
        return hidden.squeeze(2)
