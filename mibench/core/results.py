"""What a task knows and what an estimator finds."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from numpy.typing import NDArray

from mibench.core.errors import DivergedError, UnsupportedError, one_line
from mibench.core.units import to_bits

Status = Literal["ok", "diverged", "skipped", "error"]
FAILED = ("diverged", "error")
Quantity = Literal["shannon_mi", "sliced_mi", "v_information"]
Covered = Literal["truth", "lower_bound", "own_mean"]
"""What an interval is meant to cover. A bound, or an estimator's own mean, may miss the truth."""

COVERED: dict[Covered, str] = {
    "truth": "for the true value, which lies higher if a dependence goes unseen",
    "lower_bound": "for the bound itself: the true value may lie far above",
    "own_mean": "for the estimator's own mean: scatter only, not bias",
}


@dataclass(frozen=True)
class Truth:
    """A task's MI. A `ceiling` is the true value only if X and Y both reveal their classes."""

    nats: float
    kind: Literal["exact", "ceiling"]

    @property
    def bits(self) -> float:
        return to_bits(self.nats)


@dataclass(frozen=True)
class Estimate:
    """An estimator's answer, or the reason why it has none.

    Attributes:
        nats: The value, or None unless the status is `ok`.
        interval_nats: A 95% interval for what `interval_covers` names.
        batch_sd_nats: In the stream protocol, the standard deviation of per-batch estimates.
        reason: Why the status is not `ok`.
        method: The method that answered, if the estimator chose among several or handed over.
        interval_covers: If None, the estimator's own `interval_covers` holds.
        p_value: That of a permutation test of independence, if one was asked for.
    """

    nats: float | None
    interval_nats: tuple[float, float] | None = None
    batch_sd_nats: float | None = None
    status: Status = "ok"
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    method: str | None = None
    interval_covers: Covered | None = None
    p_value: float | None = field(default=None, kw_only=True)

    @classmethod
    def failed(cls, status: Status, reason: str) -> "Estimate":
        return cls(None, status=status, reason=reason)

    @classmethod
    def from_error(cls, error: BaseException) -> "Estimate":
        """What a sweep records for an estimator that raised `error`."""
        if isinstance(error, UnsupportedError):
            return cls.failed("skipped", one_line(error))
        status: Status = "diverged" if isinstance(error, DivergedError) else "error"
        return cls.failed(status, one_line(error))

    def with_warnings(self, *warnings: str) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))

    @property
    def bits(self) -> float | None:
        return None if self.nats is None else to_bits(self.nats)

    @property
    def interval_bits(self) -> tuple[float, float] | None:
        if self.interval_nats is None:
            return None
        return to_bits(self.interval_nats[0]), to_bits(self.interval_nats[1])


@dataclass(frozen=True)
class WeighedEstimate(Estimate):
    """An estimate from two columns' ranks alone, with the log of a Bayes factor for dependence.

    Independent rows reach a factor of t with a probability of at most 1/t.
    """

    log_factor: float = field(kw_only=True)


@dataclass(frozen=True)
class HeldOutEstimate(Estimate):
    """An estimate whose held-out scores are also a test of independence.

    Attributes:
        chance: About the most probability with which independent rows would score as well.
    """

    chance: float = field(kw_only=True)


@dataclass(frozen=True)
class PointwiseEstimate(Estimate):
    """An estimate that is the mean of a value for each row."""

    pointwise_nats: NDArray[Any] = field(kw_only=True, compare=False, repr=False)
