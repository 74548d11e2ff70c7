"""The upward bias of a maximum-likelihood estimate of MI."""

from collections.abc import Callable

import numpy as np

from mibench.core.types import Array
from mibench.core.units import to_bits

SHIFTS = (0.23, 0.37, 0.5, 0.61, 0.79)
"""As shares of the rows."""


def chance_warnings(
    nats: float, chance: float, n: int, groups: Array | None = None
) -> tuple[str, ...]:
    """`chance` is the estimate's mean, in nats, if there is no dependence."""
    if to_bits(chance) < 0.01 or chance < 0.1 * nats:
        return ()
    size = f"{n} rows" if groups is None else f"{len(np.unique(groups))} groups of rows"
    return (f"with only {size}, independent data would give about {to_bits(chance):.2f} bits",)


def chance_between_groups(estimate: Callable[[Array, Array], float], groups: Array) -> float:
    """The median of `estimate(x_rows, y_rows)` when x's groups are paired with other groups of y.

    Shifting the rows, unlike shuffling them, keeps the dependence within each variable's groups.
    """
    rows = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[rows])) + 1
    shifts = {starts[int(share * len(starts))] for share in SHIFTS} if len(starts) else set()
    values = [estimate(rows, np.roll(rows, -shift)) for shift in shifts]
    return float(np.median(values)) if values else 0.0
