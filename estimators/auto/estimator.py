"""The default estimator, `auto`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mibench.core.columns import repeating_codes
from mibench.core.estimator import Estimator
from mibench.core.results import Covered, Estimate
from mibench.core.settings import Count
from mibench.core.stream import Stream, StreamResult
from mibench.core.units import to_bits
from mibench.core.variables import PairedData
from mibench.estimators.auto.conditional import conditional_estimate
from mibench.estimators.auto.models.portfolio import CURVE_NATS
from mibench.estimators.auto.models.regression import follows_a_wavy_curve
from mibench.estimators.auto.search import search
from mibench.estimators.auto.verdict import verdict
from mibench.estimators.budgets import run_on_budgets
from mibench.estimators.conditioning import over_classes
from mibench.estimators.neighbours.groups import without_copies
from mibench.estimators.neighbours.ksg import Ksg
from mibench.estimators.pairs.adaptive import FEWEST_PAIRED_ROWS, Adaptive, is_plain_pair
from mibench.estimators.regression.problem import Problem
from mibench.estimators.splits import FEWEST_ROWS

FEWEST_GROUPS = 8
FEW_GROUPS = 100
MOST_ROWS = 50_000
FEWEST_CLASS_ROWS = 200
"""What a class of the condition needs for an estimate of its own."""


@dataclass(frozen=True, kw_only=True)
class Auto(Estimator):
    """Fits several kinds of model, and lets held-out rows choose among them. Its interval has an
    upper end only where the models support one. On a stream it is a contrastive critic.

    Settings:
        max_steps: On a fixed sample, the most training steps for the networks of one fold.
    """

    outlier_sensitive = False
    runs_on_streams = True
    takes_condition = True
    is_symmetric = True
    version = 5
    stream_version = 1

    max_steps: Count = 3000

    @property
    def interval_covers(self) -> Covered:
        return "truth"

    def detectors(self, data: PairedData) -> tuple[Estimator, ...]:
        """Those of `adaptive`. Its own search is too slow to repeat, but has a test of its own."""
        return Adaptive().detectors(data)

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        data = without_copies(data)
        if is_plain_pair(data) and len(data) >= FEWEST_PAIRED_ROWS:
            return self._of_two_columns(data, rng)
        if data.given and not data.given.width and data.x.is_labels and data.y.is_labels:
            return self._estimate(data, rng)
        return over_classes(lambda part: self._estimate(part, rng), data, FEWEST_CLASS_ROWS)

    def _of_two_columns(self, data: PairedData, rng: np.random.Generator) -> Estimate:
        """`adaptive`'s answer, unless a model of a strong or wavy curve shows clearly more."""
        estimate = replace(Adaptive().estimate(data, rng), method="adaptive")
        nats, (low, high) = estimate.nats or 0.0, estimate.interval_nats or (0.0, 0.0)
        if data.measured_width == 2 and (nats > CURVE_NATS or _is_wavy(data, rng)):
            modelled = self._estimate(data, rng)
            if modelled.interval_nats and modelled.interval_nats[0] > nats:
                return modelled
        if low or data.x.is_constant or data.y.is_constant:
            return estimate
        return estimate.with_warnings(
            f"no dependence was found, but these rows could hide one of up to {to_bits(high):.2g} "
            "bits, or a stronger one that lies in fine detail"
        )

    def _estimate(self, data: PairedData, rng: np.random.Generator) -> Estimate:
        is_table = data.x.is_labels and data.y.is_labels
        groups = len(data) if data.groups is None else len(np.unique(data.groups))
        if len(data) < FEWEST_ROWS * (1 if is_table else 2):
            return _unchecked(data, rng, f"{len(data)} rows")
        if groups < FEWEST_GROUPS:
            return _unchecked(data, rng, f"{groups} groups")
        for side in data.sides:
            for column in side.columns.T if side.is_labels else ():
                repeating_codes(column, side.name)  # It refuses labels that never repeat.
        if data.given:
            return conditional_estimate(lambda pair: self._estimate(pair, rng), data, rng)
        is_sampled = len(data) > MOST_ROWS and not is_table
        sample = data.take(rng.permutation(len(data))[:MOST_ROWS]) if is_sampled else data
        problem = Problem.of(sample, rng)
        estimate = verdict(problem, search(problem, self.max_steps))
        if is_sampled:
            estimate = replace(
                estimate, method=f"{estimate.method}, with {MOST_ROWS:,} of the rows"
            )
        if problem.groups is not None and groups < FEW_GROUPS:
            estimate = replace(estimate, interval_covers="lower_bound").with_warnings(
                f"with only {groups} groups, much of any dependence between the groups can be "
                "missed, so the true value may be higher"
            )
        return estimate

    def estimate_stream(self, group: Sequence[Self], stream: Stream) -> list[StreamResult]:
        from mibench.estimators.auto.critic.stream import estimate_levels

        return [run_on_budgets(estimate_levels, stream)]


def _is_wavy(data: PairedData, rng: np.random.Generator) -> bool:
    if len(data) < 2 * FEWEST_ROWS or data.x.is_constant or data.y.is_constant:
        return False
    return follows_a_wavy_curve(Problem.of(data.take(rng.permutation(len(data))[:MOST_ROWS]), rng))


def _unchecked(data: PairedData, rng: np.random.Generator, too_few: str) -> Estimate:
    ksg = Ksg(robust=not (data.x.is_labels and data.y.is_labels))
    estimate = replace(ksg.estimate(data, rng), method="ksg", interval_covers="own_mean")
    if estimate.bits is not None and estimate.bits < 0:
        ends = estimate.interval_nats
        estimate = replace(
            estimate, nats=0.0, interval_nats=ends and (0.0, (ends[1] - ends[0]) / 2)
        ).with_warnings(f"no dependence was found, but {too_few} can hide even a strong one")
    return estimate.with_warnings(
        f"{too_few} are too few to hold any out, so this value is ksg's, unchecked"
    )
