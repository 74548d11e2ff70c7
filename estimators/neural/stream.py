"""The stream protocol: a fresh batch at every step, which is scored and then learnt from."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mibench.core.interfaces import Array, Progress, no_progress
from mibench.core.results import Estimate
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.readings import RUNAWAY_NATS, runaway_reason, summarize
from mibench.estimators.neural.trainer import Trainer

STEPS_PER_CHECK = 100
"""Values stay on the device, and are fetched and checked this many at a time."""

REFERENCE_ROWS = 1024
"""The first rows of a stream show the scale of measurements and the classes of labels."""

LONGEST_WINDOW = 2000


@dataclass(frozen=True)
class Traces:
    """The per-batch values of estimators that shared a training.

    Attributes:
        nats: (estimators, steps), NaN from the step at which training diverged.
        level_steps, level_seconds: The length of each level, and the time that it took.
    """

    nats: Array
    level_steps: Sequence[int]
    level_seconds: Sequence[float]


def train_on_stream(
    estimators: Sequence[NeuralEstimator],
    batches: Iterator[tuple[Tensor, Tensor]],
    level_steps: Sequence[int],
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Traces:
    """Carry one critic through all levels. The estimators must have equal trainings."""
    training = estimators[0].training()
    first = [next(batches)]
    y_is_labels = not first[0][1].is_floating_point()
    estimators[0].check_applies(y_is_labels)
    if training.standardize or y_is_labels:
        first += itertools.islice(batches, (REFERENCE_ROWS - 1) // training.batch_size)
    x, y = (torch.cat(side) for side in zip(*first, strict=True))
    trainer = Trainer(training, x, y, bool(training.standardize), rng)
    batches = itertools.chain(first, batches)

    nats = np.full((len(estimators), sum(level_steps)), np.nan)
    seconds = [0.0] * len(level_steps)
    for level, start, stop in _chunks(level_steps):
        began = time.perf_counter()
        table = x.new_empty(stop - start, 1 + len(estimators), dtype=torch.float64)
        for row in table:
            scores, loss = trainer.step(*next(batches))
            torch.stack(
                [loss.double(), *(each.value(scores).double() for each in estimators)], out=row
            )
        losses, *values = table.T.cpu().numpy()
        healthy = np.logical_and.accumulate(np.isfinite(losses))
        nats[:, start:stop] = np.where(healthy, values, np.nan)
        seconds[level] += time.perf_counter() - began
        progress((stop - start) / nats.shape[1])
        if not healthy.all():
            break
    return Traces(nats, level_steps, seconds)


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
