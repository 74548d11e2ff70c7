"""The estimator `adaptive`."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit

from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, WeighedEstimate
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.intervals import standard_error
from mibench.estimators.label_entropy import UNLIMITED, LabelEntropy, label_entropy
from mibench.estimators.neighbours import search
from mibench.estimators.neighbours.groups import without_copies
from mibench.estimators.neighbours.ksg import Ksg
from mibench.estimators.neighbours.spaces import Exclusion
from mibench.estimators.ordering import in_standard_order
from mibench.estimators.pairs.bins import BINS, Bins, bins_of, untied_bins
from mibench.estimators.pairs.neighbours import LabelCells, Neighbours, local_estimate
from mibench.estimators.pairs.smooth import Posterior, SmoothTables

FALLBACK = Ksg(4, robust=True)
FEWEST_PAIRED_ROWS = 4
TABLE_ROWS = range(500, 3 * BINS**2)
"""With so many rows, the table shows any dependence that neighbours would."""

STEEPNESS = 3
"""The log odds of a curve count this many times. Slight odds would only add noise to a test."""

LOCAL_EVIDENCE = {True: 0.45, False: 0.75}
"""The share of the neighbours' evidence that is new, by whether the table's bins suit the rows."""

CURVED_ERROR = 0.12
STRONG_ERROR = 15.0
"""The table's error is these shares of its curved part, and of the square of its value."""

LOCAL_VARIANCE = 0.4
"""The neighbours' squared error, as a share of their variance under independence."""

GAUSSIAN_SLACK = 1.5
"""In standard deviations of the neighbours' value."""

LEAST_WEIGHT = 0.05
"""Below this weight, the neighbours are not searched, or the table does not count."""

ERRORS_BELOW, ERRORS_ABOVE, BIAS = 2.5, 3.5, 0.02
"""The interval's standard errors, and a share of the value. Few rows hide more than they invent."""

LEAST_LOG_FACTOR = math.log(20)
"""The evidence that lifts an interval above 0. Independent rows reach it under once in 20."""

UNRESOLVED_RISE = math.log(2)
"""Half of what four times the rows add if one column determines the other."""


@dataclass(frozen=True)
class Adaptive(Estimator):
    """For one column against another: a smooth table where the dependence is weak, and nearest
    neighbours where it is strong or fine. It reads only ranks and classes.

    With several columns, a condition, groups or a Theiler window, it is `ksg:k=4,robust=true`.
    """

    outlier_sensitive = False
    takes_condition = True
    runs_in_threads = True

    def detectors(self, data: PairedData) -> tuple[Estimator, ...]:
        return (self,) if is_plain_pair(data) else FALLBACK.detectors(data)

    def expect_many_estimates(self) -> None:
        search.expect_many_searches()

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if not is_plain_pair(data):
            estimate = FALLBACK.estimate(in_standard_order(data), rng, interval=interval)
            return replace(estimate, method=estimate.method or "ksg")
        if len(data := without_copies(data)) < FEWEST_PAIRED_ROWS:
            raise UnsupportedError(f"adaptive needs {FEWEST_PAIRED_ROWS} rows, not {len(data)}")
        if data.x.is_constant or data.y.is_constant:
            return WeighedEstimate(0.0, (0.0, 0.0), interval_covers="truth", log_factor=0.0)
        x, y, a, b = *data.sides, bins_of(data.x), bins_of(data.y)
        smooth = SmoothTables(a, b, a.of_value[x.codes], b.of_value[y.codes])
        (table,) = smooth.posteriors()
        (bound,) = _gaussian_bounds(a, b, x.codes, y.codes[None])
        if (reading := _by_table_alone(table, a, b, len(x))) is None:
            local = local_estimate(data, smooth.detail(), rng)
            is_seen = BINS < len(x) < TABLE_ROWS.stop and not (a.hides_classes or b.hides_classes)
            reading = _with_neighbours(table, local, bound, len(x), is_seen)
        return _with_interval(reading, bound, _entropies(x, y), len(x), _variance_inflation(data))

    def estimate_columns(self, orders: Array, y: Variable) -> list[WeighedEstimate | None]:
        """What `estimate` gives for each of many columns without ties, if its table is enough.

        Args:
            orders: (columns, rows), with the order that sorts each column.
        """
        a, b, n, codes = untied_bins(len(y)), bins_of(y), len(y), y.codes[orders]
        tables = SmoothTables(a, b, a.of_value, b.of_value[codes]).posteriors()
        readings = [_by_table_alone(table, a, b, n) for table in tables]
        bounds, labels = _gaussian_bounds(a, b, np.arange(n), codes), _entropies(y)
        return [
            reading and _with_interval(reading, bound, labels, n)
            for reading, bound in zip(readings, bounds, strict=True)
        ]


def is_plain_pair(data: PairedData) -> bool:
    """Whether it is one column against one, and any two rows, copies aside, may be neighbours."""
    is_pair = data.x.width == data.y.width == 1 and not data.given
    return is_pair and Exclusion.of(without_copies(data).dependence).keys is None


class _Reading(NamedTuple):
    """A value with its standard error, the `rise` of its neighbours, and its log Bayes factor.

    Attributes:
        possible_nats: What the neighbours suggest, even if that was too little to count.
    """

    nats: float
    error: float
    rise: float
    log_factor: float
    possible_nats: float = 0.0


