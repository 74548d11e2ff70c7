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
from mibench.estimators.classical.chance import chance_between_groups, chance_warnings
from mibench.estimators.scaling import scaled

MOST_COLUMNS = 5000
LEAST_UNEXPLAINED = 1e-12


@dataclass(frozen=True)
class Cca(Estimator):
    """−½ Σ log(1 − ρ²) over the canonical correlations ρ. It sees linear dependence alone."""

    reads_labels = False

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if data.x.is_labels or data.y.is_labels:
            raise UnsupportedError("cca models Gaussian measurements, not labels; try ksg")
        if (width := max(data.x.width, data.y.width)) > MOST_COLUMNS:
            raise UnsupportedError(
                f"cca takes up to {MOST_COLUMNS} columns a side, not {width}; try infonce"
            )
        x, y = data.x.values, data.y.values
        unexplained, parameters = _unexplained(x, y)
        nats = _nats(unexplained)

        def on_part(rows: Array) -> float:
            return _nats(_unexplained(x[rows], y[rows])[0])

        ends = intervals.from_parts(nats, on_part, len(x), rng, data.groups) if interval else None
        # Without dependence, 2·N·nats is about χ² with a degree of freedom for each parameter.
        chance = parameters / (2 * len(x))
        if data.groups is not None:
            shifted = chance_between_groups(
                lambda i, j: _nats(_unexplained(x[i], y[j])[0]), data.groups
            )
            chance = max(chance, shifted)
        warnings = chance_warnings(nats, chance, len(x), data.groups)
        if (unexplained <= LEAST_UNEXPLAINED).any():
            warnings += ("x and y share an exact linear relation, so the true MI is infinite",)
        return Estimate(nats, ends, warnings=warnings)


def _unexplained(x: Array, y: Array) -> tuple[Array, int]:
    """1 − ρ² for each canonical correlation, and the number of parameters behind them."""
    if len(x) <= (width := columns(x).shape[1] + columns(y).shape[1]):
        raise UnsupportedError(f"cca needs more rows than its {width} columns, not {len(x)}")
    cross = scaled(x, whiten=True).T @ scaled(y, whiten=True) / len(x)
    return 1 - np.linalg.svd(cross, compute_uv=False) ** 2, cross.size


def _nats(unexplained: Array) -> float:
    return float(-np.log(unexplained.clip(LEAST_UNEXPLAINED, 1)).sum() / 2)
