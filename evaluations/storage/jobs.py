"""Jobs and their records: plain data that can be hashed, stored and sent to a worker."""

import functools
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from mibench.core.estimator import Estimator
from mibench.core.results import Covered, Estimate, Quantity, Truth
from mibench.core.seeds import digest
from mibench.core.settings import resolved_settings, shown_settings
from mibench.core.specs import format_spec
from mibench.core.task import Task
from mibench.core.types import Array
from mibench.evaluations.storage.formats import FORMAT_VERSION

Protocol = Literal["stream", "sample"]

_KEYS: dict[str, str] = {}
"""Thousands of records repeat a few components, which are hashed once."""


@dataclass(frozen=True)
class Component:
    """A task or an estimator.

    Attributes:
        label: The shortest spec that builds it.
        settings: All of them, defaults included.
        version: That of its code, with checksums of a task's data and of any part from a user.
    """

    name: str
    label: str
    settings: dict[str, Any]
    version: str

    @classmethod
    def describe(cls, name: str, built: Task | Estimator, on_stream: bool = False) -> Self:
        data = built.data_checksum() if isinstance(built, Task) else ""
        earlier = built.stream_version if on_stream and isinstance(built, Estimator) else None
        version = f"{earlier or built.version}+{data}{built.parts_checksum()}".rstrip("+")
        label = format_spec(name, shown_settings(built))
        return cls(name, label, resolved_settings(built), version)

    @functools.cached_property
    def key(self) -> str:
        text = repr((self.name, self.settings, self.version))
        if text not in _KEYS:
            _KEYS[text] = digest(self.name, self.settings, self.version)
        return _KEYS[text]

    @functools.cached_property
    def design_key(self) -> str:
        """A key without the checksums, which is the same for every copy of a data set."""
        return digest(self.name, self.settings, re.sub(r"[0-9a-f]{16}", "", self.version))


@dataclass(frozen=True)
class Job:
    """One estimator on all levels of one task.

    Attributes:
        size: The steps of a stream, over all levels, or the pairs in each level's sample.
        permutations: If above 0, each sample is also tested for independence, with this many.
    """

    task: Component
    estimator: Component
    protocol: Protocol
    size: int
    seed: int
    permutations: int = 0

    @functools.cached_property
    def key(self) -> str:
        tests = [self.permutations] if self.permutations else []
        return digest(
            self.task.key, self.estimator.key, self.protocol, self.size, self.seed, *tests
        )

    def __str__(self) -> str:
        return f"{self.estimator.label} on {self.task.label}, seed {self.seed}"


@dataclass(frozen=True)
class PairErrors:
    """Values for each pair against the true ones. A constant side has no rank correlation."""

    rmse_nats: float
    rank_correlation: float | None


@dataclass(frozen=True)
class Level:
    """One level of a job.

    Attributes:
        seconds: None for an imported estimate that came without its time.
        evaluation_pairs: Those that a stream gave beyond the training pairs.
        processor_seconds: Of all threads together, for a fixed sample on a CPU.
    """

    truth: Truth
    estimate: Estimate
    seconds: float | None = 0.0
    steps: int | None = None
    pairs: PairErrors | None = None
    evaluation_pairs: int = 0
    processor_seconds: float | None = None


@dataclass(frozen=True)
class Record:
    """What became of a job.

    Attributes:
        shared_by: The number of jobs that the training served. Each states its whole time.
        trace_steps: The length of the job's trace of per-batch values, or 0 if it has none.
    """

    job: Job
    levels: tuple[Level, ...]
    quantity: Quantity
    lower_bound: bool
    shared_by: int
    trace_steps: int
    device: str
    versions: dict[str, str]
    format_version: int = FORMAT_VERSION
    interval_covers: Covered | None = None
    processor: str = ""

    def covered_by(self, estimate: Estimate) -> Covered:
        """What the interval of one of its estimates covers. Earlier records say less about that."""
        default: Covered = "lower_bound" if self.lower_bound else "own_mean"
        return estimate.interval_covers or self.interval_covers or default

    def is_lower_bound(self, estimate: Estimate) -> bool:
        return self.lower_bound or self.covered_by(estimate) == "lower_bound"

    def method_of(self, estimate: Estimate) -> str:
        return estimate.method or self.job.estimator.name

    @property
    def error(self) -> str | None:
        """The reason, if the job met an error. Such a job runs again when its sweep resumes."""
        reasons = (each.estimate.reason for each in self.levels if each.estimate.status == "error")
        return next(reasons, None)


class Outcome(NamedTuple):
    record: Record
    trace_nats: Array | None


@dataclass(frozen=True)
class Floors:
    """A lower bound on the MI of each level of a task, or none if it has too few examples."""

    task_key: str
    nats: tuple[float, ...]
    format_version: int = FORMAT_VERSION
