"""The few projections of two wide variables' features that depend on each other.

This is canonical correlation analysis by alternating regressions (Wold, 1966), one pair at a time.
Each regression is Bayesian, with a prior variance for each group of features that is learnt from
the evidence (MacKay, 1992). Groups that do not help drop out, so few rows are spent on them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from mibench.core.types import Array
from mibench.estimators.auto.features import Features
from mibench.estimators.canonical import LEAST_VARIANCE
from mibench.estimators.intervals import standard_error
from mibench.estimators.regression.problem import Problem

MOST_PAIRS = 8
FIRST_PRIOR = 0.25
"""The share of the target's variance that all groups together are first expected to explain."""

LEARNING_ROUNDS, REFITTING_ROUNDS = 8, 2
POWER_STEPS = 40
FALSE_ALARMS = 0.001
"""The chance that a pair without any dependence passes its test on the first fold."""

LEAST_NOISE = 1e-6


class Projections(NamedTuple):
    """(N, k) projections of each row, by a fit that left it out.

    Attributes:
        held_out, fitted: The Gaussian MI of each pair, on those rows and on the training rows.
    """

    u: Array
    v: Array
    held_out: Array
    fitted: Array


class _Weights(NamedTuple):
    """One side's projection, and the prior variance of each of its weights."""

    values: Array
    priors: Array


@dataclass
class _Moments:
    """The covariances of the features on some rows, less what earlier pairs explain."""

    grams: list[Array]
    cross: Array
    rows: int

    @classmethod
    def of(cls, x: Array, y: Array) -> "_Moments":
        return cls([x.T @ x / len(x), y.T @ y / len(y)], x.T @ y / len(x), len(x))

    def remove(self, a: Array, b: Array) -> None:
        """Regress a pair of projections of unit variance out of their sides' features."""
        of_x, of_y = self.grams[0] @ a, self.grams[1] @ b
        self.grams = [self.grams[0] - np.outer(of_x, of_x), self.grams[1] - np.outer(of_y, of_y)]
        self.cross = self.cross - np.outer(of_x, a @ self.cross)
        self.cross = self.cross - np.outer(self.cross @ b, of_y)


def dependent_projections(problem: Problem, rng: np.random.Generator) -> Projections | None:
    """The first fold chooses the pairs and their priors. None if it confirms no pair."""
    sides = Features.of(problem.x, rng), Features.of(problem.y, rng)
    pairs = _learnt_pairs(sides, problem)
    if not pairs:
        return None
    held_out, fitted = np.empty((2, len(problem), len(pairs))), []
    for train, test in problem.folds:
        moments, refitted = _Moments.of(*(side.values[train] for side in sides)), []
        for pair in pairs:
            refitted.append(pair := _alternate(moments, pair, REFITTING_ROUNDS))
            moments.remove(pair[0].values, pair[1].values)
        u, v = _projected(sides, refitted, train)
        held_out[:, test] = u[test], v[test]
        fitted.append(_gaussian_nats(u[train], v[train]))
    u, v = held_out
    return Projections(u, v, _gaussian_nats(u, v), np.mean(fitted, axis=0))


def _learnt_pairs(sides: tuple[Features, Features], problem: Problem) -> list[list[_Weights]]:
    train, test = problem.folds[0]
    groups = None if problem.groups is None else problem.groups[test]
    moments, pairs = _Moments.of(*(side.values[train] for side in sides)), list[list[_Weights]]()
    while len(pairs) < MOST_PAIRS:
        pair = _alternate(moments, _first_guess(moments, sides), LEARNING_ROUNDS, sides)
        u, v = (side[test, -1] for side in _projected(sides, [*pairs, pair], train))
        u, v = u - u.mean(), v - v.mean()
        if not np.mean(u * v) > -ndtri(FALSE_ALARMS) * standard_error(u * v, groups):
            break
        pairs.append(pair)
        moments.remove(pair[0].values, pair[1].values)
    return pairs


