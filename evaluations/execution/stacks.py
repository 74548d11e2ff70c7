"""Running the seeds and the bounds of a sweep together, as one batched model."""

import functools
import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import torch
from torch import Tensor

from mibench.core.errors import one_line
from mibench.core.seeds import derive_rng
from mibench.core.task import Task
from mibench.core.types import Progress
from mibench.estimators import ESTIMATORS
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.fast import graphs
from mibench.estimators.neural.stack import Stack
from mibench.estimators.neural.stream import Traces, record_steps, trainer_for
from mibench.evaluations.execution.protocols.stream import (
    data_generator,
    draw_stream,
    level_steps,
    stream_findings,
)
from mibench.evaluations.execution.runner import checked_task, estimator_of, outcomes
from mibench.evaluations.execution.work import Run, Work
from mibench.evaluations.storage.jobs import Job, Outcome
from mibench.evaluations.storage.store import Store

logger = logging.getLogger(__name__)

GPU_STACK = 25
"""The default size of a stack on a GPU: five seeds of the five published objectives."""

STACKABLE_CRITICS = ("joint", "separable", "bilinear", "conditional")
"""A user's critic or bound may hold code that cannot be batched, and so trains on its own."""


@dataclass(frozen=True)
class StackedRuns(Work[Outcome]):
    """For each seed, the runs of the same estimators on the same stream task."""

    seeds: tuple[tuple[Run, ...], ...]
    cuda_graphs: bool = False

    @property
    def key(self) -> str:
        return min(run.key for run in self._runs)

    def run(self, device: torch.device, progress: Progress) -> list[Outcome]:
        try:
            with torch.cuda.device(device if device.type == "cuda" else -1):
                return self._together(device, progress)
        except (Exception, SystemExit) as error:  # A job's own error recurs, and is recorded.
            logger.warning("Running a stack's trainings one by one: %s", one_line(error))
        share = 1 / len(self._runs)
        return [o for run in self._runs for o in run.run(device, lambda f: progress(f * share))]

    def failure(self, device: torch.device, error: BaseException) -> list[Outcome]:
        return [outcome for run in self._runs for outcome in run.failure(device, error)]

    def missing_from(self, store: Store) -> Self | None:
        seeds = tuple(own for own in self.seeds if any(run.missing_from(store) for run in own))
        return replace(self, seeds=seeds) if seeds else None

    def keep(self, products: list[Outcome], store: Store) -> None:
        for outcome in products:
            store.write(*outcome)

    @property
    def _runs(self) -> list[Run]:
        return list(itertools.chain(*self.seeds))

    def _together(self, device: torch.device, progress: Progress) -> list[Outcome]:
        leads = [own[0].jobs[0] for own in self.seeds]
        task, groups = checked_task(leads[0].task), list(map(_estimators, self.seeds[0]))
        steps = level_steps(leads[0], task)
        rows = stacked_steps(leads, task, groups, device, self.cuda_graphs)
        traces = record_steps(rows, steps, progress)
        nats, seconds = iter(traces.nats), [each / len(self._runs) for each in traces.level_seconds]
        found = []
        for run, group in zip(self._runs, itertools.cycle(groups)):
            own = Traces([next(nats) for _ in group], steps, seconds)
            found += outcomes(run.jobs, stream_findings(task, group, own), device)
        return found


def stacked_steps(
    seeds: Sequence[Job],
    task: Task,
    groups: Sequence[Sequence[NeuralEstimator]],
    device: torch.device,
    cuda_graphs: bool,
) -> Iterator[Tensor]:
    """The result of each `Stack.step`, on the very batches that each seed's jobs have alone."""
    size, estimators = groups[0][0].batch_size, list(itertools.chain(*groups))
    trainers = []
    for job in seeds:
        pairs = (batch[:2] for batch in draw_stream(job, task, size, device))
        trainers.append(trainer_for(estimators, pairs, derive_rng("estimator", job.seed))[0])
    stack, generators = Stack(trainers, groups), [data_generator(job, device) for job in seeds]

    def step(draw: Any) -> Tensor:
        return stack.step([draw(size, generator)[:2] for generator in generators])

    def of_level(level: Task, length: int) -> Iterator[Tensor]:
        own = functools.partial(step, level.sampler(device))
        if cuda_graphs and not task.is_slow_to_draw:  # An encoder may wait for the device.
            return itertools.islice(graphs.replays(own, generators), length)
        return (own() for _ in range(length))

    return itertools.chain.from_iterable(map(of_level, task.levels, level_steps(seeds[0], task)))


def usual_size(runs: int, gpu_workers: int) -> int:
    """Of a stack. It is smaller where full ones would leave GPUs without work."""
    return min(GPU_STACK, math.ceil(runs / gpu_workers)) if gpu_workers else 1


def stack_up(works: Sequence[Work[Any]], most: int, cuda_graphs: bool) -> list[Work[Any]]:
    """Join the runs that can train together, up to `most` in a stack."""
    if most == 1 and not cuda_graphs:
        return list(works)
    alone: list[Work[Any]] = []
    by_seed: dict[tuple[Hashable, int], list[Run]] = defaultdict(list)
    for work in works:
        if isinstance(work, Run) and (kind := _kind(work)):
            by_seed[kind, work.jobs[0].seed].append(work)
        else:
            alone.append(work)
    alike: dict[tuple[Hashable, tuple[Hashable, ...]], list[tuple[Run, ...]]] = defaultdict(list)
    for (kind, _), runs in by_seed.items():
        for part in _in_parts(runs, most):
            estimators = tuple(tuple(job.estimator.key for job in run.jobs) for run in part)
            alike[kind, estimators].append(part)
    stacks = [
        StackedRuns(part, cuda_graphs) if cuda_graphs or sum(map(len, part)) > 1 else part[0][0]
        for seeds in alike.values()
        for part in _in_parts(seeds, most // len(seeds[0]))
    ]
    return [*stacks, *alone]


def _kind(run: Run) -> Hashable:
    """Equal for runs that can share a stack, and None for one that fits in none."""
    job = run.jobs[0]
    estimator = estimator_of(job)
    if job.protocol != "stream" or not isinstance(estimator, NeuralEstimator):
        return None
    if job.estimator.name not in ESTIMATORS.builtins or estimator.critic not in STACKABLE_CRITICS:
        return None
    shape = {**vars(estimator.training()), "objective": None}
    return job.task.key, job.size, *shape.values()


def _estimators(run: Run) -> list[NeuralEstimator]:
    return [cast("NeuralEstimator", estimator_of(job)) for job in run.jobs]


def _in_parts(items: Sequence[Any], size: int) -> list[tuple[Any, ...]]:
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]
