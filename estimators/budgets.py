"""Streams for an estimator that gets a budget of pairs, and batches them as it likes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from mibench.core.errors import DivergedError, MibenchError
from mibench.core.results import Estimate
from mibench.core.stream import Pairs, PairSampler, Stream, StreamLevel, StreamResult
from mibench.core.types import Progress

if TYPE_CHECKING:
    import torch

PAIRS_PER_STEP = 64
"""The published batch size."""


class LevelBudget:
    """Draws the pairs of one level, and counts them."""

    def __init__(self, draw: PairSampler, steps: int, generator: torch.Generator) -> None:
        self._draw, self._generator = draw, generator
        self.training_pairs = self._left = steps * PAIRS_PER_STEP
        self.evaluation_pairs = 0

    def train(self, n: int) -> Pairs:
        """Pairs to learn from. There are `training_pairs` in all, and no more."""
        if n > self._left:
            raise MibenchError("the estimator asked for more training pairs than its budget")
        self._left -= n
        return self._draw(n, self._generator)

    def evaluate(self, n: int) -> Pairs:
        """Pairs that nothing learns from."""
        self.evaluation_pairs += n
        return self._draw(n, self._generator)


EstimateLevels = Callable[
    [Iterable[LevelBudget], np.random.Generator, Progress], Iterator[Estimate]
]
"""Gives an estimate for each level in turn, and reports its progress in training pairs."""


def run_on_budgets(estimate_levels: EstimateLevels, stream: Stream) -> StreamResult:
    generator, budgets = stream.new_generator(), []

    def open_budgets() -> Iterator[LevelBudget]:
        for draw, steps in zip(stream.samplers(), stream.level_steps, strict=True):
            budgets.append(LevelBudget(draw, steps, generator))
            yield budgets[-1]

    total = sum(stream.level_steps) * PAIRS_PER_STEP
    estimates = estimate_levels(open_budgets(), stream.rng(), lambda n: stream.progress(n / total))
    levels, failure = [], None
    for _ in stream.level_steps:
        began = time.perf_counter()
        try:
            estimate = failure or next(estimates)
        except DivergedError as error:
            estimate = failure = Estimate.from_error(error)
        evaluation_pairs = 0 if failure else budgets[-1].evaluation_pairs
        levels.append(StreamLevel(estimate, time.perf_counter() - began, evaluation_pairs))
    return StreamResult(levels)
