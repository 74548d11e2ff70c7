"""The local engines: work on this machine's cores or GPUs."""

import functools
import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any

import loky
import torch

from mibench.core.devices import resolve_device
from mibench.core.errors import MibenchError
from mibench.core.threads import thread_count
from mibench.evaluations.execution.engines import POLL_SECONDS, Engine, WorkProgress, check_workers
from mibench.evaluations.execution.engines.health import is_spoilt
from mibench.evaluations.execution.engines.plugin_transfer import Registered, adopt, registered
from mibench.evaluations.execution.engines.worker import (
    Worker,
    crash_error,
    exiting_after,
    tell_parent,
)
from mibench.evaluations.execution.work import Work


def worker_devices(device: str, workers: int | None) -> list[torch.device]:
    """A device for each worker. Small networks run best with a core each, or with a GPU each."""
    first = resolve_device(device)
    check_workers(workers)
    if first.type == "cpu":
        return [first] * (workers or _cores())
    gpus = range(torch.cuda.device_count()) if first.index is None else [first.index]
    return [torch.device("cuda", gpus[i % len(gpus)]) for i in range(workers or len(gpus))]


class InProcess(Engine):
    """Runs in the caller's own process, where a debugger can follow, and a crash ends all.

    If a CUDA error has spoilt that process, now or in an earlier call, a worker takes over.
    """

    slots = 1

    def __init__(self, device: torch.device) -> None:
        self.place, self._device = str(device), device
        self.gpu_workers = int(device.type == "cuda")
        self._last_products: list[Any] = []
        self._successor: Workers | None = None

    def start(self, work: Work[Any]) -> None:
        self._work = work
        if not self._successor and is_spoilt(self._device, self._last_products):
            self._successor = Workers([self._device], math.inf)
        if self._successor:
            self._successor.start(work)

    def collect(self, progress: WorkProgress) -> list[tuple[Work[Any], list[Any]]]:
        if self._successor:
            return self._successor.collect(progress)
        work = self._work
        self._last_products = work.run(self._device, functools.partial(progress, work.key))
        return [(work, self._last_products)]

    def close(self) -> None:
        if self._successor:
            self._successor.close()


@dataclass
class _Slot:
    """A worker on its device. `began` is when its work started, after the imports."""

    device: torch.device
    worker: Worker
    began: float = math.inf


class Workers(Engine):
    """Each worker is a process of its own, so that one that dies takes no other job with it."""

    def __init__(self, devices: list[torch.device], timeout: float) -> None:
        self.place = ", ".join(dict.fromkeys(map(str, devices)))
        self.gpu_workers = sum(device.type == "cuda" for device in devices)
        self._timeout = timeout
        threads = str(max(1, min(thread_count(), _cores() // len(devices))))
        self._environment = {f"{each}_NUM_THREADS": threads for each in ("OMP", "MKL", "OPENBLAS")}
        self._idle = [_Slot(device, Worker(self._environment)) for device in reversed(devices)]
        self._running: dict[Future[tuple[list[Any], bool]], tuple[Work[Any], _Slot]] = {}

    @property
    def slots(self) -> int:
        return len(self._idle) + len(self._running)

    def start(self, work: Work[Any]) -> None:
        slot, seconds = self._idle.pop(), self._timeout * work.run_count
        future = slot.worker.submit(_work, work, slot.device, registered(), seconds)
        self._running[future] = work, slot

    def collect(self, progress: WorkProgress) -> list[tuple[Work[Any], list[Any]]]:
        done, _ = wait(self._running, timeout=POLL_SECONDS, return_when=FIRST_COMPLETED)
        for work, slot in self._running.values():
            for fraction, sent in slot.worker.messages():
                slot.began = min(slot.began, sent)
                progress(work.key, fraction)
        ended = []
        for future in done:
            work, slot = self._running.pop(future)
            error, worker = future.exception(), slot.worker
            if isinstance(error, loky.BrokenProcessPool):
                is_late = time.time() - slot.began >= self._timeout * work.run_count
                late = MibenchError(f"it was stopped at the timeout of {self._timeout:g} s")
                error = late if is_late else crash_error(error)
            products, spoilt = (
                (work.failure(slot.device, error), True) if error else future.result()
            )
            if spoilt:
                worker.close()
                worker = Worker(self._environment)
            self._idle.append(_Slot(slot.device, worker))
            ended.append((work, products))
        return ended

    def close(self) -> None:
        for _, slot in self._running.values():
            slot.worker.close()
        for slot in self._idle:
            slot.worker.close(is_busy=False)


def _cores() -> int:
    return int(loky.cpu_count(only_physical_cores=True))


def _work(
    work: Work[Any], device: torch.device, plugins: Registered, seconds: float
) -> tuple[list[Any], bool]:
    """The products, and whether this worker must be replaced."""

    def progress(fraction: float) -> None:
        tell_parent((fraction, time.time()))

    adopt(plugins)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    progress(0)
    with exiting_after(seconds):
        products = work.run(device, progress)
        return products, is_spoilt(device, products)
