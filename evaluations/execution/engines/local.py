"""The local engines: work on this machine's cores or GPUs."""

import functools
import os
import signal
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import loky
import torch

from mibench.core.devices import resolve_device
from mibench.evaluations.execution.engines import POLL_SECONDS, Engine, WorkProgress, check_workers
from mibench.evaluations.execution.engines.plugin_transfer import Registered, adopt, registered
from mibench.evaluations.execution.work import Work

_progress_queue: Any = None


def worker_devices(device: str, workers: int | None) -> list[torch.device]:
    """A device for each worker. Small networks run best with a core each, or with a GPU each."""
    first = resolve_device(device)
    check_workers(workers)
    if first.type == "cpu":
        return [first] * (workers or _cores())
    gpus = range(torch.cuda.device_count()) if first.index is None else [first.index]
    return [torch.device("cuda", gpus[i % len(gpus)]) for i in range(workers or len(gpus))]


def local_engine(devices: list[torch.device]) -> Engine:
    return InProcess(devices[0]) if len(devices) == 1 else Workers(devices)


class InProcess(Engine):
    slots = 1

    def __init__(self, device: torch.device) -> None:
        self.place, self._device = str(device), device
        self.gpu_workers = int(device.type == "cuda")

    def start(self, work: Work[Any]) -> None:
        self._work = work

    def collect(self, progress: WorkProgress) -> list[tuple[Work[Any], list[Any]]]:
        work = self._work
        return [(work, work.run(self._device, functools.partial(progress, work.key)))]

    def close(self) -> None:
        """Nothing runs between calls."""


class Workers(Engine):
    """Each worker is a pool of its own, so that one that dies takes no other job with it."""

    def __init__(self, devices: list[torch.device]) -> None:
        self.place = ", ".join(dict.fromkeys(map(str, devices)))
        self.gpu_workers = sum(device.type == "cuda" for device in devices)
        self._queue = loky.backend.get_context().SimpleQueue()
        self._threads = max(1, _cores() // len(devices))
        self._idle = [(self._new_pool(), device) for device in reversed(devices)]
        self._running: dict[Future[list[Any]], tuple[Work[Any], Any, torch.device]] = {}

    @property
    def slots(self) -> int:
        return len(self._idle) + len(self._running)

    def start(self, work: Work[Any]) -> None:
        pool, device = self._idle.pop()
        self._running[pool.submit(_work, work, device, registered())] = work, pool, device

    def collect(self, progress: WorkProgress) -> list[tuple[Work[Any], list[Any]]]:
        done, _ = wait(self._running, timeout=POLL_SECONDS, return_when=FIRST_COMPLETED)
        while not self._queue.empty():
            progress(*self._queue.get())
        ended = []
        for future in done:
            work, pool, device = self._running.pop(future)
            error = future.exception()
            is_dead = isinstance(error, loky.BrokenProcessPool)
            self._idle.append((self._new_pool() if is_dead else pool, device))
            ended.append((work, work.failure(device, error) if error else future.result()))
        return ended

    def close(self) -> None:
        for _, pool, _ in self._running.values():
            pool.shutdown(kill_workers=True)
        for pool, _ in self._idle:
            pool.shutdown()

    def _new_pool(self) -> Any:
        libraries = ("OMP", "MKL", "OPENBLAS")
        return loky.ProcessPoolExecutor(
            max_workers=1,
            initializer=start_worker,
            initargs=(self._queue, os.getpid()),
            env={f"{library}_NUM_THREADS": str(self._threads) for library in libraries},
        )


def _cores() -> int:
    return int(loky.cpu_count(only_physical_cores=True))


def start_worker(queue: Any, parent: int) -> None:
    global _progress_queue
    _progress_queue = queue
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """Only the parent stores results, so a worker has no use once that is killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _work(work: Work[Any], device: torch.device, plugins: Registered) -> list[Any]:
    adopt(plugins)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return work.run(device, lambda fraction: _progress_queue.put((work.key, fraction)))
