"""A threshold on a confidence score that keeps the error rate of the accepted rows under a risk.

The method is Learn then Test (Angelopoulos et al., https://arxiv.org/abs/2110.01052). It is valid
for any number of independent rows, and does not assume that errors grow as confidence falls.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr

from mibench.core.errors import MibenchError
from mibench.core.seeds import derive_rng
from mibench.core.types import Array

CANDIDATE_SHARE = 0.1
MOST_CANDIDATES = 1000
RESTART_FACTOR = 3


@dataclass(frozen=True)
class RiskTarget:
    """The largest acceptable error rate, and the probability with which it must hold."""

    risk: float
    confidence: float = 0.95

    def __post_init__(self) -> None:
        for name, value in (("risk", self.risk), ("confidence", self.confidence)):
            if not isinstance(value, float | np.floating) or not 0 < value < 1:
                raise MibenchError(f"{name} is a fraction between 0 and 1, unlike {value!r}")

    def __str__(self) -> str:
        return f"a risk of {100 * self.risk:g}% at {100 * self.confidence:g}% confidence"


@dataclass(frozen=True, repr=False)
class Threshold:
    """Accept a prediction if its `confidence` from `Scorer.score` is at least `value`.

    Attributes:
        value: None if the validation rows certify no threshold, and −∞ if all rows are accepted.
        coverage: The share of the validation rows that it accepts.
        risk, confidence: With probability `confidence` over the draw of the validation rows, the
            error rate among accepted new rows is at most `risk`.
    """

    value: float | None
    coverage: float
    risk: float
    confidence: float

    def accepts(self, confidence: Any) -> Array:
        """For each value of `Scorer.score(...).confidence`, whether to accept the prediction."""
        return np.asarray(np.asarray(confidence) >= (np.inf if self.value is None else self.value))

    def __repr__(self) -> str:
        target = RiskTarget(self.risk, self.confidence)
        if self.value is None:
            return f"<Threshold: these rows certify none for {target}; more rows may>"
        return (
            f"<Threshold: confidence ≥ {self.value:.4g} accepts {self.coverage:.1%} of rows, "
            f"with {target}>"
        )


def certify(confidence: Array, is_right: Array, target: RiskTarget) -> Threshold:
    """The lowest threshold that these rows certify.

    A random tenth of the rows supplies the candidate thresholds, so that they are independent of
    the other rows. Those give each candidate an exact binomial p-value for "its error rate is over
    the risk". Candidates are tested from the highest down, by the fallback procedure (Wiens, 2003):
    a few start with a share of the allowed probability, and one that passes hands its share on.
    """
    order = np.lexsort((is_right, confidence))  # The result does not depend on the rows' order.
    count = min(MOST_CANDIDATES, int(CANDIDATE_SHARE * len(order)))
    proposes = derive_rng("threshold", len(order)).permutation(len(order)) < count
    candidates = np.append(confidence[order[proposes]][::-1], -np.inf)
    tested = order[~proposes]
    rejected = np.searchsorted(confidence[tested], candidates)
    errors = np.append(np.cumsum(~is_right[tested][::-1])[::-1], 0)[rejected]
    p_values = bdtr(errors, len(tested) - rejected, target.risk)

    value, level = None, 0.0
    shares = _starting_shares(len(candidates), len(tested), target)
    for candidate, p_value, share in zip(candidates, p_values, shares, strict=True):
        level += share
        if level > 0 and p_value <= level:
            value = float(candidate)
        else:
            level = 0.0
    coverage = 0.0 if value is None else float(np.mean(confidence >= value))
    return Threshold(value, coverage, float(target.risk), float(target.confidence))


def _starting_shares(candidates: int, rows: int, target: RiskTarget) -> Array:
    """Split 1 − confidence evenly among the coverages 1, 2/3, 1/3, 1/9, 1/27 and so on.

    A coverage is left out if it has too few rows to pass even without an error.
    """
    allowed, coverages = 1 - target.confidence, [1.0]
    for coverage in (2 / 3, *(float(RESTART_FACTOR) ** -power for power in range(1, 7))):
        if coverage * rows * math.log1p(-target.risk) <= math.log(allowed / (len(coverages) + 1)):
            coverages.append(coverage)
    places = np.ceil(np.array(coverages) * candidates).astype(int) - 1
    return np.bincount(places, minlength=candidates) * allowed / len(coverages)