def _first_guess(moments: _Moments, sides: tuple[Features, Features]) -> list[_Weights]:
    """The leading pair under ridge penalties that give each group the same weight."""
    sizes = [np.bincount(side.groups) for side in sides]
    priors = [FIRST_PRIOR / (len(n) * n[side.groups]) for n, side in zip(sizes, sides, strict=True)]
    roots = [
        np.linalg.cholesky(gram + np.diag(1 / (moments.rows * prior)))
        for gram, prior in zip(moments.grams, priors, strict=True)
    ]
    white = solve_triangular(roots[0], moments.cross, lower=True)
    white = solve_triangular(roots[1], white.T, lower=True).T
    left, right = np.ones(len(roots[0])), np.ones(len(roots[1]))
    for _ in range(POWER_STEPS):  # The power method.
        right = _unit(white.T @ (left := _unit(white @ right)))
    return [
        _Weights(_unit(solve_triangular(root.T, axis), gram), prior)
        for root, axis, gram, prior in zip(roots, (left, right), moments.grams, priors, strict=True)
    ]


def _alternate(
    moments: _Moments,
    start: list[_Weights],
    rounds: int,
    learning: tuple[Features, Features] | None = None,
) -> list[_Weights]:
    """Regress each side's projection on the other's features in turn, and learn any priors.

    A fitted value holds a share of its own target, which the next regression would then find
    again. So that share, the mean leverage, is taken out, as if each row had been left out.
    """
    pair, width = list(start), len(start[0].values)
    joint = np.block([[moments.grams[0], moments.cross], [moments.cross.T, moments.grams[1]]])
    target = np.r_[np.zeros(width), pair[1].values]
    noise = 1 - (pair[0].values @ moments.cross @ pair[1].values) ** 2
    for side in (0, 1) * rounds:
        own, gram = slice(width, None) if side else slice(width), moments.grams[side]
        priors, error = pair[side].priors, max(noise, LEAST_NOISE) / moments.rows
        if not len(used := np.flatnonzero(priors > error / 20)):
            break
        penalties, weights = error / priors[used], np.zeros(len(priors))
        inverse = np.linalg.inv(gram[np.ix_(used, used)] + np.diag(penalties))
        weights[used] = inverse @ (joint[own] @ target)[used]
        determined = 1 - penalties * inverse.diagonal()
        if learning:
            groups = learning[side].groups
            counts = np.bincount(groups[used], determined, groups[-1] + 1)
            priors = (np.bincount(groups, weights**2) / counts.clip(LEAST_NOISE))[groups]
        pair[side] = _Weights(_unit(weights, gram), priors)
        fitted, leverage = np.zeros(len(joint)), determined.sum() / moments.rows
        fitted[own] = weights
        noise = (target - fitted) @ joint @ (target - fitted) / (1 - leverage)
        target = _unit(fitted - leverage * target, joint)
    return pair


def _projected(
    sides: tuple[Features, Features], pairs: list[list[_Weights]], train: Array
) -> list[Array]:
    """Each side's projections of all rows, made uncorrelated in turn on the training rows."""
    found = []
    for side, own in zip(sides, zip(*pairs, strict=True), strict=True):
        values = side.values @ np.column_stack([each.values for each in own])
        gram = values[train].T @ values[train] / len(train) + LEAST_NOISE * np.eye(len(own))
        found.append(solve_triangular(np.linalg.cholesky(gram), values.T, lower=True).T)
    return found


def _gaussian_nats(u: Array, v: Array) -> Array:
    correlations = (u * v).sum(0) / np.sqrt((u**2).sum(0) * (v**2).sum(0)).clip(LEAST_NOISE)
    return np.asarray(-np.log((1 - correlations**2).clip(LEAST_NOISE)) / 2)


def _unit(weights: Array, gram: Array | None = None) -> Array:
    """Scaled to unit variance; or 0 if earlier pairs have left only rounding errors of it."""
    square = float(weights @ (weights if gram is None else gram @ weights))
    has_variance = square > LEAST_VARIANCE * (weights @ weights)
    return np.asarray(weights / np.sqrt(square)) if has_variance else np.zeros_like(weights)
