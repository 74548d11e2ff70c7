"""The local engine: groups of jobs on this machine's cores or GPU."""

import functools
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import loky
import torch

from mibench.core.registry import Registry
from mibench.estimators import CRITICS, ESTIMATORS
from mibench.evaluations.jobs import Job
from mibench.evaluations.runner import Outcome, fail_group, run_group

GroupProgress = Callable[[int, float], object]
"""Receives a group's index, and the fraction of it that was done since the last call."""

_EXTENSIBLE: tuple[Registry[Any], ...] = (ESTIMATORS, CRITICS)
_progress_queue: Any = None


def default_workers(device: torch.device) -> int:
    """Small networks run best with a core each; on a GPU, one process is enough."""
    return int(loky.cpu_count(only_physical_cores=True)) if device.type == "cpu" else 1


def run_groups(
    groups: Sequence[Sequence[Job]], device: torch.device, workers: int, progress: GroupProgress
) -> Generator[tuple[int, list[Outcome]], None, None]:
    """Yield each group's index and outcomes as it ends."""
    workers = min(workers, len(groups))
    if workers > 1:
        yield from _run_in_workers(groups, device, workers, progress)
        return
    for index, group in enumerate(groups):
        yield index, run_group(group, device, functools.partial(progress, index))


def _run_in_workers(
    groups: Sequence[Sequence[Job]], device: torch.device, workers: int, progress: GroupProgress
) -> Iterator[tuple[int, list[Outcome]]]:
    """Each worker is a pool of its own, so that one that dies takes no other job with it."""
    queue = loky.backend.get_context().SimpleQueue()
    threads = str(max(1, loky.cpu_count(only_physical_cores=True) // workers))
    new_worker = functools.partial(
        loky.ProcessPoolExecutor,
        max_workers=1,
        initializer=_start_worker,
        initargs=(queue, os.getpid()),
        env={f"{library}_NUM_THREADS": threads for library in ("OMP", "MKL", "OPENBLAS")},
    )
    plugins = [registry.registered for registry in _EXTENSIBLE]
    waiting = deque(range(len(groups)))
    idle = [new_worker() for _ in range(workers)]
    running: dict[Future[list[Outcome]], tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                index, worker = waiting.popleft(), idle.pop()
                running[worker.submit(_work, index, groups[index], device, plugins)] = index, worker
            ended, _ = wait(running, timeout=0.25, return_when=FIRST_COMPLETED)
            while not queue.empty():
                progress(*queue.get())
            for future in ended:
                index, worker = running.pop(future)
                error = future.exception()
                if isinstance(error, loky.BrokenProcessPool):
                    worker = new_worker()
                idle.append(worker)
                yield index, fail_group(groups[index], device, error) if error else future.result()
    finally:
        for _, worker in running.values():
            worker.shutdown(kill_workers=True)
        for worker in idle:
            worker.shutdown()


def _start_worker(queue: Any, parent: int) -> None:
    global _progress_queue
    _progress_queue = queue
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """Only the parent stores results, so a worker has no use once that is killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _work(
    index: int, group: Sequence[Job], device: torch.device, plugins: list[dict[str, Any]]
) -> list[Outcome]:
    """Plug-ins travel with the work, since a worker cannot import one from a script or notebook."""
    for registry, entries in zip(_EXTENSIBLE, plugins, strict=True):
        registry.registered.update(entries)
    return run_group(group, device, lambda fraction: _progress_queue.put((index, fraction)))
