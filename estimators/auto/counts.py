"""`auto` on two sets of labels."""

import math

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.classical.discrete import Discrete, plug_in

ROWS_A_CELL = 10
SHUFFLES = 119
MOST_AS_HIGH = 2
"""Of the shuffles, for a test at 2.5%."""


def from_counts(
    x: Array, y: Array, rng: np.random.Generator, groups: Array | None
) -> Estimate | None:
    """The plug-in value less its bias (Miller, 1955), if the table is full enough for that."""
    a, b = class_codes(x), class_codes(y)
    cells = class_codes(np.column_stack([a, b])).max() + 1
    if cells > max(4, len(a) / ROWS_A_CELL):
        return None
    found = Discrete().estimate(PairedData.of(a, b, groups), rng)
    assert found.nats is not None
    bias = max(0, float(cells - a.max() - b.max() - 1)) / (2 * len(a))
    if found.interval_nats is None:
        return Estimate(found.nats - bias)
    low, high = (end - bias for end in found.interval_nats)
    # Rare classes leave cells empty, and hide both the bias and the scatter.
    is_shown = low <= 0 or _beats_shuffles(a, b, found.nats, rng)
    return Estimate(found.nats - bias, (low if is_shown else 0.0, high))


def _beats_shuffles(a: Array, b: Array, nats: float, rng: np.random.Generator) -> bool:
    # Chance gives a table with probability at most e^(−N·nats), and there are (N + 1)^cells.
    if len(a) * nats > (a.max() + 1) * (b.max() + 1) * math.log(len(a) + 1) + 4:
        return True
    as_high = 0
    for _ in range(SHUFFLES):
        as_high += plug_in(a, rng.permutation(b)) >= nats - 1e-12
        if as_high > MOST_AS_HIGH:
            return False
    return True
