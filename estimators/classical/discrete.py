"""The plug-in estimator for two sets of labels."""

from dataclasses import dataclass

import numpy as np

from mibench.core.columns import class_codes, repeating_codes
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.classical.chance import chance_between_groups, chance_warnings
from mibench.estimators.splits import shuffled_within, take

SHUFFLES = 5


@dataclass(frozen=True)
class Discrete(Estimator):
    """The MI of the table of counts. Each distinct row of X, of Y or of a condition is a class.

    >>> x, y = np.array([0, 0, 1]), np.array([0, 1, 1])
    >>> round(Discrete().estimate(PairedData.of(x, y), np.random.default_rng()).nats, 5)
    0.17442
    """

    takes_condition = True

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        a, b = (repeating_codes(side.values, side.name) for side in data.sides)
        given = data.given and repeating_codes(data.given.with_indicators, "given")
        nats = plug_in(a, b, given)

        def on_part(rows: Array) -> float:
            return plug_in(a[rows], b[rows], take(given, rows))

        ends = intervals.from_parts(nats, on_part, len(a), rng, data.groups) if interval else None
        shuffles = (shuffled_within(given, len(a), rng) for _ in range(SHUFFLES))
        chance = float(np.mean([plug_in(a, b[rows], given) for rows in shuffles]))
        if data.groups is not None and given is None:
            shifted = chance_between_groups(lambda i, j: plug_in(a[i], b[j]), data.groups)
            chance = max(chance, shifted)
        warnings = chance_warnings(nats, chance, len(a), data.groups)
        return Estimate(nats, ends, warnings=warnings, method="discrete")


def plug_in(a: Array, b: Array, given: Array | None = None) -> float:
    """Counts only the cells that occur, so that many classes need no large table."""
    if given is not None:
        return plug_in(a, class_codes(b * (given.max() + 1) + given)) - plug_in(a, given)
    _, first, joint = np.unique(a * (b.max() + 1) + b, return_index=True, return_counts=True)
    independent = np.bincount(a)[a[first]] * np.bincount(b)[b[first]] / len(a)
    return float(joint @ np.log(joint / independent) / len(a))
