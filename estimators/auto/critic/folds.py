"""One fold of `auto` on a fixed sample: fit a Gaussian critic, and a network on top of it."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mibench.core.devices import current_device
from mibench.core.networks.fitting import EarlyStopping, fit
from mibench.core.types import Array
from mibench.estimators.auto.critic.bound import Bound, Embedded, RowScores
from mibench.estimators.auto.critic.inputs import FARTHEST, AsGiven, Indicators, Inputs, inputs_for
from mibench.estimators.auto.critic.linear import (
    Variates,
    candidates,
    canonical_variates,
    leading_components,
)
from mibench.estimators.auto.critic.network import TwoTowerTrainer

BATCH_SIZE = 256
WIDTH = 128
COMPONENTS = 4
FEW_INPUTS = 8
"""Those of two measurements, or two summaries. Half the width and half the batch do for them."""

RATE = 3e-3
WARM_UP_STEPS = 20
STEPS_PER_AVERAGE = 5
STEPS_PER_CHECK = 25
PATIENCE = 8
LEAST_PROGRESS = 0.002
ROWS_AT_ONCE = 2048

Embed = Callable[[Tensor], Embedded]
"""A fitted critic, on the rows with the given numbers."""


class PreparedVariable(NamedTuple):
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

    def summarized(self) -> "PreparedVariable":
        return (
            self
            if self.summary is None
            else PreparedVariable(AsGiven(), self.summary, [self.summary])
        )

    def batch(self, rows: Tensor, variates: Tensor) -> Tensor:
        return torch.cat([self.features[rows], variates[rows].clamp(-FARTHEST, FARTHEST)], dim=1)


class Design(NamedTuple):
    """The networks to try: `added` to the Gaussian critic, `alone`, or on the `summaries`.

    Attributes:
        to_beat: As in `EarlyStopping`.
    """

    kinds: tuple[str, ...]
    max_steps: int
    to_beat: float = -math.inf

    @classmethod
    def for_sides(cls, x: PreparedVariable, y: PreparedVariable, max_steps: int) -> Self:
        """Against labels the Gaussian critic is too crude to build on, though its variates help.

        The networks share `max_steps` equally.
        """
        wanted = {
            "summaries": any(side.summary is not None for side in (x, y)),
            "added": not any(isinstance(side.inputs, Indicators) for side in (x, y)),
            "alone": True,
        }
        kinds = tuple(kind for kind in wanted if wanted[kind])
        return cls(kinds, math.ceil(max_steps / len(kinds)))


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

    def terms(self, rows: Array) -> RowScores:
        return _terms(self.embed, _on_device(rows))


def fit_fold(
    x: PreparedVariable,
    y: PreparedVariable,
    train: Array,
    validation: Array,
    design: Design,
    rng: np.random.Generator,
) -> Fold:
    """The best of the Gaussian critic and the design's networks."""
    fitting, checking = _on_device(train), _on_device(validation)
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


def _on_device(rows: Array) -> Tensor:
    """Row numbers that stayed on the host would be copied to a GPU at every step."""
    return torch.from_numpy(rows).to(current_device())


def _best_bound(embed: Embed, rows: Tensor) -> tuple[Bound, float]:
    if not (terms := _terms(embed, rows)).is_finite:
        return Bound(), -math.inf
    bound = Bound.best_for(terms).floored(terms)
    return bound, float(bound.values(terms).mean())


def _fit_network(
    x: PreparedVariable,
    y: PreparedVariable,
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
    trainer = TwoTowerTrainer((x.inputs, y.inputs), *batch(train[:1])[:2], width, rng)
    averaged = copy.deepcopy(trainer.critic).requires_grad_(False)
    batches = _batches(train, size, rng)

    def step(number: int) -> Tensor:
        a, b, base = batch(next(batches))
        loss = trainer.step(a, b, RATE * min(1, number / WARM_UP_STEPS), base)
        if number % STEPS_PER_AVERAGE == 0 or number == max_steps:
            trainer.blend_into(averaged, min(0.25, 40 / number))
        return loss

    def embed(rows: Tensor) -> Embedded:
        embedded: Embedded = averaged(*batch(rows))
        return embedded

    stopping = EarlyStopping(
        max_steps, STEPS_PER_CHECK, PATIENCE, 0.3, LEAST_PROGRESS, checks_untrained=False
    )._replace(to_beat=design.to_beat)
    return embed, fit(averaged, step, lambda: _infonce(embed, validation), stopping).has_converged


def _batches(train: Tensor, most: int, rng: np.random.Generator) -> Iterator[Tensor]:
    size = min(most, len(train))
    while True:
        order = train[rng.permutation(len(train))]
        yield from order[: len(train) - len(train) % size].view(-1, size)


def _terms(embed: Embed, rows: Tensor) -> RowScores:
    return RowScores.of(Embedded.joined(map(embed, rows.split(ROWS_AT_ONCE))))


def _infonce(embed: Embed, rows: Tensor) -> float:
    terms = _terms(embed, rows)
    return float(np.nan_to_num(Bound().floored(terms).values(terms).mean(), nan=-np.inf))
