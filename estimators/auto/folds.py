"""One fold of `auto` on a fixed sample: fit a Gaussian critic, and a network on top of it."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mibench.core.devices import current_device
from mibench.core.interfaces import Array
from mibench.estimators.auto.bound import Bound, Embedded, Terms
from mibench.estimators.auto.inputs import FARTHEST, Indicators, Inputs, inputs_for
from mibench.estimators.auto.linear import Variates, candidates
from mibench.estimators.auto.network import Learner

BATCH_SIZE = 256
WIDTH = 128
FEW_INPUTS = 6
"""Those of two measurements. Half the width and half the batch do for them."""

RATE = 3e-3
WARM_UP_STEPS = 20
STEPS_PER_AVERAGE = 5
STEPS_PER_CHECK = 25
PATIENCE_STEPS = 200
LEAST_PROGRESS = 0.002
ROWS_AT_ONCE = 2048

Embed = Callable[[Tensor], Embedded]
"""A fitted critic, on the rows with the given numbers."""


class Side(NamedTuple):
    """All rows of one variable."""

    inputs: Inputs
    features: Tensor
    views: list[Tensor]

    @classmethod
    def of(cls, variable: Array) -> Self:
        rows = torch.tensor(variable, device=current_device())
        inputs = inputs_for(rows)
        features = inputs(rows)
        return cls(inputs, features, inputs.linear_views(rows) or [features])

    def batch(self, rows: Tensor, variates: Tensor) -> Tensor:
        return torch.cat([self.features[rows], variates[rows].clamp(-FARTHEST, FARTHEST)], dim=1)


class Design(NamedTuple):
    """The networks to try: one that adds to the Gaussian critic, one that stands alone, or both."""

    bases: tuple[bool, ...]
    max_steps: int

    @classmethod
    def for_sides(cls, x: Side, y: Side, max_steps: int) -> Self:
        """Against labels the Gaussian critic is too crude to build on, though its variates help."""
        has_labels = any(isinstance(side.inputs, Indicators) for side in (x, y))
        return cls((False,) if has_labels else (True, False), max_steps)


class Fold(NamedTuple):
    """A critic, and the bound that the validation rows chose for it.

    Attributes:
        value: On those rows.
        design: That of this critic alone.
    """

    embed: Embed
    bound: Bound
    value: float
    design: Design
    has_settled: bool = True

    def terms(self, rows: Array) -> Terms:
        return _terms(self.embed, torch.from_numpy(rows))


def fit_fold(
    x: Side, y: Side, train: Array, validation: Array, design: Design, rng: np.random.Generator
) -> Fold:
    """The best of the Gaussian critic and the design's networks."""
    fitting, checking = torch.from_numpy(train), torch.from_numpy(validation)
    linear = max(
        candidates(x.views, y.views, fitting, checking, rng),
        key=lambda each: _infonce(each.embedded, checking),
    )
    best = Fold(linear.embedded, *_best_bound(linear.embedded, checking), design._replace(bases=()))
    for has_base in design.bases:
        own = design._replace(bases=(has_base,))
        network, has_settled = _fit_network(x, y, linear, fitting, checking, own, rng)
        bound, value = _best_bound(network, checking)
        if value > best.value + LEAST_PROGRESS:
            best = Fold(network, bound, value, own, has_settled)
    return best


def _best_bound(embed: Embed, rows: Tensor) -> tuple[Bound, float]:
    if not np.isfinite((terms := _terms(embed, rows))[:2]).all():
        return Bound(), -math.inf
    bound = Bound.best_for(terms).floored(terms)
    return bound, float(bound.values(terms).mean())


def _fit_network(
    x: Side,
    y: Side,
    linear: Variates,
    train: Tensor,
    validation: Tensor,
    design: Design,
    rng: np.random.Generator,
) -> tuple[Embed, bool]:
    """The running average of its weights is what is checked, and kept at its best."""
    (has_base,), max_steps = design

    def batch(rows: Tensor) -> tuple[Tensor, Tensor, Embedded | None]:
        base = linear.embedded(rows) if has_base else None
        return x.batch(rows, linear.u), y.batch(rows, linear.v), base

    is_small = x.features.shape[1] + y.features.shape[1] <= FEW_INPUTS
    width, size = (WIDTH // 2, BATCH_SIZE // 2) if is_small else (WIDTH, BATCH_SIZE)
    learner = Learner((x.inputs, y.inputs), *batch(train[:1])[:2], width, rng)
    averaged, kept = (copy.deepcopy(learner.critic).requires_grad_(False) for _ in range(2))
    best, progressed = -math.inf, 0
    for step, rows in zip(range(1, max_steps + 1), _batches(train, size, rng), strict=False):
        a, b, base = batch(rows)
        learner.step(a, b, RATE * min(1, step / WARM_UP_STEPS), base)
        if step % STEPS_PER_AVERAGE == 0 or step == max_steps:
            learner.blend_into(averaged, min(0.25, 40 / step))
        if step % STEPS_PER_CHECK == 0 or step == max_steps:
            value = _infonce(lambda own: averaged(*batch(own)), validation)
            progressed = step if value > best + LEAST_PROGRESS else progressed
            if value > best:
                best = value
                kept.load_state_dict(averaged.state_dict())
            if step - progressed >= max(PATIENCE_STEPS, 0.3 * progressed):
                break
    return lambda own: kept(*batch(own)), step < max_steps


def _batches(train: Tensor, most: int, rng: np.random.Generator) -> Iterator[Tensor]:
    size = min(most, len(train))
    while True:
        order = train[rng.permutation(len(train))]
        yield from order[: len(train) - len(train) % size].view(-1, size)


def _terms(embed: Embed, rows: Tensor) -> Terms:
    return Terms.of(Embedded.joined(map(embed, rows.split(ROWS_AT_ONCE))))


def _infonce(embed: Embed, rows: Tensor) -> float:
    terms = _terms(embed, rows)
    return float(np.nan_to_num(Bound().floored(terms).values(terms).mean(), nan=-np.inf))
