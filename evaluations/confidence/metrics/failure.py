"""How well a confidence score ranks right predictions above wrong ones.

All metrics come from the counts of right and wrong rows at each distinct score, so that neither
ties nor the order of the rows matter, and a bootstrap needs only new weights.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import xlogy

from mibench.core.types import Array

METRICS = ("auroc", "aupr_success", "aupr_error", "fpr95", "aurc", "e_aurc", "augrc", "naurc")
REPLICATES = 500


class Ranking:
    def __init__(self, confidence: Array, is_right: Array) -> None:
        values, places = np.unique(-confidence, return_inverse=True)
        self.distinct = len(values)
        self._cells = 2 * places + is_right

    def risk_coverage(self) -> tuple[Array, Array]:
        """The share of rows that are kept at each threshold, and the error rate among them."""
        return _risk_coverage(*self._counts(None))

    def aurc(self) -> float:
        return _area(*self.risk_coverage())

    def metrics(self, weights: Array | None = None) -> dict[str, float]:
        """NaN for a metric that needs both right and wrong rows, if one kind is missing."""
        right, wrong = self._counts(weights)
        kept_right, kept_wrong = right.cumsum(), wrong.cumsum()
        rights, wrongs = kept_right[-1], kept_wrong[-1]
        error, aurc = wrongs / (rights + wrongs), _area(*_risk_coverage(right, wrong))
        misordered = right @ (kept_wrong - wrong / 2)  # Pairs, with a tie as half of one.
        best = error + xlogy(1 - error, 1 - error)  # The AURC of a perfect ranking.
        found = dict.fromkeys(METRICS, np.nan) | {
            "aurc": aurc,
            "e_aurc": aurc - best,
            "augrc": misordered / (rights + wrongs) ** 2 + error**2 / 2,
        }
        if rights:
            found["aupr_success"] = _average_precision(right, wrong)
        if wrongs:
            found["aupr_error"] = _average_precision(wrong[::-1], right[::-1])
        if rights and wrongs:
            found["auroc"] = 1 - misordered / (rights * wrongs)
            found["naurc"] = (aurc - best) / (error - best)
            found["fpr95"] = kept_wrong[np.argmax(20 * kept_right >= 19 * rights)] / wrongs
        return {key: float(value) for key, value in found.items()}

    def _counts(self, weights: Array | None) -> tuple[Array, Array]:
        """From the most confident down, without the scores that a bootstrap did not draw."""
        counts = np.bincount(self._cells, weights, 2 * self.distinct).astype(float)
        wrong, right = counts[::2], counts[1::2]
        drawn = right + wrong > 0
        return right[drawn], wrong[drawn]


def differences(
    rankings: Mapping[str, Sequence[Ranking]],
    reference: Sequence[Ranking],
    rows: int,
    rng: np.random.Generator,
) -> dict[str, dict[str, tuple[float, float] | None]]:
    """A 95% interval for each metric's mean over some classifiers, less the reference's.

    All scores and classifiers share the resamples of the rows.
    """

    def mean_metrics(own: Sequence[Ranking], weights: Array) -> Array:
        return np.asarray(np.mean([list(each.metrics(weights).values()) for each in own], axis=0))

    gaps = np.empty((REPLICATES, len(rankings), len(METRICS)))
    for replicate in gaps:
        weights = np.bincount(rng.integers(rows, size=rows), minlength=rows).astype(float)
        base = mean_metrics(reference, weights)
        for gap, own in zip(replicate, rankings.values(), strict=True):
            gap[:] = mean_metrics(own, weights) - base
    return {
        name: {metric: _interval(gaps[:, i, j]) for j, metric in enumerate(METRICS)}
        for i, name in enumerate(rankings)
    }


def _interval(gaps: Array) -> tuple[float, float] | None:
    """None if the metric is undefined in more of the resamples than the interval leaves out."""
    if np.isnan(gaps).mean() > 0.05:
        return None
    low, high = np.nanquantile(gaps, [0.025, 0.975]).round(12)
    return float(low), float(high)


def _risk_coverage(right: Array, wrong: Array) -> tuple[Array, Array]:
    kept = (right + wrong).cumsum()
    return kept / kept[-1], wrong.cumsum() / kept


def _area(coverage: Array, risk: Array) -> float:
    """The curve is extended flat to a coverage of 0."""
    return float(coverage[0] * risk[0] + np.trapezoid(risk, coverage))


def _average_precision(positive: Array, negative: Array) -> float:
    found = positive.cumsum()
    return float(positive @ (found / (found + negative.cumsum())) / found[-1])
