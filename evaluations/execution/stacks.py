"""Running the seeds and the bounds of a sweep together, as one batched model."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from mibench.core.devices import using_device
from mibench.core.errors import UnsupportedError, one_line
from mibench.core.types import Progress
from mibench.evaluations.execution.protocols.stream import TaskStream
from mibench.evaluations.execution.runner import checked_task, estimator_of, outcomes
from mibench.evaluations.execution.work import Run, Work
from mibench.evaluations.storage.jobs import Outcome
from mibench.evaluations.storage.store import Store

logger = logging.getLogger(__name__)

GPU_STACK = 25
"""The default size of a stack on a GPU: five seeds of the five published objectives."""


@dataclass(frozen=True)
class StackedRuns(Work[Outcome]):
    """For each seed, the runs of the same estimators on the same stream task."""

    seeds: tuple[tuple[Run, ...], ...]
    cuda_graphs: bool = False

    @property
    def key(self) -> str:
        return min(run.key for run in self.parts)

    @property
    def run_count(self) -> int:
        return len(self.parts)

    def run(self, device: torch.device, progress: Progress) -> list[Outcome]:
        try:
            with (
                torch.cuda.device(device if device.type == "cuda" else -1),
                using_device(str(device)),
            ):
                return self._together(device, progress)
        except (Exception, SystemExit) as error:
            return self.failure(device, error)

    def failure(self, device: torch.device, error: BaseException) -> list[Outcome]:
        """No outcomes, so that its parts run. A job's own error then recurs, and is recorded."""
        if not isinstance(error, UnsupportedError):
            logger.warning("Running a stack's trainings one by one: %s", one_line(error))
        return []

    def missing_from(self, store: Store) -> Self | None:
        seeds = tuple(own for own in self.seeds if any(run.missing_from(store) for run in own))
        return replace(self, seeds=seeds) if seeds else None

    def keep(self, products: list[Outcome], store: Store) -> None:
        for outcome in products:
            store.write(*outcome)

    @property
    def parts(self) -> list[Run]:
        return list(itertools.chain(*self.seeds))

    def _together(self, device: torch.device, progress: Progress) -> list[Outcome]:
        leads = [runs[0].jobs[0] for runs in self.seeds]
        task = checked_task(leads[0].task)
        streams = [TaskStream(job, task, device, progress) for job in leads]
        groups = [[estimator_of(job) for job in run.jobs] for run in self.seeds[0]]
        results = groups[0][0].estimate_stack(groups, streams, self.cuda_graphs)
        return [
            outcome
            for run, of_run in zip(self.parts, results, strict=True)
            for outcome in outcomes(run.jobs, list(map(streams[0].finding, of_run)), device)
        ]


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
    key = estimator_of(job).stack_key if job.protocol == "stream" else None
    return None if key is None else (job.task.key, job.size, key)


def _in_parts(items: Sequence[Any], size: int) -> list[tuple[Any, ...]]:
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]
