"""Removing what a condition says about the mean and the spread of some measurements.

For each value of the condition this is an invertible map, so it keeps the conditional MI.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mibench.core.types import Array
from mibench.estimators.regression.bases import MOST_FUNCTIONS, bases_for
from mibench.estimators.regression.problem import Columns, Problem
from mibench.estimators.regression.ridge import ridge
from mibench.estimators.regression.screening import joint_links, links

NEEDED_GAIN = 2.0
"""The held-out log-likelihood, over all rows, by which a regression must beat a simpler one."""

NEEDED_SPREAD_GAIN = 3.0
MOST_SCREENED_TARGETS = 32
QUICK_FUNCTIONS = 80


class Adjusted(NamedTuple):
    """Increasing functions of the columns, each written as mean + spread × residual."""

    means: Array
    spreads: Array
    residuals: Array


def adjusted(problem: Problem, is_quick: bool = False) -> Adjusted:
    """The columns of y, adjusted for the condition x.

    Each column is taken as it is or as normal scores, whichever the condition predicts better.
    A quick fit tries fewer and smaller sets of functions.
    """
    y, width = problem.y, problem.y.width
    targets = np.hstack([y.scores, y.standardized])
    means, gains = best_regression(problem, targets, NEEDED_GAIN, is_quick)
    # Equal ranks, as of a growing sum and its last value, would hide all that the values add.
    has_no_ranks_left = np.median(np.abs(targets - means)[:, :width], axis=0) < 1e-3
    is_raw = (gains[width:] >= gains[:width]) | has_no_ranks_left
    chosen = np.arange(width) + width * is_raw
    means, residuals = means[:, chosen], (targets - means)[:, chosen]
    sizes = np.abs(residuals)
    log_sizes = np.log(sizes + 0.1 * np.median(sizes, axis=0) + 1e-300)
    sized = problem.on(problem.x, y.derived(log_sizes))
    log_spreads, _ = best_regression(
        sized, log_sizes - log_sizes.mean(axis=0), NEEDED_SPREAD_GAIN, is_quick
    )
    spreads = np.exp(log_spreads.clip(-5, 5))
    return Adjusted(means, spreads, residuals / spreads)


def best_regression(
    problem: Problem, targets: Array, needed_gain: float, is_quick: bool = False
) -> tuple[Array, Array]:
    """Regress centred functions of y on x, by the model that cross-validation prefers for each.

    Returns:
        The fitted values, which are 0 if no model helps, and the held-out gain in log-likelihood.
    """
    n, every = len(targets), np.arange(targets.shape[1])
    fitted, gains = np.zeros_like(targets), np.zeros(len(every))
    for basis in _bases(problem, is_quick):
        held_out, in_sample = ridge(basis, targets, problem)
        by_penalty = n * (_log_error(targets) - _log_error(targets - held_out))
        best = by_penalty.argmax(axis=0)
        for column in np.flatnonzero(by_penalty[best, every] > gains + needed_gain):
            fitted[:, column] = in_sample[best[column], :, column]
            gains[column] = by_penalty[best[column], column]
    return fitted, gains


def _bases(problem: Problem, is_quick: bool) -> Iterator[Array]:
    """Those on the columns of x that clearly matter come first, and then those on all."""
    x, y, views = problem.x, problem.y, [problem.x]
    if x.width > 2 and y.width <= MOST_SCREENED_TARGETS and not is_quick:
        linked = links(x, y, problem.groups) | joint_links(x, y, problem.groups)
        if 0 < len(chosen := np.flatnonzero(linked.any(axis=1))) < x.width:
            views.insert(0, x.select(chosen))
    most = QUICK_FUNCTIONS if is_quick else MOST_FUNCTIONS
    for view in views:
        yield from (basis for name, basis in bases_for(view, most) if _is_useful(name, view))


def _is_useful(name: str, x: Columns) -> bool:
    """Splines already fit any curve in one column, and a line fits any function of indicators."""
    if x.has_ties.all() and np.isin(x.values, (0, 1)).all() and x.width > 6:
        return name == "linear regression"
    return x.width > 1 or name != "kernel regression"


def _log_error(residuals: Array) -> Array:
    return np.asarray(np.log((residuals**2).mean(axis=-2) + 1e-300) / 2)
