"""A sweep: run the work that a store lacks, and store each piece as it ends."""

import contextlib
import importlib.util
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mibench.core.errors import MibenchError, unknown
from mibench.evaluations.execution.engines import Engine
from mibench.evaluations.execution.engines.local import InProcess, Workers, worker_devices
from mibench.evaluations.execution.runner import task_of
from mibench.evaluations.execution.scheduling import carry_out
from mibench.evaluations.execution.stacks import stack_up, usual_size
from mibench.evaluations.execution.work import FindFloors, Work, runs_for
from mibench.evaluations.planning.shards import in_shard
from mibench.evaluations.planning.study import Study
from mibench.evaluations.storage.jobs import Job, Outcome, Record
from mibench.evaluations.storage.store import Store

logger = logging.getLogger(__name__)

EngineMaker = Callable[[int], Engine]
"""Starts an engine for that many pieces of work."""


class Plan(NamedTuple):
    """The jobs of a shard, the records that some already have, and the work that is left."""

    jobs: list[Job]
    records: dict[str, Record]
    works: list[Work[Any]]

    def __str__(self) -> str:
        jobs, stored = len(self.jobs), len(self.records)
        floors = sum(isinstance(work, FindFloors) for work in self.works)
        text = f"{jobs} jobs: {stored} stored, {jobs - stored} to do in "
        text += f"{len(self.works) - floors} runs"
        return f"{text}, and {floors} floors" if floors else text


def plan_sweep(study: Study, store: Store | None, shard: tuple[int, int] = (0, 1)) -> Plan:
    jobs, floors = study.jobs, [FindFloors(task) for task in study.floored]
    if shard != (0, 1):  # Of the whole study, so that shards agree whatever each has stored.
        jobs = [job for run in in_shard(runs_for(jobs), shard) for job in run.jobs]
        floors = in_shard(floors, shard)
    records = {}
    if store:
        keys = {job.key for job in jobs}
        records = {r.job.key: r for r in store.records() if r.job.key in keys and not r.error}
        floors = [each for each in floors if each.missing_from(store)]
    return Plan(jobs, records, [*runs_for([j for j in jobs if j.key not in records]), *floors])


def choose_engine(
    name: str, device: str, workers: int | None, timeout: float | None = None
) -> EngineMaker:
    """Check the choice now. The engine starts only if there turns out to be work.

    One worker without any timeout is the calling process itself.
    """
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise MibenchError(f"timeout is a positive number of seconds, not {timeout!r}")
    seconds = timeout or math.inf
    if name == "local":
        devices = worker_devices(device, workers)
        if workers == 1 and timeout is None:
            return lambda pieces: InProcess(devices[0])
        return lambda pieces: Workers(devices[:pieces], seconds)
    if name != "ray":
        raise unknown("engine", name, ["local", "ray"])
    if importlib.util.find_spec("ray") is None:
        raise MibenchError("the ray engine needs Ray: pip install ray")
    from mibench.evaluations.execution.engines.cluster import Cluster

    return lambda pieces: Cluster(device, workers, seconds)


def run_sweep(
    study: Study,
    store: Store,
    make_engine: EngineMaker,
    shard: tuple[int, int] = (0, 1),
    stack: int | None = None,
    cuda_graphs: bool = False,
) -> list[Record]:
    """The record of each job, in order, whether it is new or was stored before."""
    plan = plan_sweep(study, store, shard)
    _write_previews(study.jobs, store)
    for plot in study.plots:
        store.write_plot(plot)
    store.write_naming(study.naming)
    records = dict(plan.records)
    if plan.works:
        with contextlib.closing(make_engine(len(plan.works))) as engine:
            if cuda_graphs and not engine.gpu_workers:
                raise MibenchError(f"CUDA graphs need a GPU, and this sweep is on {engine.place}")
            logger.info("%s, on %s", plan, engine.place)
            most = stack or usual_size(len(plan.works), engine.gpu_workers)
            works = stack_up(plan.works, most, cuda_graphs)
            for product in carry_out(works, store, engine):
                if isinstance(product, Outcome):
                    records[product.record.job.key] = product.record
    else:
        logger.info("%s", plan)
    found = (records.get(job.key) or store.finished(job.key) for job in plan.jobs)
    return [record for record in found if record]


def _write_previews(jobs: Sequence[Job], store: Store) -> None:
    """Keep a few pairs of each task's last level, so that a report needs no data set."""
    with contextlib.suppress(OSError):  # By this folder a merge knows a shard without any records.
        (store.folder / "previews").mkdir(parents=True, exist_ok=True)
    for key, task in {job.task.key: job.task for job in jobs}.items():
        if store.may_preview(task) and store.preview(key) is None:
            store.write_preview(key, *task_of(task).levels[-1].preview())
