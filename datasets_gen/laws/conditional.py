"""Laws with a third variable Z, whose truth is the conditional MI, I(X; Y | Z)."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from annotated_types import Interval
from torch import Tensor

from mibench.core.seeds import derive_rng
from mibench.core.settings import ALWAYS_SHOWN, NonNegative
from mibench.core.task import Batch, Sampler
from mibench.datasets_gen.laws.coordinates import Coordinates
from mibench.datasets_gen.laws.draws import normal, uniform

Conditions = Annotated[int, Interval(ge=1, le=5000)]

CCMI_NOISE = 0.1
CLASSES = 4


def _directions(count: int, conditions: int, variant: int, device: torch.device) -> Tensor:
    """Fixed random unit vectors, as the columns of a matrix."""
    weights = derive_rng("directions", variant).normal(size=(conditions, count))
    return torch.nn.functional.normalize(torch.tensor(weights, device=device), dim=0)


@dataclass(frozen=True, kw_only=True)
class Ccmi(Coordinates):
    """X ~ N(0, 1) and Y = aX + w·Z + 0.1ε, so that I(X; Y | Z) = ½ ln(1 + 100a²).

    The default `bits` gives a = 1, as in Mukherjee, Asnani and Kannan's CCMI (2019),
    https://arxiv.org/abs/1906.01824.

    Settings:
        conditions: The number of columns in Z.
        model: In model 1, Z is uniform on ±½, and only its first column matters. In model 2 it
            is normal, and w is a random unit vector.
    """

    has_condition = True

    bits: tuple[NonNegative, ...] = (math.log2(101) / 2,)
    conditions: Conditions = 20
    model: Annotated[int, Interval(ge=1, le=2)] = 1

    def _plain_sampler(self, device: torch.device) -> Sampler:
        gain = self._for_each_pair(lambda nats: math.sqrt(math.expm1(2 * nats)), device)
        weights = _directions(self.dim, self.conditions, self.variant, device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            x, noise = normal((2, n, self.dim), generator)
            if self.model == 1:
                z = uniform((n, self.conditions), generator) - 0.5
            else:
                z = normal((n, self.conditions), generator)
            shift = z[:, :1] if self.model == 1 else z @ weights
            return Batch.of(x, shift + CCMI_NOISE * (gain * x + noise), z)

        return draw


@dataclass(frozen=True, kw_only=True)
class Confounded(Coordinates):
    """Z drives both X and Y. Beyond that, they share only their noise terms, which hold `bits`.

    Settings:
        conditions: The number of columns in Z. Its effect runs through one random direction, u.
        effect: `linear` adds u to both. `waves` adds sin 2u to X and cos u to Y. `spread`
            multiplies both by exp(u/2). With `classes`, Z is one of four labels, which shifts
            and scales both.
        relation: Whether the noise terms are correlated (`linear`), or only their `sizes` are.
    """

    has_condition = True

    bits: tuple[NonNegative, ...] = field(default=(0.5,), metadata=ALWAYS_SHOWN)
    conditions: Conditions = 1
    effect: Literal["linear", "waves", "spread", "classes"] = "waves"
    relation: Literal["linear", "sizes"] = "linear"

    def _plain_sampler(self, device: torch.device) -> Sampler:
        own_share = self._for_each_pair(lambda nats: math.exp(-nats), device)
        weights = _directions(self.dim, self.conditions, self.variant, device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            a, b = normal((2, n, self.dim), generator)
            b = (1 - own_share**2).sqrt() * a + own_share * b
            if self.relation == "sizes":
                a, b = _with_random_sign(a, generator), _with_random_sign(b, generator)
            if self.effect == "classes":
                z = (CLASSES * uniform((n, 1), generator)).long()
                return Batch.of(z + (1 + z % 2) * a, 2 * (z % 3) + (1 + z / 2) * b, z)
            u = (z := normal((n, self.conditions), generator)) @ weights
            if self.effect == "spread":
                return Batch.of((u / 2).exp() * a, (u / 2).exp() * b, z)
            shift_x, shift_y = (u, u) if self.effect == "linear" else ((2 * u).sin(), u.cos())
            return Batch.of(shift_x + a / 2, shift_y + b / 2, z)

        return draw


def _with_random_sign(values: Tensor, generator: torch.Generator) -> Tensor:
    """A normal number whose size is an invertible function of the given normal number."""
    sizes: Tensor = torch.special.ndtri(torch.special.ndtr(values) / 2)
    return sizes * normal(tuple(values.shape), generator).sign()
