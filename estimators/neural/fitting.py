"""Fitting a critic to fixed rows, with early stopping."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mibench.core.devices import current_device
from mibench.core.errors import DivergedError, UnsupportedError
from mibench.core.seeds import seeded_torch, torch_generator
from mibench.core.types import Array
from mibench.estimators.neural.objectives import ScoreFunction
from mibench.estimators.neural.trainer import Trainer, Training
from mibench.estimators.splits import split

VALIDATION_SHARE = 0.2
MOST_VALIDATION_ROWS = 4096
LEAST_PROGRESS = 1e-4

Critic = Callable[[Tensor, Tensor], Tensor]


class Rows(NamedTuple):
    x: Tensor
    y: Tensor

    @classmethod
    def of(cls, x: Array, y: Array) -> Self:
        return cls(*(torch.from_numpy(side).to(current_device()) for side in (x, y)))


class Fit(NamedTuple):
    """A trainer whose critic is at its best on the validation rows.

    Attributes:
        gain, constant_gain: The objective there, for the critic and for one that is always 0.
        has_settled: Whether training stopped before `max_steps`.
    """

    trainer: Trainer
    gain: float
    constant_gain: float
    has_settled: bool


def validation_split(
    n: int,
    rng: np.random.Generator,
    groups: Array | None,
    share: float = VALIDATION_SHARE,
    most: int = MOST_VALIDATION_ROWS,
) -> list[Array]:
    """Rows to train on, and rows to stop by."""
    share = min(share, most / n)
    return split(n, [1 - share, share], rng, groups)


def fit_critic(training: Training, train: Rows, validation: Rows, rng: np.random.Generator) -> Fit:
    trainer = Trainer(training, *train, training.standardize is not False, rng)

    def validate(critic: Critic = trainer.scores) -> float:
        trainer.critic.eval()
        gains = read_batches(critic, validation, training.batch_size, training.objective.gain)
        return float(np.nan_to_num(gains.mean(), nan=-np.inf))

    batches = _shuffled_batches(train, training.batch_size, rng)
    steps_per_check = int(np.clip(len(train.x) // training.batch_size, 10, 100))
    losses = train.x.new_zeros(steps_per_check, dtype=torch.float64)
    best, best_state, stale = validate(), copy.deepcopy(trainer.critic.state_dict()), 0
    for done in range(0, training.max_steps if trainer.optimizer else 0, steps_per_check):
        chunk = itertools.islice(batches, min(steps_per_check, training.max_steps - done))
        trainer.critic.train()
        with seeded_torch(rng, train.x.device):  # For dropout in a user's network.
            for step, rows in enumerate(chunk):
                losses[step] = trainer.step(*rows)[1]
        if len(broken := np.flatnonzero(~losses.isfinite().cpu().numpy())):
            raise DivergedError(f"the loss stopped being finite at step {done + broken[0] + 1}")
        gain = validate()
        stale = 0 if gain > best + LEAST_PROGRESS else stale + 1
        if gain > best:
            best, best_state = gain, copy.deepcopy(trainer.critic.state_dict())
        if stale == training.patience:
            break
    trainer.critic.load_state_dict(best_state)
    constant = validate(lambda x, y: torch.zeros(len(x), len(y), device=x.device))
    return Fit(trainer, best, constant, stale == training.patience or not trainer.optimizer)


@torch.no_grad()
def read_batches(critic: Critic, rows: Rows, batch_size: int, read: ScoreFunction) -> Array:
    """A value for each of some batches of near-equal size, with no updates."""
    count = min(math.ceil(len(rows.x) / batch_size), len(rows.x) // 2)
    if not count:
        raise UnsupportedError("too few rows are held out to form a batch")
    # One tensor for all: small ones that outlive each batch's large buffers fragment the heap.
    values = rows.x.new_empty(count, dtype=torch.float64)
    for own, x, y in zip(values, *(side.tensor_split(count) for side in rows), strict=True):
        own.copy_(read(critic(x, y)))
    return values.cpu().numpy()


def _shuffled_batches(rows: Rows, batch_size: int, rng: np.random.Generator) -> Iterator[Rows]:
    n, device = len(rows.x), rows.x.device
    size = min(batch_size, n)
    generator = torch_generator(rng, device)
    while True:
        order = torch.randperm(n, generator=generator, device=device)
        for chosen in order[: n - n % size].view(-1, size):
            yield Rows(rows.x[chosen], rows.y[chosen])