def _surprise(excess: float, noise: float, rows: int) -> float:
    """−log of the chance of so high a value, taking 2N times it as χ² with this much noise."""
    freedom = 2 * (rows * noise) ** 2
    return rows * excess - freedom / 2 * math.log1p(2 * rows * excess / freedom)


def _smooth(table: Posterior, excess: float, noise: float, evidence: float) -> tuple[float, float]:
    """The table's value, and the weight of neighbours that read `excess` above its linear part.

    Each of the two is weighted by the inverse of its squared error.
    """
    chance = float(expit(STEEPNESS * (table.curved_log_odds + evidence)))
    nats = table.linear_nats + chance * table.curved_nats
    curved = chance * max(table.curved_nats, excess)
    error = math.hypot(CURVED_ERROR * curved, STRONG_ERROR * nats**2)
    return nats, error**2 / (error**2 + LOCAL_VARIANCE * noise**2)


def _by_table_alone(table: Posterior, a: Bins, b: Bins, rows: int) -> _Reading | None:
    """None if neighbours could change the value."""
    nats, weight = _smooth(table, 0.0, 0.5 / math.sqrt(rows), 0.0)
    if weight >= LEAST_WEIGHT or rows not in TABLE_ROWS or a.hides_classes or b.hides_classes:
        return None
    return _Reading(nats, math.sqrt(2 * nats / rows), 0.0, table.log_factor)


def _with_neighbours(
    table: Posterior, local: Neighbours | LabelCells, bound: float, n: int, is_seen: bool
) -> _Reading:
    excess = max(0.0, local.first_nats - table.linear_nats)
    surprise = _surprise(excess, local.noise, n)
    nats, weight = _smooth(table, excess, local.noise, LOCAL_EVIDENCE[is_seen] * surprise)
    factors = (
        table.log_factor + math.log(0.98),
        surprise / 2 + math.log(0.01),
    )
    log_factor = float(np.logaddexp(*factors))
    if weight < LEAST_WEIGHT:
        return _Reading(
            nats, math.sqrt(2 * nats / n), 0.0, log_factor, local.first_nats + local.noise
        )
    weight = 1.0 if weight > 1 - LEAST_WEIGHT else weight
    # With many rows, neighbours that find no more than a Gaussian copula's `bound` miss no detail.
    is_plain = n >= TABLE_ROWS.start and local.first_nats - local.noise < bound < math.log(n) / 3
    finest, rise = (local.first_nats, 0.0) if is_plain else (local.nats, local.rise)
    nats = max(0.0, nats + weight * (finest - nats))
    if 0 < bound < nats:  # A small excess over a bound that explains most of the value is noise.
        is_noise = expit(STEEPNESS * (GAUSSIAN_SLACK - (nats - bound) / local.noise))
        nats -= float(is_noise) * (bound / nats) ** 2 * (nats - bound)
    variance = weight * local.error**2 + (1 - weight) * 2 * nats / n
    return _Reading(
        nats, math.sqrt(variance), weight * rise, log_factor, local.first_nats + local.noise
    )


def _with_interval(
    reading: _Reading, bound: float, labels: list[LabelEntropy], n: int, inflation: float = 1.0
) -> WeighedEstimate:
    """`labels` are the entropies of the columns that are labels, and `n` is the number of rows."""
    nats, error, rise, log_factor, possible = reading
    entropy, most = min(labels, default=UNLIMITED)
    nats = min(max(nats, bound), entropy)
    error, log_factor = error * math.sqrt(inflation), log_factor / inflation
    # The lower end is taken on the scale of √MI, where the scatter does not shrink towards 0.
    low = max(0.0, nats - ERRORS_BELOW / 2 * error) ** 2 / max(nats, 1e-300) - BIAS * nats
    low = max(0.0, low) if log_factor > LEAST_LOG_FACTOR else 0.0
    hidden = 3 * (inflation / n) ** (1 if len(labels) == 2 else 0.7)
    high = max(nats, min(max(nats + ERRORS_ABOVE * error + rise / 2, possible) + hidden, most))
    estimate = WeighedEstimate(nats, (low, high), interval_covers="truth", log_factor=log_factor)
    if rise < UNRESOLVED_RISE or high >= most:
        return estimate
    return replace(estimate, interval_covers="lower_bound").with_warnings(
        f"the dependence has finer detail than {n:,} rows can show, so the true value may be far "
        "higher"
    )


def _gaussian_bounds(a: Bins, b: Bins, x_codes: Array, y_codes: Array) -> list[float]:
    """No law has less MI than the Gaussian copula with its correlation of normal scores.

    `y_codes` has a row for each table.
    """
    if a.scores is None or b.scores is None:
        return [0.0] * len(y_codes)
    n = len(x_codes)
    correlations = b.scores[y_codes] @ a.scores[x_codes] / n
    return cast(
        list[float], (-np.log(np.maximum(1 - correlations**2, n**-2)) / 2 - 0.5 / n).tolist()
    )


def _entropies(*sides: Variable) -> list[LabelEntropy]:
    return [label_entropy(side.codes) for side in sides if side.is_labels]


def _variance_inflation(data: PairedData) -> float:
    """How much the blocks of a series add to the variance of a rank correlation."""
    if data.groups is None or not np.ptp(data.groups):
        return 1.0
    products = (data.x.codes - data.x.codes.mean()) * (data.y.codes - data.y.codes.mean())
    plain = standard_error(products)
    return max(1.0, standard_error(products, data.groups) / plain) ** 2 if plain else 1.0
