"""The sample protocol: one fixed sample for each level."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

import numpy as np

from mibench.core.dependence import Dependence
from mibench.core.devices import current_device
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, PointwiseEstimate
from mibench.core.seeds import derive_rng
from mibench.core.task import Batch, Task
from mibench.core.types import Array, Progress
from mibench.core.variables import Condition, Oracle, PairedData
from mibench.estimators.conditioning import require_condition_support
from mibench.estimators.permutation.significance import permutation_test
from mibench.evaluations.execution.protocols.findings import Finding
from mibench.evaluations.execution.protocols.replay import replayed_if_slow
from mibench.evaluations.storage.jobs import Job, Level, PairErrors


def run_sample(
    job: Job, task: Task, estimators: Sequence[Estimator], progress: Progress
) -> list[Finding]:
    def draw_samples() -> Iterator[Batch]:
        for index, level in enumerate(task.levels):
            yield draw_sample(job, level, index)

    levels = []
    samples = replayed_if_slow(job, task, len(task.levels), draw_samples)
    for level, sample in zip(task.levels, samples, strict=True):
        true_nats = level.pointwise_nats_of(sample)
        began, used = time.perf_counter(), _processor_seconds()
        try:
            estimates = _estimate(job, estimators, level, sample)
        except (Exception, SystemExit) as error:
            estimates = [Estimate.from_error(error)] * len(estimators)
        seconds = time.perf_counter() - began
        work = _processor_seconds() - used if current_device().type == "cpu" else None
        levels.append(
            [
                Level(
                    level.truth, _bare(each), seconds, None, _pair_errors(each, true_nats), 0, work
                )
                for each in estimates
            ]
        )
        progress(1 / len(task.levels))
    return [Finding(own) for own in zip(*levels, strict=True)]


def draw_sample(job: Job, level: Task, index: int) -> Batch:
    """The rows that every estimator gets for that level of the job's task, size and seed."""
    return level.draw(job.size, derive_rng("data", job.task.label, job.seed, index))


def _processor_seconds() -> float:
    """With those of any program that an estimator has started and waited for."""
    return time.process_time() + os.times().children_user + os.times().children_system


def _estimate(
    job: Job, estimators: Sequence[Estimator], level: Task, sample: Batch
) -> list[Estimate]:
    data = _as_data(level, sample, estimators[0].needs_oracle)
    require_condition_support(estimators[0], data)
    estimates = estimators[0].estimate_shared(estimators, data, derive_rng("estimator", job.seed))

    def completed(estimator: Estimator, estimate: Estimate) -> Estimate:
        if estimate.status != "ok":
            return estimate
        if job.permutations:
            rng = derive_rng("test", job.seed)
            test = permutation_test(estimator, data, job.permutations, rng, estimate=estimate)
            estimate = replace(estimate, p_value=test.p_value).with_warnings(*test.warnings)
        return estimate.with_warnings(*level.sample_warnings(len(data)))

    return list(map(completed, estimators, estimates))


def _as_data(level: Task, sample: Batch, with_oracle: bool) -> PairedData:
    data = PairedData.of(sample.x.numpy(), sample.y.numpy())
    if sample.given is not None:
        data = replace(data, given=Condition.of(sample.given.numpy()))
    if level.is_series:
        data = replace(data, dependence=Dependence(times=np.arange(len(data))).as_series())
    if with_oracle:
        data = replace(data, oracle=Oracle(sample.x_latent, sample.y_latent, level.pointwise_nats))
    return data


def _bare(estimate: Estimate) -> Estimate:
    """Without what a record does not keep, such as its values for each row."""
    return Estimate(**{each.name: getattr(estimate, each.name) for each in fields(Estimate)})


def _pair_errors(estimate: Estimate, true_nats: Array | None) -> PairErrors | None:
    if true_nats is None or not isinstance(estimate, PointwiseEstimate):
        return None
    from scipy.stats import spearmanr  # It takes a second to load.

    # Rounded, so that true values which differ only by the order of a sum count as tied.
    both = estimate.pointwise_nats, true_nats.round(10)
    correlation = float(spearmanr(*both).statistic) if np.ptp(both, axis=1).all() else None
    return PairErrors(
        float(np.sqrt(np.mean((estimate.pointwise_nats - true_nats) ** 2))), correlation
    )
