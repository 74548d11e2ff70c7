"""The sample protocol: fit, select and report on three different parts of one fixed sample."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mibench.core.errors import UnsupportedError
from mibench.core.interfaces import Array
from mibench.core.results import Estimate
from mibench.core.seeds import torch_generator
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.objectives import ScoreFunction
from mibench.estimators.neural.readings import has_run_away, summarize
from mibench.estimators.neural.trainer import Trainer, Training

FEWEST_ROWS = 20
TEST_SHARE = 0.25
VALIDATION_SHARE = 0.15
MOST_VALIDATION_ROWS = 4096


class Rows(NamedTuple):
    x: Tensor
    y: Tensor


class Fit(NamedTuple):
    """A trainer whose critic is at its best validation score, and how its training ended."""

    trainer: Trainer
    diverged_at: int | None = None
    warnings: tuple[str, ...] = ()


def estimate_sample(
    estimators: Sequence[NeuralEstimator],
    x: Array,
    y: Array,
    rng: np.random.Generator,
    device: torch.device,
) -> list[Estimate]:
    """Train one critic and read it with each estimator. They must have equal trainings."""
    training = estimators[0].training()
    train, validation, test = (
        Rows(torch.from_numpy(x[rows]).to(device), torch.from_numpy(y[rows]).to(device))
        for rows in split_rows(len(x), rng)
    )
    fit = fit_critic(training, train, validation, rng)
    if fit.diverged_at is not None:
        reason = f"the loss stopped being finite at step {fit.diverged_at}"
        return [Estimate.failed("diverged", reason)] * len(estimators)
    table = _read(fit.trainer, test, training.batch_size, [each.value for each in estimators])
    estimates = []
    for estimator, values in zip(estimators, table.T, strict=True):
        if has_run_away(values):
            reason = "the values of held-out batches scatter by more than 100 bits"
            estimates.append(Estimate.failed("diverged", reason))
        else:
            estimate = summarize(values, estimator.ceiling_nats(len(test.x) / len(values)))
            estimates.append(replace(estimate, warnings=estimate.warnings + fit.warnings))
    return estimates


def split_rows(n: int, rng: np.random.Generator) -> list[Array]:
    """Shuffled rows for training, validation and the reported value."""
    if n < FEWEST_ROWS:
        raise UnsupportedError(f"a trained estimator needs at least {FEWEST_ROWS} rows, not {n}")
    test = round(TEST_SHARE * n)
    validation = min(round(VALIDATION_SHARE * n), MOST_VALIDATION_ROWS)
    return np.split(rng.permutation(n), [n - test - validation, n - test])


def fit_critic(training: Training, train: Rows, validation: Rows, rng: np.random.Generator) -> Fit:
    """Train with early stopping on the objective's value for the validation rows."""
    trainer = Trainer(training, *train, training.standardize is not False, rng)
    if trainer.optimizer is None:
        return Fit(trainer)

    def validate() -> float:
        gains = _read(trainer, validation, training.batch_size, [training.objective.gain])
        return float(np.nan_to_num(gains.mean(), nan=-np.inf))

    batches = _shuffled_batches(train, training.batch_size, rng)
    steps_per_check = int(np.clip(len(train.x) // training.batch_size, 10, 100))
    best, best_state, stale = validate(), copy.deepcopy(trainer.critic.state_dict()), 0
    for done in range(0, training.max_steps, steps_per_check):
        chunk = itertools.islice(batches, min(steps_per_check, training.max_steps - done))
        broken = ~torch.stack([trainer.step(*rows)[1] for rows in chunk]).isfinite().cpu().numpy()
        if broken.any():
            return Fit(trainer, diverged_at=done + int(broken.argmax()) + 1)
        stale += 1
        if (gain := validate()) > best:
            best, best_state, stale = gain, copy.deepcopy(trainer.critic.state_dict()), 0
        if stale == training.patience:
            break
    trainer.critic.load_state_dict(best_state)
    if stale < training.patience:
        return Fit(trainer, warnings=("the critic may still be improving; raise max_steps",))
    return Fit(trainer)


def _shuffled_batches(rows: Rows, batch_size: int, rng: np.random.Generator) -> Iterator[Rows]:
    n, device = len(rows.x), rows.x.device
    size = min(batch_size, n)
    generator = torch_generator(rng, device)
    while True:
        order = torch.randperm(n, generator=generator, device=device)
        for chosen in order[: n - n % size].view(-1, size):
            yield Rows(rows.x[chosen], rows.y[chosen])


@torch.no_grad()
def _read(trainer: Trainer, rows: Rows, batch_size: int, readers: list[ScoreFunction]) -> Array:
    """(batches, readers) values over batches of near-equal size, with no updates."""
    count = min(math.ceil(len(rows.x) / batch_size), len(rows.x) // 2)
    values = []
    trainer.critic.eval()
    for x, y in zip(rows.x.tensor_split(count), rows.y.tensor_split(count), strict=True):
        scores = trainer.scores(x, y)
        values += [read(scores).double() for read in readers]
    trainer.critic.train()
    return torch.stack(values).view(count, -1).cpu().numpy()
