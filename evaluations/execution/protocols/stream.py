"""The stream protocol: fresh batches at every step, through all levels."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from mibench.core.devices import current_device
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.seeds import derive_rng, torch_generator
from mibench.core.stream import Pairs, PairSampler, Stream, StreamResult
from mibench.core.task import Batch, Sampler, Task
from mibench.core.types import Progress, no_progress
from mibench.core.variables import Oracle
from mibench.evaluations.execution.protocols.findings import Finding
from mibench.evaluations.execution.protocols.replay import replayed_if_slow
from mibench.evaluations.storage.jobs import Job, Level


def run_stream(
    job: Job, task: Task, estimators: Sequence[Estimator], progress: Progress
) -> list[Finding]:
    if not estimators[0].runs_on_streams:
        raise UnsupportedError(f"{job.estimator.name} needs a fixed sample: use samples, not steps")
    stream = TaskStream(job, task, current_device(), progress)
    return list(map(stream.finding, estimators[0].estimate_stream(estimators, stream)))


class TaskStream(Stream):
    """The stream of one job. Its data depends on the task and the seed, never on the estimator."""

    def __init__(
        self, job: Job, task: Task, device: torch.device, progress: Progress = no_progress
    ) -> None:
        if task.has_condition or task.is_series:
            raise UnsupportedError(
                f"{job.task.name} has no stream of pairs: use samples, not steps"
            )
        self._job, self._task, self._device = job, task, device
        count = len(task.levels)
        self.level_steps = np.diff(job.size * np.arange(count + 1) // count).tolist()
        self.progress = progress

    def batches(self, size: int) -> Iterator[Pairs]:
        return ((batch.x, batch.y) for batch in self._whole_batches(size))

    def oracle_batches(self, size: int) -> Iterator[tuple[Pairs, Oracle]]:
        batches = self._whole_batches(size)
        for level, steps in zip(self._task.levels, self.level_steps, strict=True):
            for batch in itertools.islice(batches, steps):
                oracle = Oracle(batch.x_latent, batch.y_latent, level.pointwise_nats)
                yield (batch.x, batch.y), oracle

    def samplers(self) -> Iterator[PairSampler]:
        return (_without_latents(level.sampler(self._device)) for level in self._task.levels)

    def new_generator(self) -> torch.Generator:
        rng = derive_rng("data", self._job.task.label, self._job.seed)
        return torch_generator(rng, self._device)

    def rng(self, purpose: str = "estimator") -> np.random.Generator:
        return derive_rng(purpose, self._job.seed)

    def finding(self, result: StreamResult) -> Finding:
        """An estimator's result on this stream, beside the truth of each level."""
        levels = zip(self._task.levels, self.level_steps, result.levels, strict=True)
        return Finding(
            [
                Level(level.truth, estimate, seconds, steps, evaluation_pairs=evaluation_pairs)
                for level, steps, (estimate, seconds, evaluation_pairs) in levels
            ],
            result.trace_nats,
        )

    def _whole_batches(self, size: int) -> Iterator[Batch]:
        def draw_all() -> Iterator[Batch]:
            generator = self.new_generator()
            for level, steps in zip(self._task.levels, self.level_steps, strict=True):
                draw = level.sampler(self._device)
                for _ in range(steps):
                    yield draw(size, generator)

        return replayed_if_slow(self._job, self._task, self._job.size, draw_all, size, self._device)


def _without_latents(draw: Sampler) -> PairSampler:
    return lambda n, generator: draw(n, generator)[:2]
