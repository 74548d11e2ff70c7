"""How long a sweep's runs will take, from short trials of them on this machine."""

import _thread
import contextlib
import itertools
import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from types import FrameType
from typing import NamedTuple

import numpy as np
import threadpoolctl
import torch

from mibench.core.seeds import derive_rng
from mibench.evaluations.execution.runner import run_group
from mibench.evaluations.execution.work import Run
from mibench.evaluations.storage.jobs import Job

TRIAL_SECONDS = 30.0
"""All trials together end after this long."""

LEAST_SHARE_SECONDS = 1.5

LONG_ENOUGH_SECONDS = 0.3
GROWTH = 4
FIRST_SIZE = {"stream": 5, "sample": 250}


class Forecast(NamedTuple):
    """Runs are of one kind if they differ only by their seed.

    Attributes:
        seconds: None if no trial got as far as a measurement.
        kinds, estimators: How many had a trial, and how many there are.
        cut_short: The kinds whose smallest trial was stopped, so that its time is a guess.
    """

    seconds: float | None
    kinds: tuple[int, int]
    estimators: tuple[int, int]
    cut_short: int


class _Timing(NamedTuple):
    seconds: float
    is_cut_short: bool = False


def forecast(runs: Sequence[Run], devices: Sequence[torch.device]) -> Forecast:
    """The estimators take turns at trials of their kinds, which come in random order.

    A kind without a trial counts as its estimator's other kinds, or else as all that had one.
    """
    end, workers = time.perf_counter() + TRIAL_SECONDS, min(len(devices), len(runs))
    by_estimator: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in (runs[index] for index in derive_rng("forecast").permutation(len(runs))):
        by_estimator[run.jobs[0].estimator.key][replace(run.jobs[0], seed=0).key].append(run)
    turns = itertools.zip_longest(*(kinds.values() for kinds in by_estimator.values()))
    kinds, timings = [kind for turn in turns for kind in turn if kind], list[_Timing]()
    threads = max(1, torch.get_num_threads() // workers)
    with threadpoolctl.threadpool_limits(threads), _stopped_at(end):
        for kind in kinds:
            # A share ends well before `end`, so that the two interrupts never come as one.
            if (left := end - time.perf_counter() - TRIAL_SECONDS / 20) <= 0:
                break
            share = max(left / max(1, len(by_estimator) - len(timings)), LEAST_SHARE_SECONDS)
            timings.append(_timing(kind[0].jobs, devices[0], share, time.perf_counter() + left))
    rates, seconds = defaultdict(list), None
    for kind, timing in zip(kinds, timings, strict=False):
        rates[kind[0].jobs[0].estimator.key].append(timing.seconds / _work(kind[0]))
    if timings:
        usual = fmean(map(fmean, rates.values()))
        each = [timing.seconds for timing in timings] + [
            fmean(rates.get(kind[0].jobs[0].estimator.key, [usual])) * _work(kind[0])
            for kind in kinds[len(timings) :]
        ]
        seconds = max(float(np.dot(each, [len(kind) for kind in kinds])) / workers, *each)
    cut_short = sum(timing.is_cut_short for timing in timings)
    return Forecast(seconds, (len(timings), len(kinds)), (len(rates), len(by_estimator)), cut_short)


def _work(run: Run) -> float:
    """What an estimator's time is roughly proportional to. Training on a sample stops early."""
    job = run.jobs[0]
    return job.size if job.protocol == "stream" else math.sqrt(job.size)


@contextlib.contextmanager
def _stopped_at(end: float) -> Iterator[None]:
    """Leave the block at that time, as on Ctrl-C. Only the main thread can be stopped so."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    is_late, usual = threading.Event(), signal.getsignal(signal.SIGINT)

    def stop() -> None:
        is_late.set()
        _thread.interrupt_main()

    def interrupt(number: int, frame: FrameType | None) -> None:
        """A job in the background ignores Ctrl-C, and must stop on time all the same."""
        if is_late.is_set():
            raise KeyboardInterrupt
        if callable(usual):
            usual(number, frame)

    timer = threading.Timer(end - time.perf_counter(), stop)
    signal.signal(signal.SIGINT, interrupt)
    try:
        try:
            timer.start()
            yield
        finally:
            timer.cancel()
            timer.join()
    except KeyboardInterrupt:
        if not is_late.is_set():
            raise
    finally:
        signal.signal(signal.SIGINT, usual)


def _timing(jobs: Sequence[Job], device: torch.device, seconds: float, end: float) -> _Timing:
    """Ever larger trials, until one is long enough to show how the time grows."""
    full, protocol = jobs[0].size, jobs[0].protocol
    levels = len(jobs[0].task.settings.get("bits", ())) or 1
    size = min(full, max(FIRST_SIZE[protocol], levels))
    _trial(jobs, min(size, max(levels, 5)), device)  # Loads the data, and imports what it needs.
    times, sizes = list[float](), list[int]()
    seconds = max(0.0, min(seconds, end - time.perf_counter()))
    with _stopped_at(time.perf_counter() + seconds):
        while not times or sizes[-1] < full:
            times, sizes = [*times, _trial(jobs, size, device)], [*sizes, size]
            if len(times) > 1 and times[-1] - times[0] > LONG_ENOUGH_SECONDS:
                break
            size = min(full, size * GROWTH)
    if len(times) < 2:
        spent, growth = (times[0], full / sizes[0]) if times else (seconds, full / size)
        return _Timing(spent * (growth if protocol == "stream" else math.sqrt(growth)), not times)
    if protocol == "stream":
        rate = (times[-1] - times[-2]) / (sizes[-1] - sizes[-2])
        return _Timing(times[-1] + max(0.0, rate) * (full - sizes[-1]))
    power = np.clip(math.log(times[-1] / times[-2]) / math.log(sizes[-1] / sizes[-2]), 0.5, 2)
    return _Timing(float(times[-1] * (full / sizes[-1]) ** power))


def _trial(jobs: Sequence[Job], size: int, device: torch.device) -> float:
    task = jobs[0].task
    if "encoder" in task.settings:  # Untrained, it takes as long to run.
        task = replace(task, settings={**task.settings, "encoder_steps": 0})
    began = time.perf_counter()
    run_group([replace(job, task=task, size=size) for job in jobs], device)
    return time.perf_counter() - began
