"""The Ray engine. It joins the cluster that `RAY_ADDRESS` names, or else starts one here."""

import logging
import math
import os
from typing import Any

import ray
import torch

from mibench.core.devices import resolve_device
from mibench.core.errors import MibenchError, one_line
from mibench.core.types import no_progress
from mibench.evaluations.execution.engines import (
    POLL_SECONDS,
    Engine,
    WorkProgress,
    check_workers,
    plugin_transfer,
)
from mibench.evaluations.execution.work import Work

RETRIES = 2
"""How often work starts again after its worker or its node died."""

FORWARDED = ("MIBENCH_DATA", "MIBENCH_CACHE")
"""A node that does not set these itself gets the driver's."""


class Cluster(Engine):
    """Each piece of work takes a core, and a GPU if the cluster has any and `device` allows."""

    def __init__(self, device: str, workers: int | None) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise MibenchError(f"Ray assigns the GPUs: use device auto, cpu or cuda, not {device}")
        check_workers(workers)
        self._is_ours, self._workers = not ray.is_initialized(), workers
        self._running: dict[Any, Work[Any]] = {}
        if self._is_ours:
            try:
                ray.init(include_dashboard=False, logging_level=logging.WARNING)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise MibenchError(f"cannot join the Ray cluster: {one_line(error)}") from error
        gpus = 0 if device == "cpu" else ray.cluster_resources().get("GPU", 0)
        if device == "cuda" and not gpus:
            self.close()
            raise MibenchError("the Ray cluster has no GPU; use --device auto")
        self.gpu_workers = int(workers or gpus) if gpus else 0
        self._resource, self._device = ("GPU", device) if gpus else ("CPU", "cpu")
        # Rounded down to Ray's precision, so that the shares of one GPU fit on it.
        share = math.floor(1e4 / math.ceil((workers or gpus) / gpus)) / 1e4 if gpus else 0
        self._remote = ray.remote(num_cpus=1, num_gpus=share, max_retries=RETRIES)(_work)
        environment = {key: os.environ[key] for key in FORWARDED if key in os.environ}
        plugins = ray.cloudpickle.dumps(plugin_transfer.registered())
        self._payload = ray.put((environment, plugin_transfer.own_sources(), plugins))
        self.place = f"Ray, with {self._available():g} {self._resource}s"

    @property
    def slots(self) -> int:
        """More than the cluster can run, so that it never idles and can see a need to grow."""
        return self._workers or 2 * int(self._available()) + 1

    def start(self, work: Work[Any]) -> None:
        self._running[self._remote.remote(work, self._device, self._payload)] = work

    def collect(self, progress: WorkProgress) -> list[tuple[Work[Any], list[Any]]]:
        ended = []
        for reference in ray.wait(list(self._running), timeout=POLL_SECONDS)[0]:
            work = self._running.pop(reference)
            try:
                ended.append((work, ray.get(reference)))
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", error)
                ended.append((work, work.failure(torch.device("cpu"), cause)))
        return ended

    def close(self) -> None:
        for reference in self._running:
            ray.cancel(reference, force=True)
        if self._is_ours:
            ray.shutdown()

    def _available(self) -> float:
        return float(ray.cluster_resources().get(self._resource, 0))


def _work(
    work: Work[Any], device: str, payload: tuple[dict[str, str], plugin_transfer.Sources, bytes]
) -> list[Any]:
    environment, sources, plugins = payload
    os.environ.update({**environment, **os.environ})
    plugin_transfer.install(sources)  # First, since pickled plug-ins refer to their modules.
    plugin_transfer.adopt(ray.cloudpickle.loads(plugins))
    return work.run(resolve_device(device), no_progress)
