"""Engines: where a sweep's work runs. Results always come back to the process that stores them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from mibench.core.errors import MibenchError
from mibench.core.limits import MOST_WORKERS, check_limit

if TYPE_CHECKING:
    from mibench.evaluations.execution.work import Work

WorkProgress: TypeAlias = Callable[[str, float], object]
"""Receives the key of some work, and the fraction of it that was done since the last call."""

POLL_SECONDS = 0.25


class Engine(ABC):
    place: str
    """Where the work runs, in words."""

    gpu_workers: int
    """How much work runs on GPUs at once."""

    @property
    @abstractmethod
    def slots(self) -> int:
        """How much work may be started and not yet collected."""

    @abstractmethod
    def start(self, work: Work[Any]) -> None:
        """Begin the work, or queue it."""

    @abstractmethod
    def collect(self, progress: WorkProgress) -> list[tuple[Work[Any], list[Any]]]:
        """The work that has ended, after a short wait for some. A crash is among the products."""

    @abstractmethod
    def close(self) -> None:
        """Stop whatever still runs."""


def check_workers(workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise MibenchError(f"jobs must be at least 1, not {workers}")
    check_limit("jobs", workers or 0, MOST_WORKERS)
