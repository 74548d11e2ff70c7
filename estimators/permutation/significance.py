"""The p-value of a dependence: how often samples without it give as high a statistic."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, HeldOutEstimate
from mibench.core.stages import report_stage
from mibench.core.threads import in_threads
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.permutation.nulls import NullDistribution
from mibench.estimators.permutation.seasons import with_time_effects_alone

HANDICAP = 1.0
"""In standard deviations. The statistics other than the main one are lowered by this."""

HELD_OUT_SHARE = 0.05
"""The p-value of held-out scores is divided by this, so that it hardly adds to the level."""

MOST_PERMUTATIONS = 1_000_000
FIRST_STAGE = 19
ENOUGH_EXCEEDANCES = 10


class Significance(NamedTuple):
    """The outcome of a permutation test.

    Attributes:
        null: What the p-value rests on, such as the number and kind of the permutations.
        null_nats: The first detector's value on each of those samples.
        distance: How many standard deviations the main statistic lies above its null values.
    """

    p_value: float
    null: str
    null_nats: Array
    distance: float
    warnings: tuple[str, ...]


def permutation_test(
    estimator: Estimator,
    data: PairedData,
    permutations: int,
    rng: np.random.Generator,
    *,
    stops_early: bool = False,
    estimate: Estimate | None = None,
) -> Significance:
    """Test whether x and y are independent, given any condition.

    Args:
        stops_early: End once ten samples have reached the data's statistic, since the p-value
            is then clearly not among the smallest (Besag and Clifford, 1991).
        estimate: The estimator's, on these data. Any test of its own counts for independent rows.
    """
    is_plain = not data.given and data.groups is None and data.dependence.times is None
    if is_plain and isinstance(estimate, HeldOutEstimate):
        own, least = estimate.chance / HELD_OUT_SHARE, 1 / (permutations + 1)
        by_scores = Significance(max(own, least), "held-out scores", np.empty(0), -ndtri(own), ())
        if own <= least:
            return by_scores
        test = permutation_test(estimator, data, permutations, rng, stops_early=stops_early)
        return by_scores if own < test.p_value else test
    detectors = estimator.detectors(data)
    detectors[0].expect_many_estimates()
    null = NullDistribution.of(data, rng)
    is_parallel = all(each.runs_in_threads for each in detectors)

    def statistics(sample: PairedData, own_rng: np.random.Generator) -> list[float]:
        estimates = [each.estimate(sample, own_rng, interval=False) for each in detectors]
        if reasons := [each.reason for each in estimates if each.nats is None]:
            raise UnsupportedError(f"an estimate of the permutation test failed: {reasons[0]}")
        return [each.nats or 0.0 for each in estimates]

    def on_null(own_rng: np.random.Generator) -> list[float]:
        return statistics(null.draw(own_rng), own_rng)

    table, exceedances = [statistics(null.data, rng)], 0
    while (done := len(table) - 1) < permutations and exceedances < ENOUGH_EXCEEDANCES:
        stage = min(permutations - done, max(FIRST_STAGE, done) if stops_early else permutations)
        for row in in_threads(on_null, rng.spawn(stage), is_parallel):
            table.append(row)
            report_stage(f"permutation {len(table) - 1:,} of {permutations:,}")
        exceedances = _exceedances(np.array(table))
    values, warnings = np.array(table), tuple[str, ...]()
    if null.arrangement.log_count < math.log(min(permutations, 100)):
        count = round(math.exp(null.arrangement.log_count))
        warnings += (
            f"these rows can be reordered in only {count} ways, so p is at least about 1/{count}",
        )
    distance = (values[0, -1] - values[1:, -1].mean()) / (values[1:, -1].std() + 1e-12)
    p_value, null_nats = (1 + exceedances) / len(table), values[1:, 0]
    if data.dependence.times is not None and (samples := list(with_time_effects_alone(data))):
        # The test saw only residuals, while the value includes any shared trend or cycle.
        levels = np.array([statistics(each, rng)[0] for each in samples])
        if (excess := levels.mean() - null_nats.mean()) > 0:
            scatter = levels.std(ddof=1) * rng.standard_t(len(levels) - 1, len(null_nats))
            null_nats = null_nats + excess + scatter.clip(-excess)
    name = f"{len(null_nats):,} {null.arrangement.name}"
    return Significance(p_value, name, null_nats, float(distance), warnings)


def q_values(p_values: Array, tests: int | None = None) -> Array:
    """Benjamini and Hochberg's adjusted p-values. NaN stands for a test that was not made.

    Args:
        tests: The number of all tests, if these are only some. The others count as p = 1.
    """
    order = p_values.argsort()[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * (tests or len(order)) / np.arange(1, len(order) + 1)
    adjusted = p_values.copy()
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return adjusted


def _exceedances(table: Array) -> int:
    """How many rows reach the first. All rows are treated alike, which keeps the test exact."""
    scores = (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-9)
    scores[:, :-1] -= HANDICAP
    combined = scores.max(axis=1)
    return int(np.count_nonzero(combined[1:] >= combined[0] - 1e-5))
