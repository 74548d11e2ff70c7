"""One model's answer, and the choice among several."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from mibench.core.types import Array
from mibench.estimators.intervals import standard_error

Family = Literal[
    "none",
    "linear",
    "mixture",
    "neighbours",
    "counts",
    "regression",
    "trees",
    "critic",
    "sum",
    "projections",
]

EXACT = "the two variables agree as closely as these rows can show"
"""A caveat about the data, which holds whichever model found it."""

TRAINING_SHARE = 0.8
NEEDED_LEAD = 1.5
"""To replace a simpler model, another must lead it by this many standard errors."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """All values are in nats.

    Attributes:
        method: What a result calls it.
        held_out: For each row, log q(y|x) − log p(y) under a model q that was fitted without that
            row. The mean is a held-out log-likelihood, and is at most the MI.
        shortfall: What the model loses by learning from so few rows. The estimate adds it.
        overshoot: How far the mean may lie above the MI, where p(y) itself had to be modelled.
        doubt: How far the MI may lie above the estimate, as far as the model's diagnostics show.
        caveats: Reasons why the MI may lie higher than even that.
        is_likelihood: False if `held_out` are terms of a nearest-neighbour estimate instead.
        fits_well: Whether a test of fit, with power, found the model to be the data's whole law.
    """

    method: str
    family: Family
    held_out: Array
    shortfall: float = 0.0
    overshoot: float = 0.0
    doubt: float = 0.0
    caveats: tuple[str, ...] = ()
    is_likelihood: bool = True
    fits_well: bool = False

    @classmethod
    def independence(cls, rows: int) -> Self:
        return cls("no model beat independence", "none", np.zeros(rows))

    @property
    def nats(self) -> float:
        return float(self.held_out.mean()) + self.shortfall

    @property
    def merit(self) -> float:
        """What the choice among models goes by."""
        return float(self.held_out.mean()) - self.overshoot + self.shortfall / 2

    def on_view(self, view: str) -> Self:
        """The same answer, named as one for derived columns."""
        return replace(self, method=f"{self.method}, on {view}")

    def leads(self, other: "Candidate") -> bool:
        error = standard_error(self.held_out - other.held_out)
        is_safer = other.caveats and not self.caveats
        return self.merit - other.merit > (-0.5 if is_safer else NEEDED_LEAD) * error + 1e-9


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    """The first candidate stands until a later one clearly leads it, so list simple ones first."""
    best, *others = candidates
    for candidate in others:
        best = candidate if candidate.leads(best) else best
    return best


def total(parts: Sequence[Candidate]) -> Candidate:
    """The candidate for independent groups of columns, whose information adds up."""
    methods = "; ".join(dict.fromkeys(part.method for part in parts))
    return Candidate(
        f"a sum over {len(parts)} independent groups of columns ({methods})",
        "sum",
        np.sum([part.held_out for part in parts], axis=0),
        sum(part.shortfall for part in parts),
        sum(part.overshoot for part in parts),
        sum(part.doubt for part in parts),
        tuple(dict.fromkeys(caveat for part in parts for caveat in part.caveats)),
        all(part.is_likelihood for part in parts),
    )


def training_shortfall(in_sample: float, held_out: float) -> float:
    """What a parametric model loses on held-out rows, from its lead on the rows that it fitted.

    With D parameters, a fit to all N rows reads D/2N too high on them, and a fit to n rows reads
    D/2n too low on others (Akaike, 1974). So the truth lies at a known point between the two.
    """
    return max(0.0, in_sample - held_out) / (1 + TRAINING_SHARE)


def floored(log_ratios: Array, rows: int) -> Array:
    """Mix a model with independence at a weight of 1/N, so that a wild row costs at most log N."""
    return np.asarray(np.logaddexp(log_ratios + math.log1p(-1 / rows), -math.log(rows)))
