"""The stream protocol for an estimator that is given a budget of pairs, in place of batches."""

import time
from collections.abc import Sequence

import torch

from mibench.core.errors import DivergedError, MibenchError, one_line
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.task import Task
from mibench.core.types import Progress
from mibench.estimators.streams import LevelStream, Pairs, StreamEstimator
from mibench.evaluations.storage.jobs import Job, Level

PAIRS_A_STEP = 64
"""The published batch size."""


class _Meter:
    """Draws the pairs of one level, and counts them."""

    def __init__(self, level: Task, steps: int, generator: torch.Generator) -> None:
        self._level, self._generator = level, generator
        self._left, self.evaluated = steps * PAIRS_A_STEP, 0

    def open(self) -> LevelStream:
        draw = self._level.sampler(self._generator.device)

        def train(n: int) -> Pairs:
            if n > self._left:
                raise MibenchError("the estimator asked for more training pairs than its budget")
            self._left -= n
            return draw(n, self._generator)[:2]

        def evaluate(n: int) -> Pairs:
            self.evaluated += n
            return draw(n, self._generator)[:2]

        return LevelStream(self._left, train, evaluate)


def run_on_budget(
    job: Job,
    task: Task,
    steps: Sequence[int],
    estimator: StreamEstimator,
    generator: torch.Generator,
    progress: Progress,
) -> list[Level]:
    meters = [_Meter(*each, generator) for each in zip(task.levels, steps, strict=True)]
    estimates = estimator.estimate_stream(
        (meter.open() for meter in meters),
        derive_rng("estimator", job.seed),
        lambda pairs: progress(pairs / (job.size * PAIRS_A_STEP)),
    )
    levels, failure = [], None
    for level, length, meter in zip(task.levels, steps, meters, strict=True):
        began = time.perf_counter()
        try:
            estimate = failure or next(estimates)
        except DivergedError as error:
            estimate = failure = Estimate.failed("diverged", one_line(error))
        seconds = time.perf_counter() - began
        levels.append(Level(level.truth, estimate, seconds, length, None, meter.evaluated))
    return levels
