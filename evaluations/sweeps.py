"""A sweep: run the jobs that a store lacks, and store each as it ends."""

import contextlib
import logging
import sys
from collections.abc import Sequence
from typing import Never

import torch
from tqdm import tqdm

from mibench.core.errors import MibenchError
from mibench.core.registry import build
from mibench.datasets_gen import TASKS
from mibench.evaluations.engine import default_workers, run_groups
from mibench.evaluations.jobs import Job, Record
from mibench.evaluations.runner import share_trainings
from mibench.evaluations.store import Store

logger = logging.getLogger(__name__)


def run_sweep(
    jobs: Sequence[Job], store: Store, device: torch.device, workers: int | None = None
) -> list[Record]:
    """The record of each job, in order, whether it is new or was stored before."""
    if workers is not None and workers < 1:
        raise MibenchError(f"jobs must be at least 1, not {workers}")
    records = {record.job.key: record for record in store.records() if not record.error}
    missing = [job for job in jobs if job.key not in records]
    groups = share_trainings(missing)
    _write_previews(jobs, store)
    logger.info(
        "%d jobs: %d stored, %d to do in %d runs on %s",
        *(len(jobs), len(jobs) - len(missing), len(missing), len(groups), device),
    )
    unreported = [1.0] * len(groups)
    with progress_bar(len(groups)) as bar:

        def advance(index: int, fraction: float) -> None:
            fraction = min(fraction, unreported[index])
            unreported[index] -= fraction
            bar.update(min(fraction, len(groups) - bar.n))

        ended = run_groups(groups, device, workers or default_workers(device), advance)
        with contextlib.closing(ended):
            for index, outcomes in ended:
                for record, trace in outcomes:
                    store.write(record, trace)
                    records[record.job.key] = record
                advance(index, 1)
    return [records[job.key] for job in jobs]


def progress_bar(runs: int) -> "tqdm[Never]":
    """A bar on standard error that moves within a run, and writes seldom to a log file."""
    layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} runs [{elapsed}<{remaining}]"
    seconds = 0.1 if sys.stderr.isatty() else 30
    return tqdm(
        total=runs,
        bar_format=layout,
        disable=not runs,
        smoothing=0,
        mininterval=seconds,
        miniters=0,
    )


def _write_previews(jobs: Sequence[Job], store: Store) -> None:
    """Keep a few pairs of each task's last level, so that a report needs no data set."""
    for key, task in {job.task.key: job.task for job in jobs}.items():
        if store.preview(key) is None:
            store.write_preview(key, *build(TASKS, task.name, task.settings).levels[-1].preview())
