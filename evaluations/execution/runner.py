"""Carrying out jobs. A failure becomes a record, never an exception."""

import functools
import platform
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version

import torch

from mibench.core.devices import using_device
from mibench.core.errors import MibenchError
from mibench.core.estimator import Estimator
from mibench.core.registry import build
from mibench.core.results import Estimate
from mibench.core.task import Task
from mibench.core.types import Progress, no_progress
from mibench.datasets_gen import TASKS
from mibench.estimators import ESTIMATORS
from mibench.evaluations.execution.protocols.findings import Finding
from mibench.evaluations.execution.protocols.sample import run_sample
from mibench.evaluations.execution.protocols.stream import run_stream
from mibench.evaluations.storage.jobs import Component, Job, Level, Outcome, Record

PROTOCOLS = {"stream": run_stream, "sample": run_sample}


def share_trainings(jobs: Sequence[Job]) -> list[list[Job]]:
    """Group the jobs that would fit the same model to the same data."""
    examples = {job.estimator.key: job for job in jobs}
    fit_keys = {key: estimator_of(job).shared_fit_key or key for key, job in examples.items()}
    groups = defaultdict(list)
    for job in jobs:
        fit_key = fit_keys[job.estimator.key]
        groups[job.task.key, job.protocol, job.size, job.seed, job.permutations, fit_key].append(
            job
        )
    return list(groups.values())


def run_group(
    jobs: Sequence[Job], device: torch.device, progress: Progress = no_progress
) -> list[Outcome]:
    """Run one group from `share_trainings`. Each job's result is what it would be on its own."""
    try:
        task, estimators = checked_task(jobs[0].task), [estimator_of(job) for job in jobs]
        with using_device(str(device)):
            findings = PROTOCOLS[jobs[0].protocol](jobs[0], task, estimators, progress)
    except (Exception, SystemExit) as error:
        return fail_group(jobs, device, error)
    return outcomes(jobs, findings, device)


def fail_group(jobs: Sequence[Job], device: torch.device, error: BaseException) -> list[Outcome]:
    levels = [
        Level(level.truth, Estimate.from_error(error)) for level in task_of(jobs[0].task).levels
    ]
    return outcomes(jobs, [Finding(levels)] * len(jobs), device)


def outcomes(
    jobs: Sequence[Job], findings: Sequence[Finding], device: torch.device
) -> list[Outcome]:
    return [_outcome(*each, len(jobs), device) for each in zip(jobs, findings, strict=True)]


def _outcome(job: Job, finding: Finding, shared_by: int, device: torch.device) -> Outcome:
    estimator, trace = estimator_of(job), finding.trace_nats
    record = Record(
        job,
        tuple(finding.levels),
        estimator.quantity,
        estimator.lower_bound,
        shared_by,
        0 if trace is None else len(trace),
        torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        _versions(),
        interval_covers=estimator.interval_covers,
        processor=_processor(),
    )
    return Outcome(record, trace)


def task_of(component: Component) -> Task:
    return build(TASKS, component.name, component.settings)


def checked_task(component: Component) -> Task:
    """Another machine may hold other data under the same name."""
    task = task_of(component)
    if task.data_checksum() not in component.version:
        raise MibenchError(f"the data on {platform.node()} is not that which the sweep began with")
    return task


def estimator_of(job: Job) -> Estimator:
    return build(ESTIMATORS, job.estimator.name, job.estimator.settings)


@functools.cache
def _processor() -> str:
    """Such as `x86_64 znver3`."""
    from llvmlite.binding import get_host_cpu_name

    return f"{platform.machine()} {get_host_cpu_name()}"


@functools.cache
def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("mibench", "numpy", "scipy", "torch")}
    return {"python": platform.python_version(), **packages}
