"""The Ray engine. It joins the cluster that `RAY_ADDRESS` names, or else starts one here."""

import contextlib
import logging
import math
import os
import threading
from collections.abc import Iterator
from typing import Any
from unittest import mock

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
from mibench.evaluations.execution.engines.health import is_spoilt
from mibench.evaluations.execution.engines.worker import exiting_after
from mibench.evaluations.execution.work import Work

RETRIES = 2
"""How often work starts again after its worker or its node died."""

FORWARDED = ("MIBENCH_DATA", "MIBENCH_CACHE")
"""A node that does not set these itself gets the driver's."""


class Cluster(Engine):
    """Each piece of work takes a core, and a GPU if the cluster has any and `device` allows."""

    def __init__(self, device: str, workers: int | None, timeout: float) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise MibenchError(f"Ray assigns the GPUs: use device auto, cpu or cuda, not {device}")
        check_workers(workers)
        self._is_ours, self._workers = not ray.is_initialized(), workers
        self._running: dict[Any, Work[Any]] = {}
        if self._is_ours:
            try:
                with contextlib.nullcontext() if _has_cluster() else confined_to_this_machine():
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
        self._timeout = timeout
        self._remote = ray.remote(
            num_cpus=1,
            num_gpus=share,
            max_retries=RETRIES if math.isinf(timeout) else 0,  # A hang would only recur.
            max_calls=0,  # Or Ray would start a new worker for each run on a GPU.
        )(_work)
        environment = {key: os.environ[key] for key in FORWARDED if key in os.environ}
        plugins = ray.cloudpickle.dumps(plugin_transfer.registered())
        self._payload = ray.put((environment, plugin_transfer.own_sources(), plugins))
        self.place = f"Ray, with {self._available():g} {self._resource}s"

    @property
    def slots(self) -> int:
        """More than the cluster can run, so that it never idles and can see a need to grow."""
        return self._workers or 2 * int(self._available()) + 1

    def start(self, work: Work[Any]) -> None:
        seconds = self._timeout * work.run_count
        self._running[self._remote.remote(work, self._device, seconds, self._payload)] = work

    def collect(self, progress: WorkProgress) -> list[tuple[Work[Any], list[Any]]]:
        ended = []
        for reference in ray.wait(list(self._running), timeout=POLL_SECONDS)[0]:
            work = self._running.pop(reference)
            try:
                products, spoilt = ray.get(next(reference))
                if spoilt:
                    ray.cancel(reference, force=True)
                ended.append((work, products))
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", error)
                if isinstance(error, ray.exceptions.WorkerCrashedError):
                    late = f", or was stopped at the timeout of {self._timeout:g} s"
                    cause = MibenchError(f"its process crashed{late * (self._timeout < math.inf)}")
                ended.append((work, work.failure(torch.device("cpu"), cause)))
        return ended

    def close(self) -> None:
        for reference in self._running:
            ray.cancel(reference, force=True)
        if self._is_ours:
            ray.shutdown()

    def _available(self) -> float:
        return float(ray.cluster_resources().get(self._resource, 0))


@contextlib.contextmanager
def confined_to_this_machine() -> Iterator[None]:
    """A Ray that starts within this listens on loopback, and has no dashboard process.

    Ray has no public setting for either. Even with `include_dashboard=False` it starts that
    process, which asks cloud providers' metadata addresses where it runs.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        mock.patch.dict(os.environ, settings),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _has_cluster() -> bool:
    """Whether `ray.init` will join a cluster: that of `RAY_ADDRESS`, or one on this machine."""
    if address := os.environ.get("RAY_ADDRESS"):
        return address != "local"
    return bool(ray._private.services.find_bootstrap_address(None))


def _work(
    work: Work[Any],
    device: str,
    seconds: float,
    payload: tuple[dict[str, str], plugin_transfer.Sources, bytes],
) -> Iterator[tuple[list[Any], bool]]:
    """Yields the products, and whether this worker must be replaced.

    Ray can kill a worker only while it runs a task, so such a worker waits for the driver's cancel.
    """
    environment, sources, plugins = payload
    os.environ.update({**environment, **os.environ})
    plugin_transfer.install(sources)  # First, since pickled plug-ins refer to their modules.
    plugin_transfer.adopt(ray.cloudpickle.loads(plugins))
    with exiting_after(seconds):
        products = work.run(place := resolve_device(device), no_progress)
        spoilt = is_spoilt(place, products)
    yield products, spoilt
    if spoilt:
        threading.Event().wait()
