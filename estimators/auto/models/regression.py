"""Cross-fitted regressions of one column on others, whose predictions summarise those others."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from mibench.core.types import Array
from mibench.estimators.auto.candidates import EXACT, Candidate, training_shortfall
from mibench.estimators.auto.models.neighbours import residual_candidate, surprisals
from mibench.estimators.regression.bases import bases_for, splines
from mibench.estimators.regression.problem import Problem
from mibench.estimators.regression.ridge import PENALTIES, ridge

SPLINE_PIECES = (1, 3, 6, 12, 24, 48, 96, 192, 384)
ROWS_PER_PIECE = 8
TARGET_PIECES = (4, 12)
MOST_AGREEING_RANKS = 0.9
LEAST_EXPLAINED_NATS = 0.005


class Summary(NamedTuple):
    """Each row's prediction by a fit without it.

    Attributes:
        residuals: Of the transform of y that was predicted.
        shortfall: In nats, what the regression loses by learning from so few rows.
    """

    method: str
    predictions: Array
    residuals: Array
    shortfall: float

    @property
    def explained_nats(self) -> float:
        """A robust form of −½ log(1 − R²)."""
        target = self.predictions + self.residuals
        return _log_spread(target - target.mean()) - _log_spread(self.residuals)


def summaries(problem: Problem) -> list[Summary]:
    """The best predictions of y's normal scores, and of the transform of y that is easiest.

    That transform is found as in ACE (Breiman and Friedman, 1985). It undoes a skewed scale, and
    turns a dependence of the spread into one of the mean.
    """
    targets = _transforms(problem)
    best: dict[int, Summary] = {}
    for method, basis in bases_for(problem.x):
        by_penalty, fitted = ridge(basis, targets, problem)
        errors = [(targets - each).T @ (targets - each) for each in by_penalty]
        easiest = min(
            (eigh(each, subset_by_index=(0, 0)) for each in errors), key=lambda e: e[0][0]
        )
        for index, weights in enumerate([np.eye(targets.shape[1])[0], easiest[1][:, 0]]):
            target = targets @ weights
            chosen = int(np.argmin([weights @ each @ weights for each in errors]))
            summary = _summary(
                method, target, by_penalty[chosen] @ weights, fitted[chosen] @ weights
            )
            if index not in best or summary.explained_nats > best[index].explained_nats + 0.002:
                best[index] = summary
    if abs(np.corrcoef(best[0].predictions, best[1].predictions)[0, 1]) > 0.98:
        best = {0: max(best.values(), key=lambda summary: summary.explained_nats)}
    return [each for each in best.values() if each.explained_nats > LEAST_EXPLAINED_NATS]


def follows_a_wavy_curve(problem: Problem) -> bool:
    """Whether one column changes little between rows that are next to each other in the other."""
    x, y = problem.x.scores[:, 0], problem.y.scores[:, 0]
    steps = min(np.diff(b[a.argsort()]).var() / (2 * b.var()) for a, b in ((x, y), (y, x)))
    return bool(steps < (1 - np.mean(x * y) ** 2) / 2)


def curve_candidates(problem: Problem) -> Iterator[Candidate]:
    """For one column a side: a spline through the points, in the direction that fits better."""
    curves, x_ranks, y_ranks = [], problem.x.ranks, problem.y.ranks
    agreeing = max(np.mean(x_ranks == each) for each in (y_ranks, len(problem) - 1 - y_ranks))
    for way in (problem, problem.swapped()):
        if not way.y.has_ties.any():
            raw, scores = way.y.standardized[:, 0], way.y.untied_scores[:, 0]
            on_raw = _best_spline(way.x.standardized[:, 0], raw, way)
            curves.append((on_raw, way, surprisals(raw, problem.groups)))
            on_scores = _best_spline(way.x.scores[:, 0], scores, way)
            curves.append((on_scores, way, (scores**2 + math.log(2 * math.pi)) / 2))
    for curve, way, y_surprisals in sorted(curves, key=lambda each: -each[0].explained_nats)[:2]:
        if curve.explained_nats > 0.3:
            candidate = residual_candidate(way, y_surprisals, curve.residuals)
            yield replace(
                candidate,
                shortfall=candidate.shortfall + curve.shortfall,
                doubt=candidate.doubt + curve.shortfall,
                caveats=(EXACT,) if agreeing > MOST_AGREEING_RANKS else candidate.caveats,
            )


def _best_spline(x: Array, y: Array, problem: Problem) -> Summary:
    best, stale = None, 0
    for pieces in SPLINE_PIECES:
        basis = splines(x, pieces)
        by_penalty, fitted = ridge(basis, y[:, None], problem, PENALTIES[:1])
        curve = _summary("spline", y, by_penalty[0][:, 0], fitted[0][:, 0])
        stale = 0 if best is None or curve.explained_nats > best.explained_nats else stale + 1
        best = best if best and stale else curve
        has_fitted = best.explained_nats > 0.5 and stale == 2
        if has_fitted or 2 * pieces * ROWS_PER_PIECE > len(x):
            break
    assert best is not None
    return best


def _transforms(problem: Problem) -> Array:
    """Orthonormal functions of y, of which the first is its normal scores."""
    scores, raw = problem.y.scores, problem.y.standardized
    ends, pieces = np.quantile(raw, [0.01, 0.99]), int(np.clip(len(raw) // 100, *TARGET_PIECES))
    functions = np.hstack([scores, raw, splines(raw[:, 0].clip(*ends), pieces)])
    functions -= functions.mean(axis=0)
    first = functions[:, :1] / np.linalg.norm(functions[:, 0])
    axes, lengths, _ = np.linalg.svd(functions - first @ (first.T @ functions), full_matrices=False)
    return np.hstack([first, axes[:, lengths > 1e-6 * math.sqrt(len(scores))]])


def _summary(method: str, target: Array, held_out: Array, fitted: Array) -> Summary:
    shortfall = training_shortfall(-_log_spread(target - fitted), -_log_spread(target - held_out))
    return Summary(method, held_out, target - held_out, shortfall)


def _log_spread(residuals: Array) -> float:
    """The logarithm of their root mean square, with the largest 2% cut down to size."""
    squares = residuals**2
    return math.log(squares.clip(max=np.quantile(squares, 0.98)).mean() + 1e-300) / 2
