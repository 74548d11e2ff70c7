"""The joint critic, without ever building the B² concatenated pairs."""

import torch
from torch import Tensor, nn

from mibench.estimators.neural.critics import mlp
from mibench.estimators.neural.fast.all_pairs import all_pairs
from mibench.estimators.neural.fast.products import product


class Joint(nn.Module):
    """f(x, y) = MLP([x, y]).

    The first layer is linear, so W[x, y] = Wₓx + Wᵧy takes 2B products in place of B².

    Attributes:
        uses_autograd: Leave the later layers to torch, which can batch them and lower their
            precision.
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
        self.uses_autograd = False

    def forward(self, x: Tensor, y: Tensor, partners: Tensor | None = None) -> Tensor:
        """Score each x with every y, or with the rows of `y` in its own row of `partners`."""
        times = torch.matmul if self.uses_autograd else product
        from_x, from_y = times(self.x_weight, x.T), times(self.y_weight, y.T)
        from_x = (from_x + self.bias.to(from_x.dtype)[:, None])[:, :, None]
        from_y = from_y[:, None] if partners is None else from_y[:, partners]
        if not self.uses_autograd:
            return all_pairs(from_x, from_y, list(self.later.parameters()))
        hidden: Tensor = from_x.permute(1, 2, 0).contiguous() + from_y.permute(1, 2, 0).contiguous()
        for layer in self.later:
            hidden = layer(torch.relu(hidden))
        return hidden.squeeze(2)
