"""Carrying out jobs. A failure becomes a record, never an exception."""

import functools
import itertools
import platform
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from importlib.metadata import version
from typing import NamedTuple, cast

import torch
from torch import Tensor

from mibench.core.errors import UnsupportedError, one_line
from mibench.core.interfaces import Array, Estimator, Progress, Task, no_progress
from mibench.core.registry import build
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng, torch_generator
from mibench.datasets_gen import TASKS
from mibench.estimators import ESTIMATORS
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.sample import estimate_sample
from mibench.estimators.neural.stream import read_levels, train_on_stream
from mibench.evaluations.jobs import Job, Level, Record


class Outcome(NamedTuple):
    record: Record
    trace_nats: Array | None


def share_trainings(jobs: Sequence[Job]) -> list[list[Job]]:
    """Group the jobs that would train the same critic on the same data."""
    estimators = {job.estimator.key: job for job in jobs}
    trainings: dict[str, Hashable] = {}
    for key, job in estimators.items():
        estimator = _estimator(job)
        trainings[key] = estimator.training() if isinstance(estimator, NeuralEstimator) else key
    groups = defaultdict(list)
    for job in jobs:
        training = trainings[job.estimator.key]
        groups[job.task.key, job.protocol, job.size, job.seed, training].append(job)
    return list(groups.values())


def run_group(
    jobs: Sequence[Job], device: torch.device, progress: Progress = no_progress
) -> list[Outcome]:
    """Run one group from `share_trainings`. Each job's result is what it would be on its own."""
    run = _run_stream if jobs[0].protocol == "stream" else _run_sample
    try:
        estimators = [_estimator(job) for job in jobs]
        levels, traces = run(jobs[0], _task(jobs[0]), estimators, device, progress)
    except Exception as error:
        return fail_group(jobs, device, error)
    return [
        _outcome(job, job_levels, trace, len(jobs), device)
        for job, job_levels, trace in zip(jobs, levels, traces, strict=True)
    ]


def fail_group(jobs: Sequence[Job], device: torch.device, error: BaseException) -> list[Outcome]:
    levels = [Level(level.truth, _failure(error)) for level in _task(jobs[0]).levels]
    return [_outcome(job, levels, None, len(jobs), device) for job in jobs]


_Results = tuple[list[list[Level]], list[Array | None]]
"""For each estimator, its levels and its trace."""


def _run_stream(
    job: Job, task: Task, estimators: Sequence[Estimator], device: torch.device, progress: Progress
) -> _Results:
    if not isinstance(estimators[0], NeuralEstimator):
        raise UnsupportedError(f"{job.estimator.name} needs a fixed sample: use samples, not steps")
    neural = cast("Sequence[NeuralEstimator]", estimators)
    count = len(task.levels)
    steps = [b - a for a, b in itertools.pairwise(job.size * i // count for i in range(count + 1))]
    generator = torch_generator(derive_rng("data", job.task.label, job.seed), device)

    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        for level, level_steps in zip(task.levels, steps, strict=True):
            draw = level.sampler(device)
            for _ in range(level_steps):
                yield draw(neural[0].batch_size, generator)[:2]

    traces = train_on_stream(neural, batches(), steps, derive_rng("estimator", job.seed), progress)
    truths = [level.truth for level in task.levels]
    levels = [
        list(map(Level, truths, read_levels(each, trace, steps), traces.level_seconds, steps))
        for each, trace in zip(neural, traces.nats, strict=True)
    ]
    return levels, list(traces.nats)


def _run_sample(
    job: Job, task: Task, estimators: Sequence[Estimator], device: torch.device, progress: Progress
) -> _Results:
    levels: list[list[Level]] = [[] for _ in estimators]
    for index, level in enumerate(task.levels):
        x, y, _ = level.sample(job.size, derive_rng("data", job.task.label, job.seed, index))
        rng = derive_rng("estimator", job.seed)
        began = time.perf_counter()
        try:
            if isinstance(estimators[0], NeuralEstimator):
                neural = cast("Sequence[NeuralEstimator]", estimators)
                estimates = estimate_sample(neural, x, y, rng, device)
            else:
                estimates = [estimators[0].estimate(x, y, rng=rng)]
        except Exception as error:
            estimates = [_failure(error)] * len(estimators)
        seconds = time.perf_counter() - began
        for job_levels, estimate in zip(levels, estimates, strict=True):
            job_levels.append(Level(level.truth, estimate, seconds))
        progress(1 / len(task.levels))
    return levels, [None] * len(estimators)


def _failure(error: BaseException) -> Estimate:
    status = "skipped" if isinstance(error, UnsupportedError) else "error"
    return Estimate.failed(status, one_line(error))  # type: ignore[arg-type]


def _outcome(
    job: Job, levels: Sequence[Level], trace: Array | None, shared_by: int, device: torch.device
) -> Outcome:
    estimator = _estimator(job)
    record = Record(
        job,
        tuple(levels),
        estimator.quantity,
        estimator.lower_bound,
        shared_by,
        0 if trace is None else len(trace),
        torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        _versions(),
    )
    return Outcome(record, trace)


def _task(job: Job) -> Task:
    return build(TASKS, job.task.name, job.task.settings)


def _estimator(job: Job) -> Estimator:
    return build(ESTIMATORS, job.estimator.name, job.estimator.settings)


@functools.cache
def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("mibench", "numpy", "scipy", "torch")}
    return {"python": platform.python_version(), **packages}
