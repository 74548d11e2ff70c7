"""Recording per-batch estimates along a stream, and making one estimate of each level's."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from mibench.core.results import Estimate
from mibench.core.stream import StreamLevel, StreamResult
from mibench.core.types import Array, Progress, no_progress
from mibench.estimators.neural.readings import RUNAWAY_NATS, runaway_reason, summarize

STEPS_PER_CHECK = 100
"""Values stay on the device, and are fetched and checked this many at a time."""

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

    def result(self, index: int, ceiling_nats: float = math.inf) -> StreamResult:
        """That of the estimator with this number, whose values cannot exceed `ceiling_nats`."""
        estimates = level_estimates(self.nats[index], self.level_steps, ceiling_nats)
        return StreamResult(list(map(StreamLevel, estimates, self.level_seconds)), self.nats[index])


def record_steps(
    steps: Iterator[Tensor], level_steps: Sequence[int], progress: Progress = no_progress
) -> Traces:
    """Take steps to the end of the stream, or until all trainings have diverged.

    Args:
        steps: For each batch, (2, estimators): the loss of each one's training, and its estimate.
    """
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


def level_estimates(
    trace: Array, steps: Sequence[int], ceiling_nats: float = math.inf
) -> list[Estimate]:
    """Each level's estimate: the mean over its second half, or its last 2,000 steps if fewer."""
    estimates = []
    for length, stop in zip(steps, itertools.accumulate(steps), strict=True):
        window = trace[stop - min(LONGEST_WINDOW, (length + 1) // 2) : stop]
        if reason := runaway_reason(window):
            estimates.append(Estimate.failed("diverged", _with_step(reason, trace[:stop], length)))
        else:
            estimate = summarize(window, ceiling_nats)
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
