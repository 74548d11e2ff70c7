"""One fold of `auto` on a fixed sample: fit a Gaussian critic, and a network on top of it."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mibench.core.devices import current_device
from mibench.core.types import Array
from mibench.estimators.auto.bound import Bound, Embedded, Terms
from mibench.estimators.auto.inputs import FARTHEST, AsGiven, Indicators, Inputs, inputs_for
from mibench.estimators.auto.linear import (
    Variates,
    candidates,
    canonical_variates,
    leading_components,
)
from mibench.estimators.auto.network import Learner

BATCH_SIZE = 256
WIDTH = 128
COMPONENTS = 4
FEW_INPUTS = 8
"""Those of two measurements, or two summaries. Half the width and half the batch do for them."""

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
    """All rows of one variable.

    Attributes:
        summary: Its leading principal components, if it has many measurements. Real columns are
            often so correlated that a few rows teach more about these than about the columns.
    """

    inputs: Inputs
    features: Tensor
    views: list[Tensor]
    summary: Tensor | None = None

    @classmethod
    def of(cls, variable: Array, rng: np.random.Generator) -> Self:
        rows = torch.tensor(variable, device=current_device())
        inputs = inputs_for(rows)
        features = inputs(rows)
        views = inputs.linear_views(rows) or [features]
        if isinstance(inputs, Indicators) or views[0].shape[1] <= 2 * COMPONENTS:
            return cls(inputs, features, views)
        summary = leading_components(views[0], COMPONENTS, rng)
        return cls(inputs, features, views, 2 * summary / summary[:, 0].std().clamp(min=1e-12))

    def summarized(self) -> "Side":
        return self if self.summary is None else Side(AsGiven(), self.summary, [self.summary])

    def batch(self, rows: Tensor, variates: Tensor) -> Tensor:
        return torch.cat([self.features[rows], variates[rows].clamp(-FARTHEST, FARTHEST)], dim=1)


class Design(NamedTuple):
    """The networks to try: `added` to the Gaussian critic, `alone`, or on the `summaries`."""

    kinds: tuple[str, ...]
    max_steps: int

    @classmethod
    def for_sides(cls, x: Side, y: Side, max_steps: int) -> Self:
        """Against labels the Gaussian critic is too crude to build on, though its variates help."""
        wanted = {
            "summaries": any(side.summary is not None for side in (x, y)),
            "added": not any(isinstance(side.inputs, Indicators) for side in (x, y)),
            "alone": True,
        }
        return cls(tuple(kind for kind in wanted if wanted[kind]), max_steps)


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
    rivals = list(candidates(x.views, y.views, fitting, checking, rng))
    if x.summary is not None or y.summary is not None:
        (x_few, *_), (y_few, *_) = x.summarized().views, y.summarized().views
        rivals.append(canonical_variates(x_few, y_few, fitting, checking))
    linear = max(rivals, key=lambda each: _infonce(each.embedded, checking))
    best = Fold(linear.embedded, *_best_bound(linear.embedded, checking), design._replace(kinds=()))
    for kind in design.kinds:
        own = design._replace(kinds=(kind,))
        a, b = (side.summarized() if kind == "summaries" else side for side in (x, y))
        network, has_settled = _fit_network(a, b, linear, fitting, checking, own, rng)
        bound, value = _best_bound(network, checking)
        if value > best.value + LEAST_PROGRESS:
            best = Fold(network, bound, value, own, has_settled)
    return best


def _best_bound(embed: Embed, rows: Tensor) -> tuple[Bound, float]:
    if not (terms := _terms(embed, rows)).is_finite:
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
    has_base, max_steps = "added" in design.kinds, design.max_steps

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
