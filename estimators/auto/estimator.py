"""The estimator `auto`: which of its methods answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from mibench.core.columns import columns, is_labels, repeating_codes
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Covered, Estimate
from mibench.core.settings import Count
from mibench.core.stream import Stream, StreamResult
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.auto.counts import from_counts
from mibench.estimators.budgets import run_on_budgets
from mibench.estimators.classical.ksg import Ksg
from mibench.estimators.splits import FEWEST_ROWS

FEWEST_GROUPS = 8
FEW_GROUPS = 100
FEW_ROWS = 100
STEPS_FOR_SCALARS = 300
KSG_MOST_COLUMNS = 6
KSG_MOST_ROWS = 100_000
KSG_DOUBT = 1.25
"""Where KSG alone sees a dependence, its interval must clear 0 with this much more margin."""


@dataclass(frozen=True, kw_only=True)
class Auto(Estimator):
    """A lower bound from critics that are read on held-out rows, or a classical estimate where
    that does better: KSG on a few columns, and counts for a well-filled table of labels.

    Settings:
        max_steps: On a fixed sample, the most that each of up to seven networks trains.
    """

    outlier_sensitive = False
    runs_on_streams = True

    max_steps: Count = 3000

    @property
    def interval_covers(self) -> Covered:
        return "truth"

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        found = self._raw(data.x.values, data.y.values, rng, data.groups)
        if found.bits is None or found.bits >= 0:
            return found
        # A constant critic is a better bound than one that reads below 0.
        ends = found.interval_nats
        zero = replace(found, nats=0.0, interval_nats=ends and (0.0, (ends[1] - ends[0]) / 2))
        return _warned(zero, f"no dependence was found; the raw value is {found.bits:z.3f} bits")

    def _raw(self, x: Array, y: Array, rng: np.random.Generator, groups: Array | None) -> Estimate:
        width = sum(columns(side).shape[1] for side in (x, y) if not is_labels(side))
        # Rows of one group are each other's neighbours, which KSG takes for dependence.
        suits_ksg = groups is None and 0 < width <= (
            np.inf if len(x) < FEW_ROWS else KSG_MOST_COLUMNS
        )
        units, kind = (len(x), "rows") if groups is None else (len(np.unique(groups)), "groups")
        if len(x) < FEWEST_ROWS * (1 + suits_ksg) or units < FEWEST_GROUPS:
            return _warned(
                Ksg().estimate(PairedData.of(x, y, groups), rng),
                f"{units} {kind} are too few to hold any out, so this value is ksg's, unchecked",
            )
        for name, side in (("x", x), ("y", y)):
            for column in columns(side).T if is_labels(side) else ():
                repeating_codes(column, name)
        if is_labels(x) and is_labels(y) and (counted := from_counts(x, y, rng, groups)):
            return counted
        from mibench.estimators.auto.sample import UNSETTLED, cross_fitted

        if width <= 2 and suits_ksg:  # KSG finds the fine detail that a network is slow to learn.
            bound = cross_fitted(x, y, min(self.max_steps, STEPS_FOR_SCALARS), rng, groups)
            bound = replace(bound, warnings=tuple(w for w in bound.warnings if w != UNSETTLED))
        else:
            bound = cross_fitted(x, y, self.max_steps, rng, groups)
        if groups is not None and units < FEW_GROUPS:
            return _warned(
                bound,
                f"with only {units} groups, dependence within them is measured, but much of any "
                "dependence between them is missed, also by the interval",
            )
        return _or_neighbours(bound, x, y, rng) if suits_ksg else bound

    def estimate_stream(self, group: Sequence[Self], stream: Stream) -> list[StreamResult]:
        from mibench.estimators.auto.stream import estimate_levels

        return [run_on_budgets(estimate_levels, stream)]


def _warned(estimate: Estimate, warning: str) -> Estimate:
    return replace(estimate, warnings=(*estimate.warnings, warning))


def _or_neighbours(bound: Estimate, x: Array, y: Array, rng: np.random.Generator) -> Estimate:
    """On a few columns KSG sees fine structure sooner than a network, and it errs low as well.
    So the larger of the two stands, once either has shown a dependence."""
    rows = rng.permutation(len(x))[:KSG_MOST_ROWS]
    try:
        rival = Ksg().estimate(PairedData.of(_normal_scores(x[rows]), _normal_scores(y[rows])), rng)
    except UnsupportedError:
        return bound
    assert bound.nats is not None
    assert rival.nats is not None
    if rival.nats <= bound.nats or not (rival.interval_nats and bound.interval_nats):
        return bound
    (low, high), (own_low, own_high) = rival.interval_nats, bound.interval_nats
    if own_low <= 0 and rival.nats <= KSG_DOUBT * (rival.nats - low):
        return bound
    # The critics' warnings still hold, unless KSG has clearly got past them.
    warnings = rival.warnings + bound.warnings * (low <= bound.nats)
    return Estimate(rival.nats, (max(low, own_low), max(high, own_high)), warnings=warnings)


def _normal_scores(variable: Array) -> Array:
    from scipy.stats import rankdata  # It takes a second to load.

    if is_labels(variable):
        return variable
    return np.asarray(ndtri(rankdata(columns(variable), axis=0) / (len(variable) + 1)))
