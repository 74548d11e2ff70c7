"""The separable critic of `auto`, and its training step."""

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.networks.adam import Adam
from mibench.core.seeds import seeded_torch
from mibench.estimators.auto.critic.bound import LOWEST_EXPONENT, Embedded
from mibench.estimators.auto.critic.inputs import Inputs

EMBEDDING = 32


class Tower(nn.Module):
    """Gives a point, and an offset as its last coordinate."""

    def __init__(self, first: nn.Module, width: int) -> None:
        super().__init__()
        self.first, self.second = first, nn.Linear(width, width)
        self.last = nn.Linear(width, EMBEDDING + 1)
        self.direct = nn.Linear(width, EMBEDDING + 1, bias=False)
        nn.init.zeros_(self.direct.weight)

    def forward(self, rows: Tensor) -> Tensor:
        first = self.first(rows)
        hidden = nn.functional.silu(self.second(nn.functional.silu(first)))
        outputs: Tensor = self.last(hidden) + self.direct(first)
        return outputs


class TwoTowerCritic(nn.Module):
    """f(x, y) = a(x) + b(y) − ½‖u(x) − v(y)‖², written as an inner product.

    A sharp dependence needs only large u and v, and not their squares as well.
    """

    def __init__(self, x_tower: Tower, y_tower: Tower) -> None:
        super().__init__()
        self.x_tower, self.y_tower = x_tower, y_tower
        self.base_weight = nn.Parameter(torch.ones(()))

    def forward(self, x: Tensor, y: Tensor, base: Embedded | None = None) -> Embedded:
        (u, a), (v, b) = _split(self.x_tower(x)), _split(self.y_tower(y))
        ones = torch.ones_like(a)
        own = Embedded(torch.cat([u, a, ones], dim=1), torch.cat([v, ones, b], dim=1))
        return own.plus(Embedded(self.base_weight * base.g, base.h)) if base else own


def _split(outputs: Tensor) -> tuple[Tensor, Tensor]:
    point, offset = outputs[:, :-1], outputs[:, -1:]
    return point, offset - point.square().sum(1, keepdim=True) / 2


class TwoTowerTrainer:
    """Trains a critic, for prepared rows like `x` and `y`, by InfoNCE in both directions."""

    def __init__(
        self,
        inputs: tuple[Inputs, Inputs],
        x: Tensor,
        y: Tensor,
        width: int,
        rng: np.random.Generator,
    ) -> None:
        self._inputs, towers = inputs, []
        with seeded_torch(rng):
            for own, rows in zip(inputs, (x, y), strict=True):
                size = min(width, own.most_width)
                towers.append(Tower(own.first_layer(rows.shape[1], size), size))
        self.critic = TwoTowerCritic(*towers).to(x.device, torch.float32)
        self._optimizer = Adam(self.critic.parameters())

    def step(self, x: Tensor, y: Tensor, rate: float, base: Embedded | None = None) -> Tensor:
        """Learn from one batch. The value returned is finite for as long as the loss is."""
        with torch.enable_grad():
            g, h = self.critic(x, y, base)
            slopes = infonce_slopes(g.detach() @ h.detach().T)
            # It has the loss's gradient, and no B × B matrix in its graph.
            surrogate: Tensor = (g * (slopes @ h.detach())).sum() + (
                h * (slopes.T @ g.detach())
            ).sum()
            self._optimizer.step(surrogate, rate)
        for own, tower in zip(
            self._inputs, (self.critic.x_tower, self.critic.y_tower), strict=True
        ):
            own.shrink(tower.first, rate)
        return surrogate.detach()

    @torch.no_grad()
    def blend_into(self, average: TwoTowerCritic, weight: float) -> None:
        for mean, own in zip(average.parameters(), self.critic.parameters(), strict=True):
            mean.lerp_(own, weight)


def infonce_slopes(scores: Tensor) -> Tensor:
    """The gradient of the mean of InfoNCE's loss by rows and by columns.

    Shares too small to matter are raised, or they would be denormal, which is slow.
    """
    rows, columns = (scores.log_softmax(dim).clamp_(min=LOWEST_EXPONENT / 2) for dim in (1, 0))
    slopes = rows.exp_().add_(columns.exp_())
    slopes.diagonal().sub_(2)
    return slopes.div_(2 * len(scores))
