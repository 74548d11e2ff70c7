"""Critics that score all pairs with one matrix product.

A critic maps (B, x_dim) and (B, y_dim) inputs to (B, B) scores. Its constructor takes the two
dimensions, and whichever of `width`, `hidden_layers` and `embedding` it needs.
"""

import itertools

import torch
from torch import Tensor, nn

from mibench.core.errors import UnsupportedError


def mlp(inputs: int, width: int, hidden_layers: int, outputs: int) -> nn.Sequential:
    sizes = [inputs, *[width] * hidden_layers]
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise(sizes):
        layers += [nn.Linear(before, after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))


class InnerProduct(nn.Module):
    """f(x, y) = x·y."""

    def __init__(self, x_dim: int, y_dim: int) -> None:
        super().__init__()
        if x_dim != y_dim:
            raise UnsupportedError(
                f"the inner critic needs X and Y of one dimension, not {x_dim} and {y_dim}"
            )

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x @ y.T


class Bilinear(nn.Module):
    """f(x, y) = xᵀWy. W starts at zero, which is safe because every bound is concave in W."""

    def __init__(self, x_dim: int, y_dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(x_dim, y_dim))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x @ self.weight @ y.T


class Separable(nn.Module):
    """f(x, y) = g(x)·h(y), where g and h are ReLU networks."""

    def __init__(self, x_dim: int, y_dim: int, width: int, hidden_layers: int, embedding: int):
        super().__init__()
        self.g = mlp(x_dim, width, hidden_layers, embedding)
        self.h = mlp(y_dim, width, hidden_layers, embedding)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        scores: Tensor = self.g(x) @ self.h(y).T
        return scores


class Conditional(nn.Module):
    """f(x, y) = log N(y; μ(x), σ²(x)) with a diagonal σ², up to a constant."""

    LOG_VARIANCE_LIMIT = 8

    def __init__(self, x_dim: int, y_dim: int, width: int, hidden_layers: int) -> None:
        super().__init__()
        self.network = mlp(x_dim, width, hidden_layers, 2 * y_dim)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        mean, spread = self.network(x).chunk(2, dim=1)
        log_variance = self.LOG_VARIANCE_LIMIT * torch.tanh(spread / self.LOG_VARIANCE_LIMIT)
        precision = torch.exp(-log_variance)
        x_terms = (precision * mean**2 + log_variance).sum(1, keepdim=True)
        scores: Tensor = (precision * mean) @ y.T - (precision @ y.T**2 + x_terms) / 2
        return scores


def oracle(x_dim: int, y_dim: int) -> nn.Module:
    """The task's true pointwise MI, which shows what a bound loses with the best critic.

    Estimators never see the task, so a run or a sweep supplies these scores itself.
    """
    raise UnsupportedError("the oracle critic serves only a bound, on a task whose truth is known")
