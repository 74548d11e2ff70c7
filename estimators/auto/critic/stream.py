"""`auto` on a stream: one critic learns from each level's pairs once, and is read on fresh ones."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from mibench.core.errors import DivergedError
from mibench.core.results import Estimate
from mibench.core.stream import Pairs
from mibench.core.types import Array, Progress
from mibench.estimators import intervals
from mibench.estimators.auto.critic.blocks import FEWEST_ROWS, Blocks
from mibench.estimators.auto.critic.bound import Bound, Embedded, RowScores, ceiling_warning
from mibench.estimators.auto.critic.inputs import Inputs, Wide, inputs_for
from mibench.estimators.auto.critic.network import TwoTowerTrainer
from mibench.estimators.budgets import LevelBudget

BATCH_SIZE = 256
WIDTH = 256
PEAK_RATE = 2e-3
WARM_UP_STEPS = 30
REFERENCE_BATCHES = 8
EVALUATION_PAIRS = (1024, 32_768)
"""A quarter as many as a level's training pairs, within these limits."""


def estimate_levels(
    levels: Iterable[LevelBudget], rng: np.random.Generator, progress: Progress
) -> Iterator[Estimate]:
    """`progress` counts training pairs."""
    trainer = None
    for level in levels:
        steps = math.ceil(level.training_pairs / BATCH_SIZE)
        sizes = np.diff(np.arange(steps + 1) * level.training_pairs // steps).tolist()
        batches: Iterator[Pairs] = map(level.train, sizes)
        if trainer is None:
            first = list(itertools.islice(batches, REFERENCE_BATCHES))
            x_inputs, y_inputs = (_inputs(torch.cat(side)) for side in zip(*first, strict=True))
            inputs, (x, y) = (x_inputs, y_inputs), first[0]
            trainer = TwoTowerTrainer(inputs, x_inputs(x), y_inputs(y), WIDTH, rng)
            batches = itertools.chain(first, batches)
        for step, (x, y) in enumerate(batches):
            rate = PEAK_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
            trainer.step(x_inputs(x), y_inputs(y), rate)
            progress(len(x))
        yield _read(trainer, inputs, level)


def _inputs(reference: torch.Tensor) -> Inputs:
    usual = inputs_for(reference)
    return Blocks(reference) if isinstance(usual, Wide) and len(reference) >= FEWEST_ROWS else usual


@torch.no_grad()
def _read(trainer: TwoTowerTrainer, inputs: tuple[Inputs, Inputs], level: LevelBudget) -> Estimate:
    pairs = int(np.clip(level.training_pairs // 4, *EVALUATION_PAIRS))
    fresh = (level.evaluate(BATCH_SIZE) for _ in range(pairs // BATCH_SIZE))
    terms = RowScores.of(
        Embedded.joined(trainer.critic(inputs[0](x), inputs[1](y)) for x, y in fresh)
    )
    if not terms.is_finite:
        raise DivergedError("the critic's scores stopped being finite")
    halves = [terms.rows(slice(start, None, 2)) for start in (0, 1)]
    readings = [(Bound.best_for(other), own) for own, other in (halves, halves[::-1])]
    values: Array = np.concatenate([bound.values(own) for bound, own in readings])
    return Estimate(
        float(values.mean()),
        intervals.of_mean(values, None),
        warnings=ceiling_warning(readings),
        method="contrastive critic",
        interval_covers="lower_bound",
    )
