"""The stream protocol: a fresh batch at every step, which is scored and then learnt from."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mibench.core.results import Estimate
from mibench.core.types import Array, Progress, no_progress
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.readings import RUNAWAY_NATS, runaway_reason, summarize
from mibench.estimators.neural.trainer import Trainer
from mibench.estimators.streams import Pairs

STEPS_PER_CHECK = 100
"""Values stay on the device, and are fetched and checked this many at a time."""

REFERENCE_ROWS = 1024
"""The first rows of a stream show the scale of measurements and the classes of labels."""

LONGEST_WINDOW = 2000


@dataclass(frozen=True)
class Traces:
    """The per-batch values of estimators that shared a training.

    Attributes:
        nats: For each estimator. NaN from the step at which training diverged.
        level_steps, level_seconds: The length of each level, and the time that it took.
    """

    nats: Sequence[Array]
    level_steps: Sequence[int]
    level_seconds: Sequence[float]


def trainer_for(
    estimators: Sequence[NeuralEstimator], batches: Iterator[Pairs], rng: np.random.Generator
) -> tuple[Trainer, list[Pairs]]:
    """A new trainer for the first estimator, and the batches that it was set up from."""
    training = estimators[0].training()
    first = [next(batches)]
    y_is_labels = not first[0][1].is_floating_point()
    for estimator in estimators:
        estimator.check_applies(y_is_labels)
    if training.standardize or y_is_labels:
        first += itertools.islice(batches, (REFERENCE_ROWS - 1) // training.batch_size)
    x, y = (torch.cat(side) for side in zip(*first, strict=True))
    return Trainer(training, x, y, bool(training.standardize), rng), first


def training_steps(
    estimators: Sequence[NeuralEstimator], batches: Iterator[Pairs], rng: np.random.Generator
) -> Iterator[Tensor]:
    """Carry one critic through a stream. The estimators must have equal trainings.

    Returns:
        For each batch, (2, estimators): the loss of each one's training, and its value.
    """
    trainer, first = trainer_for(estimators, batches, rng)

    def step(batch: Pairs) -> Tensor:
        scores, loss = trainer.step(*batch)
        values = torch.stack([each.value(scores).double() for each in estimators])
        return torch.stack([loss.double().expand_as(values), values])

    return map(step, itertools.chain(first, batches))


def record_steps(
    steps: Iterator[Tensor], level_steps: Sequence[int], progress: Progress = no_progress
) -> Traces:
    """Take steps like those of `training_steps`, to the end or until all have diverged."""
    nats, seconds = np.empty((0, sum(level_steps))), [0.0] * len(level_steps)
    healthy = np.ones((1, 1), dtype=bool)
    for level, start, stop in _chunks(level_steps):
        began = time.perf_counter()
        first = next(steps)
        table = first.repeat(stop - start, 1, 1)
        for row in table[1:]:
            row.copy_(next(steps))
        losses, values = table.permute(1, 2, 0).cpu().numpy()
        healthy = healthy[:, -1:] & np.logical_and.accumulate(np.isfinite(losses), axis=1)
        if not start:
            nats = np.full((len(values), nats.shape[1]), np.nan)
        nats[:, start:stop] = np.where(healthy, values, np.nan)
        seconds[level] += time.perf_counter() - began
        progress((stop - start) / nats.shape[1])
        if not healthy[:, -1].any():
            break
    return Traces(list(nats), level_steps, seconds)


def read_levels(estimator: NeuralEstimator, trace: Array, steps: Sequence[int]) -> list[Estimate]:
    """Each level's estimate: the mean over its second half, or its last 2,000 steps if fewer."""
    estimates = []
    for length, stop in zip(steps, itertools.accumulate(steps), strict=True):
        window = trace[stop - min(LONGEST_WINDOW, (length + 1) // 2) : stop]
        if reason := runaway_reason(window):
            estimates.append(Estimate.failed("diverged", _with_step(reason, trace[:stop], length)))
        else:
            estimate = summarize(window, estimator.ceiling_nats(estimator.batch_size))
            estimates.append(replace(estimate, batch_sd_nats=float(window.std())))
    return estimates


def _with_step(reason: str, trace: Array, level_steps: int) -> str:
    if np.isnan(trace[-1]):
        step = len(trace) - np.logical_and.accumulate(np.isnan(trace[::-1])).sum() + 1
        return f"the loss stopped being finite at step {step}"
    wild = ~(np.abs(trace[-level_steps:]) <= RUNAWAY_NATS)
    step = len(trace) - level_steps + wild.argmax() + 1
    return f"{reason}, from step {step}"


def _chunks(level_steps: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    edges = itertools.pairwise([0, *itertools.accumulate(level_steps)])
    for level, (first, end) in enumerate(edges):
        for start in range(first, end, STEPS_PER_CHECK):
            yield level, start, min(start + STEPS_PER_CHECK, end)
