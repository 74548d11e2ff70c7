"""What an engine runs: a training that serves some jobs, or the search for a task's floors."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import torch

from mibench.core.errors import UnsupportedError, one_line
from mibench.core.types import Progress
from mibench.evaluations.execution.runner import (
    checked_task,
    fail_group,
    run_group,
    share_trainings,
)
from mibench.evaluations.storage.jobs import Component, Floors, Job, Outcome
from mibench.evaluations.storage.store import Store

logger = logging.getLogger(__name__)

P = TypeVar("P")


class Work(ABC, Generic[P]):
    """Its products are of type P."""

    @property
    @abstractmethod
    def key(self) -> str:
        """The same in every sweep that has this work to do."""

    @abstractmethod
    def run(self, device: torch.device, progress: Progress) -> list[P]:
        """It raises no error: that too is a product."""

    @abstractmethod
    def failure(self, device: torch.device, error: BaseException) -> list[P]:
        """The products of work that ended in `error`."""

    @abstractmethod
    def missing_from(self, store: Store) -> Self | None:
        """What is left to do."""

    @abstractmethod
    def keep(self, products: list[P], store: Store) -> None:
        """Write the products to the store."""

    def goes_on(self, products: list[P]) -> bool:
        """Whether these products are only a checkpoint."""
        return False

    @property
    def parts(self) -> Sequence["Work[P]"]:
        """The smaller pieces to run in its place, if it ends without products."""
        return ()

    @property
    def run_count(self) -> int:
        """How many trainings it holds. Each is allowed the whole timeout."""
        return 1

    @property
    def done_before(self) -> float:
        """The share of the work that its checkpoint holds."""
        return 0


@dataclass(frozen=True)
class Run(Work[Outcome]):
    jobs: tuple[Job, ...]

    @property
    def key(self) -> str:
        return min(job.key for job in self.jobs)

    def run(self, device: torch.device, progress: Progress) -> list[Outcome]:
        return [*run_group(self.jobs, device, progress)]

    def failure(self, device: torch.device, error: BaseException) -> list[Outcome]:
        return [*fail_group(self.jobs, device, error)]

    def missing_from(self, store: Store) -> Self | None:
        jobs = tuple(job for job in self.jobs if store.finished(job.key) is None)
        return type(self)(jobs) if jobs else None

    def keep(self, products: list[Outcome], store: Store) -> None:
        for outcome in products:
            store.write(*outcome)


@dataclass(frozen=True)
class FindFloors(Work[Floors]):
    """Finds the floors under a task whose truth is a ceiling."""

    task: Component

    @property
    def key(self) -> str:
        return self.task.key

    def run(self, device: torch.device, progress: Progress) -> list[Floors]:
        try:
            return [Floors(self.key, tuple(checked_task(self.task).floors_nats(device, progress)))]
        except Exception as error:
            return self.failure(device, error)

    def failure(self, device: torch.device, error: BaseException) -> list[Floors]:
        logger.warning("%s has no floor: %s", self.task.label, one_line(error))
        return [Floors(self.key, ())] if isinstance(error, UnsupportedError) else []

    def missing_from(self, store: Store) -> Self | None:
        return self if store.floors(self.key) is None else None

    def keep(self, products: list[Floors], store: Store) -> None:
        for floors in products:
            store.write_floors(floors)


def runs_for(jobs: Sequence[Job]) -> list[Run]:
    return [Run(tuple(group)) for group in share_trainings(jobs)]
