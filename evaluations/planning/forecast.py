"""How long a sweep's runs will take, from short trials of them on this machine."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
import threadpoolctl
import torch

from mibench.core.seeds import derive_rng
from mibench.evaluations.execution.runner import run_group
from mibench.evaluations.execution.work import Run
from mibench.evaluations.storage.jobs import Job

TRIAL_SECONDS = 30.0
"""No new trial starts after this long."""

LONG_ENOUGH_SECONDS = 0.3
GROWTH = 4
FIRST_SIZE = {"stream": 5, "sample": 250}


class Forecast(NamedTuple):
    """Of the `kinds` of run, which differ by more than their seed, `tried` had a trial."""

    seconds: float
    tried: int
    kinds: int


def forecast(runs: Sequence[Run], devices: Sequence[torch.device]) -> Forecast:
    """Kinds are tried in random order. Those that time leaves out count as the mean of the rest."""
    kinds = defaultdict(list)
    for run in runs:
        kinds[replace(run.jobs[0], seed=0).key].append(run)
    groups, workers = list(kinds.values()), min(len(devices), len(runs))
    seconds, counts, began = [], [], time.perf_counter()
    with threadpoolctl.threadpool_limits(max(1, torch.get_num_threads() // workers)):
        for index in derive_rng("forecast").permutation(len(groups)):
            seconds.append(_seconds(groups[index][0].jobs, devices[0]))
            counts.append(len(groups[index]))
            if time.perf_counter() - began > TRIAL_SECONDS:
                break
    shared_out = fmean(seconds, counts) * len(runs) / workers
    return Forecast(max(shared_out, *seconds), len(seconds), len(groups))


def _seconds(jobs: Sequence[Job], device: torch.device) -> float:
    """Ever larger trials, until one is long enough to show how the time grows."""
    full, protocol = jobs[0].size, jobs[0].protocol
    levels = len(jobs[0].task.settings.get("bits", ())) or 1
    size = min(full, max(FIRST_SIZE[protocol], levels))
    _trial(jobs, min(size, max(levels, 5)), device)  # Loads the data, and imports what it needs.
    times = [_trial(jobs, size, device)]
    while size < full and (len(times) < 2 or times[-1] - times[0] < LONG_ENOUGH_SECONDS):
        smaller, size = size, min(full, size * GROWTH)
        times.append(_trial(jobs, size, device))
    if size == full:
        return times[-1]
    if protocol == "stream":
        return times[-1] + (times[-1] - times[-2]) * (full - size) / (size - smaller)
    power = np.clip(math.log(times[-1] / times[-2]) / math.log(GROWTH), 0.5, 2)
    return float(times[-1] * (full / size) ** power)


def _trial(jobs: Sequence[Job], size: int, device: torch.device) -> float:
    task = jobs[0].task
    if "encoder" in task.settings:  # Untrained, it takes as long to run.
        task = replace(task, settings={**task.settings, "encoder_steps": 0})
    began = time.perf_counter()
    run_group([replace(job, task=task, size=size) for job in jobs], device)
    return time.perf_counter() - began
