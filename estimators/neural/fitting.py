"""Fitting a critic to fixed rows, and evaluating it on others."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mibench.core.devices import current_device
from mibench.core.errors import UnsupportedError
from mibench.core.networks.fitting import EarlyStopping, fit, shuffled_batches
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.neural.objectives import ScoreFunction
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.neural.trainer import CriticConfig, CriticTrainer

BatchScorer = Callable[[Tensor, Tensor], PairScores]


class Rows(NamedTuple):
    """Paired rows on the current device."""

    x: Tensor
    y: Tensor

    @classmethod
    def of(cls, x: Array, y: Array) -> Self:
        return cls(*(torch.from_numpy(side).to(current_device()) for side in (x, y)))

    @classmethod
    def chosen(cls, data: PairedData, rows: Array) -> Self:
        return cls.of(data.x.values[rows], data.y.values[rows])


class FittedCritic(NamedTuple):
    """A trainer whose critic has the weights that scored best on the validation set.

    Attributes:
        gain, constant_gain: The validation objective of the critic, and of a constant one.
        has_converged: Whether training stopped before `max_steps`.
    """

    trainer: CriticTrainer
    gain: float
    constant_gain: float
    has_converged: bool


def fit_critic(
    config: CriticConfig, train: Rows, validation: Rows, rng: np.random.Generator
) -> FittedCritic:
    trainer = CriticTrainer(config, *train, config.standardize is not False, rng)
    batches = shuffled_batches(len(train.x), config.batch_size, rng, train.x.device)

    def step(number: int) -> Tensor:
        rows = next(batches)
        return trainer.step(train.x[rows], train.y[rows])[1]

    def validate(critic: BatchScorer = trainer.scores) -> float:
        gains = batch_values(critic, validation, config.batch_size, config.objective.gain)
        return float(gains.mean())

    def constant(x: Tensor, y: Tensor) -> PairScores:
        zeros = torch.zeros(len(x), len(y), device=x.device)
        return PairScores.with_negatives(zeros, config.negatives)

    max_steps = config.max_steps if trainer.optimizer.parameters else 0
    steps_per_check = int(np.clip(len(train.x) // config.batch_size, 10, 100))
    stopping = EarlyStopping(max_steps, steps_per_check, config.patience)
    gain, has_converged = fit(trainer.critic, step, validate, stopping, rng)
    return FittedCritic(trainer, gain, validate(constant), has_converged or not max_steps)


def clearly_beats_constant(fitted: FittedCritic, validation: Rows) -> bool:
    """Whether the validation objective exceeds a constant critic's by over a standard error.

    Early stopping picks the best of many checks, so a smaller lead often arises by chance.
    """
    config = fitted.trainer.config
    gains = batch_values(
        fitted.trainer.scores, validation, config.batch_size, config.objective.gain
    )
    error = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else 0.0
    return bool(fitted.gain - fitted.constant_gain > error)


@torch.no_grad()
def batch_values(critic: BatchScorer, rows: Rows, batch_size: int, value: ScoreFunction) -> Array:
    """Split the rows into batches of near-equal size, and give `value` of each one's scores."""
    count = min(math.ceil(len(rows.x) / batch_size), len(rows.x) // 2)
    if not count:
        raise UnsupportedError("too few rows are held out to form a batch")
    # Allocated once: a new small tensor for each batch would fragment the heap.
    values = rows.x.new_empty(count, dtype=torch.float64)
    for slot, x, y in zip(values, *(side.tensor_split(count) for side in rows), strict=True):
        slot.copy_(value(critic(x, y)))
    return values.cpu().numpy()
