"""The stream protocol: fresh batches at every step, through all levels."""

import itertools
from collections.abc import Iterator, Sequence
from typing import cast

import torch

from mibench.core.devices import current_device
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.seeds import derive_rng, seeded_torch, torch_generator
from mibench.core.task import Batch, Task
from mibench.core.types import Progress
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.stream import Traces, read_levels, record_steps, training_steps
from mibench.estimators.streams import StreamEstimator
from mibench.evaluations.execution.protocols.budgets import run_on_budget
from mibench.evaluations.execution.protocols.findings import Finding
from mibench.evaluations.execution.protocols.oracle import oracle_on_stream, uses_oracle
from mibench.evaluations.execution.protocols.replay import replayed_if_slow
from mibench.evaluations.storage.jobs import Job, Level


def run_stream(
    job: Job, task: Task, estimators: Sequence[Estimator], progress: Progress
) -> list[Finding]:
    device, steps = current_device(), level_steps(job, task)
    if isinstance(estimators[0], StreamEstimator):
        return [
            Finding(
                run_on_budget(
                    job, task, steps, estimators[0], data_generator(job, device), progress
                )
            )
        ]
    if not isinstance(estimators[0], NeuralEstimator):
        raise UnsupportedError(f"{job.estimator.name} needs a fixed sample: use samples, not steps")
    neural = cast("Sequence[NeuralEstimator]", estimators)
    size = neural[0].batch_size
    stream = replayed_if_slow(
        job, task, job.size, lambda: draw_stream(job, task, size, device), size, device
    )
    if uses_oracle(neural[0]):
        by_level = (itertools.islice(stream, length) for length in steps)
        traces = oracle_on_stream(neural, zip(task.levels, by_level, strict=True))
    else:
        pairs = (batch[:2] for batch in stream)
        with seeded_torch(derive_rng("dropout", job.seed), device):
            rows = training_steps(neural, pairs, derive_rng("estimator", job.seed))
            traces = record_steps(rows, steps, progress)
    return stream_findings(task, neural, traces)


def level_steps(job: Job, task: Task) -> list[int]:
    count = len(task.levels)
    return [b - a for a, b in itertools.pairwise(job.size * i // count for i in range(count + 1))]


def data_generator(job: Job, device: torch.device) -> torch.Generator:
    return torch_generator(derive_rng("data", job.task.label, job.seed), device)


def draw_stream(job: Job, task: Task, batch_size: int, device: torch.device) -> Iterator[Batch]:
    generator = data_generator(job, device)
    for level, length in zip(task.levels, level_steps(job, task), strict=True):
        draw = level.sampler(device)
        for _ in range(length):
            yield draw(batch_size, generator)


def stream_findings(
    task: Task, estimators: Sequence[NeuralEstimator], traces: Traces
) -> list[Finding]:
    truths, steps = [level.truth for level in task.levels], traces.level_steps
    return [
        Finding(
            list(map(Level, truths, read_levels(each, trace, steps), traces.level_seconds, steps)),
            trace,
        )
        for each, trace in zip(estimators, traces.nats, strict=True)
    ]
