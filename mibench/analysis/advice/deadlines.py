"""Running an estimator in a process that can be stopped when its time is up."""

import contextlib
import sys
import time

import loky

from mibench.core.devices import using_device
from mibench.core.registry import build
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.specs import parse_spec
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import ESTIMATORS
from mibench.evaluations.execution.engines.plugin_transfer import Registered, adopt, registered
from mibench.evaluations.execution.engines.worker import Worker, crash_error

Rows = tuple[Array, Array]
_rows: Rows


class TimedWorker:
    """It holds the rows of x and of y, and is told which of them to pair."""

    def __init__(self, rows: Rows, device: str) -> None:
        self._rows, self._device = rows, device
        self._worker: Worker | None = None

    def start(self) -> Worker:
        """So that starting is no estimator's cost. It does nothing if the worker runs."""
        if self._worker is None:
            self._worker = Worker()
            self._worker.submit(_prepare, self._rows, registered()).result()
        return self._worker

    def estimate(
        self, spec: str, partners: Rows, seed: int, seconds: float
    ) -> tuple[Estimate, float] | None:
        """With the time that it took; or None if that is too long."""
        worker = self.start()
        began = time.perf_counter()
        try:
            future = worker.submit(_estimate, spec, partners, seed, self._device)
            estimate: Estimate = future.result(max(0, seconds))
        except TimeoutError:
            self.close()
            return None
        except loky.BrokenProcessPool as error:
            self.close()
            estimate = Estimate.from_error(crash_error(error))
        return estimate, time.perf_counter() - began

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None


def _prepare(rows: Rows, plugins: Registered) -> None:
    global _rows
    _rows = rows
    adopt(plugins)


def _estimate(spec: str, partners: Rows, seed: int, device: str) -> Estimate:
    try:
        with using_device(device), contextlib.redirect_stdout(sys.stderr):
            estimator = build(ESTIMATORS, *parse_spec(spec))
            data = PairedData.of(_rows[0][partners[0]], _rows[1][partners[1]])
            return estimator.estimate(data, derive_rng("advice", seed))
    except (Exception, SystemExit) as error:
        return Estimate.from_error(error)
