"""The critic on a fixed sample, by cross-fitting: each row is scored by a fit to other rows."""

import numpy as np
import threadpoolctl

from mibench.core.errors import DivergedError
from mibench.core.networks.torch_state import TORCH_LOCK
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.estimators import intervals
from mibench.estimators.auto.candidates import Candidate
from mibench.estimators.auto.critic.bound import ceiling_nats
from mibench.estimators.auto.critic.folds import Design, Fold, PreparedVariable, fit_fold
from mibench.estimators.intervals import standard_error
from mibench.estimators.regression.problem import Problem
from mibench.estimators.splits import split, take, validation_split

FOLDS, FOLDS_FOR_MANY_ROWS = 4, 3
MANY_ROWS = 5000
VALIDATION_SHARE = 1 / 6
MOST_VALIDATION_ROWS = 2048
MOST_COLUMNS_ON_ONE_THREAD = 64
"""Threads gain little on so few, and on a busy machine they wait for each other at every step."""

NOT_CONVERGED = "the critic was still improving when its training ended (raise max_steps)"


def critic_candidates(problem: Problem, max_steps: int, to_beat: Candidate) -> list[Candidate]:
    """The critic's candidate, or none if it does not lead `to_beat` on the first fold."""
    threads = 1 if problem.width <= MOST_COLUMNS_ON_ONE_THREAD else None
    with TORCH_LOCK, threadpoolctl.threadpool_limits(threads):
        try:
            return _cross_fitted(problem, max_steps, to_beat)
        except DivergedError:  # The other models still stand.
            return []


def _cross_fitted(problem: Problem, max_steps: int, to_beat: Candidate) -> list[Candidate]:
    n, rng, groups = len(problem), problem.rng, problem.groups
    x, y = (PreparedVariable.of(side.values, rng) for side in (problem.x, problem.y))
    design = Design.for_sides(x, y, max_steps)
    folds: list[Fold] = []
    held_out, readings, leads, rise = np.empty(n), [], [], 0.0
    for test in split(n, [1] * (FOLDS if n < MANY_ROWS else FOLDS_FOR_MANY_ROWS), rng, groups):
        rest = np.setdiff1d(np.arange(n), test)
        parts = validation_split(
            len(rest), rng, take(groups, rest), VALIDATION_SHARE, MOST_VALIDATION_ROWS
        )
        train, validation = rest[parts[0]], rest[parts[1]]
        if min(map(len, (train, validation, test))) < 2:
            return []
        if not folds and to_beat.family == "projections":  # Networks are slow on such wide data.
            # InfoNCE is at most the logarithm of the number of rows, and slow to get near that.
            reach = min(to_beat.held_out[validation].mean(), np.log(len(validation)) / 2)
            design = design._replace(to_beat=float(reach))
        folds.append(fold := fit_fold(x, y, train, validation, design, rng))
        readings.append((fold.bound, scores := fold.terms(test)))
        held_out[test] = values = fold.bound.values(scores)
        leads.append(fold.bound.values(fold.terms(train[: len(test)])).mean() - values.mean())
        if len(folds) > 1:
            continue
        ahead = values - to_beat.held_out[test]
        if not fold.design.kinds or ahead.mean() + to_beat.overshoot < 0.5 * standard_error(ahead):
            return []
        # Later folds fit the kind of network that won the first.
        design = fold.design._replace(to_beat=-np.inf)
        # The learning curve matters only where nothing else leaves the upper end open.
        is_open = not fold.has_settled or ceiling_nats(readings) is not None
        if not is_open and len(half := _half(train, rng, groups)) > 1:
            smaller = fit_fold(x, y, half, validation, design, rng)
            gains = values - smaller.bound.values(smaller.terms(test))
            rise = _clear_mean(gains, take(groups, test))
    lead = max(0.0, float(np.mean(leads)))
    caveats = []
    if (ceiling := ceiling_nats(readings)) is not None:
        caveats.append(f"the critic is near its ceiling of about {to_bits(ceiling):.1f} bits")
    if not all(fold.has_settled for fold in folds):
        caveats.append(NOT_CONVERGED)
    shortfall = min(lead / 2, 0.15 * max(0.0, held_out.mean()))
    return [
        Candidate(
            "contrastive critic", "critic", held_out, shortfall, 0, max(lead, rise), (*caveats,)
        )
    ]


def _half(rows: Array, rng: np.random.Generator, groups: Array | None) -> Array:
    if groups is not None and len(np.unique(groups[rows])) < 2:
        return rows[:0]
    return np.asarray(rows[split(len(rows), [1, 1], rng, take(groups, rows))[0]])


def _clear_mean(values: Array, groups: Array | None) -> float:
    """Their mean, or 0 unless that is significantly positive."""
    interval = intervals.of_mean(values, groups)
    return float(values.mean()) if interval and interval[0] > 0 else 0.0
