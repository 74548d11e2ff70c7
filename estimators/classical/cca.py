"""The MI of the Gaussian with the data's covariance."""

from dataclasses import dataclass

import numpy as np

from mibench.core.columns import columns
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.canonical import partial_correlations
from mibench.estimators.classical.chance import chance_between_groups, chance_warnings
from mibench.estimators.conditioning import over_classes
from mibench.estimators.splits import take

MOST_COLUMNS = 5000
LEAST_UNEXPLAINED = 1e-12
ROWS_PER_COLUMN = 15


@dataclass(frozen=True)
class Cca(Estimator):
    """−½ Σ log(1 − ρ²) over the canonical correlations ρ. It sees linear dependence alone.

    With a condition they are partial correlations, so that only its linear effect is removed.
    """

    reads_labels = False
    takes_condition = True

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if data.x.is_labels or data.y.is_labels:
            raise UnsupportedError("cca models Gaussian measurements, not labels; try ksg")
        if (width := max(data.x.width, data.y.width)) > MOST_COLUMNS:
            raise UnsupportedError(
                f"cca takes up to {MOST_COLUMNS} columns a side, not {width}; try infonce"
            )
        return over_classes(
            lambda part: _estimate(part, rng, interval), data, fewest_rows_per_class(data)
        )


def fewest_rows_per_class(data: PairedData) -> int:
    """What a class of the condition needs for a covariance matrix of its own."""
    return ROWS_PER_COLUMN * (data.x.width + data.y.width + (data.given.width if data.given else 0))


def _estimate(data: PairedData, rng: np.random.Generator, interval: bool) -> Estimate:
    x, y, given = data.x.values, data.y.values, data.given.measurements if data.given else None
    unexplained, chance = _unexplained(x, y, given)
    nats = _nats(unexplained)

    def on_part(rows: Array) -> float:
        return _nats(_unexplained(x[rows], y[rows], take(given, rows))[0])

    ends = intervals.from_parts(nats, on_part, len(x), rng, data.groups) if interval else None
    if data.groups is not None and given is None:
        shifted = chance_between_groups(
            lambda i, j: _nats(_unexplained(x[i], y[j])[0]), data.groups
        )
        chance = max(chance, shifted)
    warnings = chance_warnings(nats, chance, len(x), data.groups)
    if (unexplained <= LEAST_UNEXPLAINED).any():
        warnings += ("x and y share an exact linear relation, so the true MI is infinite",)
    return Estimate(nats, ends, warnings=warnings)


def _unexplained(x: Array, y: Array, given: Array | None = None) -> tuple[Array, float]:
    """1 − ρ² for each canonical correlation, and the estimate's mean if there is no dependence."""
    width = sum(columns(each).shape[1] for each in (x, y, given) if each is not None)
    if len(x) <= width:
        raise UnsupportedError(f"cca needs more rows than its {width} columns, not {len(x)}")
    correlations, (x_rank, y_rank, given_rank) = partial_correlations(x, y, given)
    # Without dependence, 2·N·nats is about χ² with a degree of freedom for each parameter.
    return 1 - correlations**2, x_rank * y_rank / (2 * (len(x) - given_rank))


def _nats(unexplained: Array) -> float:
    return float(-np.log(unexplained.clip(LEAST_UNEXPLAINED, 1)).sum() / 2)
