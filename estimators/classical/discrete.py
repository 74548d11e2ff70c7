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
    is_symmetric = True

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        a, b, given = _codes(data)
        nats = plug_in(a, b, given)

        def on_part(rows: Array) -> float:
            return plug_in(a[rows], b[rows], take(given, rows))

        ends = intervals.from_parts(nats, on_part, len(a), rng, data.groups) if interval else None
        chance = _by_chance(a, b, given, rng)
        if data.groups is not None and given is None:
            shifted = chance_between_groups(lambda i, j: plug_in(a[i], b[j]), data.groups)
            chance = max(chance, shifted)
        warnings = chance_warnings(nats, chance, len(a), data.groups)
        return Estimate(nats, ends, warnings=warnings, method="discrete")

    def counted_nats(self, data: PairedData) -> float:
        return plug_in(*_codes(data))

    def beyond_chance(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        """The value less what chance gives, so that tables of different sizes can be compared.

        It is rescaled to keep its maximum, as in Vinh, Epps and Bailey's adjusted MI (2010).
        """
        codes = _codes(data)

        def on_part(rows: Array) -> float:
            a, b, given = codes[0][rows], codes[1][rows], take(codes[2], rows)
            chance = _by_chance(a, b, given, rng)
            most = min(plug_in(a, a, given), plug_in(b, b, given))
            if most < chance + 1e-9:
                return 0.0
            return (plug_in(a, b, given) - chance) * most / (most - chance)

        nats = on_part(np.arange(len(data)))
        ends = (
            intervals.from_parts(nats, on_part, len(data), rng, data.groups) if interval else None
        )
        return Estimate(nats, ends, method="a table of counts, corrected for chance")


def _codes(data: PairedData) -> tuple[Array, Array, Array | None]:
    a, b = (repeating_codes(side.values, side.name) for side in data.sides)
    if not (given := data.given):
        return a, b, None
    classes = [] if given.classes is None else [given.classes]
    return a, b, repeating_codes(np.column_stack([given.measurements, *classes]), "given")


def _by_chance(a: Array, b: Array, given: Array | None, rng: np.random.Generator) -> float:
    shuffles = (shuffled_within(given, len(a), rng) for _ in range(SHUFFLES))
    return float(np.mean([plug_in(a, b[rows], given) for rows in shuffles]))


def plug_in(a: Array, b: Array, given: Array | None = None) -> float:
    """Counts only the cells that occur, so that many classes need no large table."""
    if given is not None:
        return plug_in(a, class_codes(b * (given.max() + 1) + given)) - plug_in(a, given)
    _, first, joint = np.unique(a * (b.max() + 1) + b, return_index=True, return_counts=True)
    independent = np.bincount(a)[a[first]] * np.bincount(b)[b[first]] / len(a)
    return float(joint @ np.log(joint / independent) / len(a))
