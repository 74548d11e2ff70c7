"""What a protocol returns, and what it makes of an error."""

from collections.abc import Sequence
from typing import NamedTuple

from mibench.core.errors import DivergedError, UnsupportedError, one_line
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.evaluations.storage.jobs import Level


class Finding(NamedTuple):
    """What one estimator found."""

    levels: Sequence[Level]
    trace_nats: Array | None = None


def as_failure(error: BaseException) -> Estimate:
    if isinstance(error, UnsupportedError):
        return Estimate.failed("skipped", one_line(error))
    return Estimate.failed(
        "diverged" if isinstance(error, DivergedError) else "error", one_line(error)
    )
