"""The contract of an estimator: all that sweeps and `mibench.estimate` know about one.

Every estimator works on a fixed sample. It declares anything else that it can do:

| Capability | Declared by | Carried out by |
|---|---|---|
| A fixed sample | (always) | `estimate` |
| A condition, as in I(X; Y given Z) | `takes_condition` | `estimate` |
| A permutation test | (always) | the estimators in `detectors` |
| One fit that serves several estimators | `shared_fit_key` | `estimate_shared` |
| A stream of fresh batches | `runs_on_streams` | `estimate_stream` |
| Many streams as one batched model | `stack_key` | `estimate_stack` |
| The true pointwise MI in place of a fit | `needs_oracle` | any of the above |

An estimator raises `UnsupportedError` for data that it does not apply to, and `DivergedError` if
its training breaks down. It draws only from the generator that it is given, leaves its inputs
untouched, and trains networks on `current_device()`.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import ClassVar, Self

import numpy as np

from mibench.core.results import Covered, Estimate, Quantity
from mibench.core.stream import Stream, StreamResult
from mibench.core.variables import PairedData


class Estimator(ABC):
    """A way to measure dependence from samples alone. Subclasses are frozen dataclasses."""

    quantity: ClassVar[Quantity] = "shannon_mi"
    lower_bound: ClassVar[bool] = False
    """Whether its mean is at most the quantity, on any data."""
    reads_labels: ClassVar[bool] = True
    """Whether a few distinct numbers from a user are better taken as labels."""
    is_symmetric: ClassVar[bool] = False
    """Whether swapping x and y, or reordering the rows, is no more than a change of seed."""
    runs_on_streams: ClassVar[bool] = False
    takes_condition: ClassVar[bool] = False
    runs_in_threads: ClassVar[bool] = False
    """Whether `estimate` may run in several threads at once, and gains from that."""
    version: ClassVar[int | str] = 1
    """Changed whenever the same settings, data and seed come to give another result."""
    stream_version: ClassVar[int | None] = None
    """An earlier version whose results on streams are still the same, so that those resume."""

    @abstractmethod
    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        """Estimate from a fixed sample.

        Args:
            interval: If false, skip work that only the interval needs. The value stays the same.
        """

    def expect_many_estimates(self) -> None:  # noqa: B027
        """Load any code that repays its loading time only over many estimates."""

    @property
    def outlier_sensitive(self) -> bool:
        """Whether a few extreme rows can hide a dependence from it."""
        return True

    def detectors(self, data: PairedData) -> tuple["Estimator", ...]:
        """The estimators whose values are the statistics of its permutation test on such data.

        The last one is the main statistic. An earlier one counts only where it stands out clearly.
        """
        return (self,)

    @property
    def shared_fit_key(self) -> Hashable | None:
        """Equal for estimators that would fit the same model to the same data."""
        return None

    def estimate_shared(
        self, group: Sequence[Self], data: PairedData, rng: np.random.Generator
    ) -> list[Estimate]:
        """What each of `group` would give alone. It holds this estimator, and any with its key."""
        return [self.estimate(data, rng)]

    def estimate_stream(self, group: Sequence[Self], stream: Stream) -> list[StreamResult]:
        """Learn from a stream, and give a result for each of `group`, as `estimate_shared` does."""
        raise NotImplementedError

    @property
    def stack_key(self) -> Hashable | None:
        """Equal for estimators whose models can train side by side as one batched model."""
        return None

    def estimate_stack(
        self, groups: Sequence[Sequence[Self]], streams: Sequence[Stream], cuda_graphs: bool
    ) -> list[list[StreamResult]]:
        """What `estimate_stream` would give for each group on the first stream, then the next."""
        raise NotImplementedError

    @property
    def needs_oracle(self) -> bool:
        return False

    @property
    def interval_covers(self) -> Covered:
        """What its intervals cover, unless an estimate says otherwise."""
        return "lower_bound" if self.lower_bound else "own_mean"

    def parts_checksum(self) -> str:
        """Identify the code of any part that a user supplied, such as a critic."""
        return ""
