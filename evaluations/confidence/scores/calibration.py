"""Temperature scaling, and ensemble temperature scaling (Zhang et al., 2020)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import log_softmax, logsumexp, softmax

from mibench.core.types import Array
from mibench.evaluations.confidence.metrics.failure import Ranking
from mibench.io.probabilities import LARGEST_ZERO

Method = Literal["nll", "aurc", "ets", "none"]
METHODS = get_args(Method)

LIMITS = (1e-3, 1e3)
AURC_GRID = np.arange(1, 501) / 100


@dataclass(frozen=True)
class Calibration:
    """w₁ softmax(z/T) + w₂ softmax(z) + w₃/K."""

    temperature: float = 1.0
    weights: tuple[float, float, float] = (1.0, 0.0, 0.0)
    warning: str | None = None

    def log_probs(self, logits: Array) -> Array:
        logits = logits.astype(float)
        tempered = np.asarray(log_softmax(logits / self.temperature, axis=1))
        if self.weights[0] == 1:
            return tempered
        with np.errstate(divide="ignore"):
            first, second, third = np.log(self.weights)
        mixed = np.logaddexp(first + tempered, second + log_softmax(logits, axis=1))
        return np.asarray(np.logaddexp(mixed, third - math.log(logits.shape[1])))

    def for_ranking(self) -> "Calibration":
        """Without the uniform part, which changes no order of probabilities and would round the
        small ones away."""
        first, second, _ = self.weights
        share = first / (first + second) if first + second else 1.0
        return replace(self, weights=(share, 1 - share, 0.0))


def fit_nll(logits: Array, labels: Array) -> Calibration:
    """The NLL is convex in 1/T, so that its slope has one root.

    >>> fitted = fit_nll(np.array([[2.0, 0.0]] * 4), np.array([0, 0, 0, 1]))
    >>> round(fitted.temperature, 4)
    1.8205
    """
    relative = logits - logits[np.arange(len(labels)), labels, None].astype(float)

    def slope(log_temperature: float) -> float:
        return float(np.vdot(softmax(relative / math.exp(log_temperature), axis=1), relative))

    if not relative.any():
        return Calibration()
    if _rules_out_a_label(logits, labels):
        return _fit_brier(logits, labels)
    low, high = np.log(LIMITS)
    if slope(low) > 0 > slope(high):
        return Calibration(math.exp(brentq(slope, low, high, xtol=1e-12)))
    if slope(high) >= 0:
        cause = "on the validation rows the score is no better than chance"
        return Calibration(LIMITS[1], warning=f"the temperature hit its limit: {cause}")

    # Without an error, the NLL would claim certainty. Laplace's rule expects 1 error in n + 2.
    def excess(log_temperature: float) -> float:
        losses = logsumexp(relative / math.exp(log_temperature), axis=1)
        return float(-np.expm1(-losses).mean() - 1 / (len(labels) + 2))

    found = brentq(excess, low, high, xtol=1e-12) if excess(low) < 0 < excess(high) else 0.0
    warning = "the validation rows hold no error, so the probabilities are only roughly calibrated"
    return Calibration(math.exp(found), warning=warning)


def _rules_out_a_label(logits: Array, labels: Array) -> bool:
    """Whether a true class had a probability of exactly 0, so that the NLL is really infinite."""
    is_zero = logits == (least := logits.min())
    rows = is_zero[np.arange(len(labels)), labels]
    is_stand_in = least <= np.log(LARGEST_ZERO) + 1e-3 and is_zero.sum() > 1
    return bool(
        is_stand_in and rows.any() and np.allclose(logsumexp(logits[rows], axis=1), 0, atol=0.02)
    )


def _fit_brier(logits: Array, labels: Array) -> Calibration:
    def brier(temperature: float) -> float:
        probs = softmax(logits / temperature, axis=1)
        return float(np.vdot(probs, probs) - 2 * probs[np.arange(len(labels)), labels].sum())

    return Calibration(float(min(np.geomspace(0.1, 100, 121), key=brier)))


def fit_ets(logits: Array, labels: Array) -> Calibration:
    """First the temperature, and then the weights, both for the NLL."""
    scaled, rows = fit_nll(logits, labels), np.arange(len(labels))
    if (logits.argmax(axis=1) == labels).all():
        return scaled
    parts = [np.exp(each.log_probs(logits)[rows, labels]) for each in (scaled, Calibration())]
    likelihoods = np.column_stack([*parts, np.full(len(labels), 1 / logits.shape[1])])

    def loss(weights: Array) -> float:
        return float(-np.log((likelihoods @ weights).clip(1e-300)).mean())

    on_simplex = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    found = minimize(  # type: ignore[call-overload]
        loss, [0.9, 0.05, 0.05], bounds=[(0, 1)] * 3, constraints=on_simplex, tol=1e-12
    ).x.clip(0)
    first, second, third = (found / found.sum()).tolist()
    is_better = loss(found / found.sum()) < loss(np.array([1, 0, 0]))
    return replace(scaled, weights=(first, second, third)) if is_better else scaled


def fit_aurc(
    logits: Array, labels: Array, is_right: Array, rank: Callable[[Calibration], Array]
) -> Calibration:
    """The temperature from 0.01 to 5 with the least AURC. Of equals, the nearest to the NLL's."""
    areas = np.array([Ranking(rank(Calibration(t)), is_right).aurc() for t in AURC_GRID])
    best = AURC_GRID[areas <= areas.min() + 1e-15]
    temperature = float(best[np.abs(best - fit_nll(logits, labels).temperature).argmin()])
    is_at_limit = len(best) == 1 and temperature in AURC_GRID[[0, -1]]
    warning = f"the temperature hit its limit of {temperature:g}" if is_at_limit else None
    return Calibration(temperature, warning=warning)
