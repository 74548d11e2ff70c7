"""What a protocol returns."""

from collections.abc import Sequence
from typing import NamedTuple

from mibench.core.types import Array
from mibench.evaluations.storage.jobs import Level


class Finding(NamedTuple):
    """What one estimator found on each level, and its per-batch estimates if it made any."""

    levels: Sequence[Level]
    trace_nats: Array | None = None
