"""Nearest neighbours, which assume nothing about the shape of a dependence among few columns."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import digamma

from mibench.core.types import Array
from mibench.estimators.auto.candidates import Candidate
from mibench.estimators.intervals import standard_error
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.neighbours.search import kth_distances
from mibench.estimators.neighbours.spaces import Exclusion, Space, jittered
from mibench.estimators.regression.problem import Columns, Problem

MOST_COLUMNS = 6
NEIGHBOURS = (16, 4, 1)
"""Four times as many neighbours see what a quarter of the rows would: a learning curve."""

SIGNIFICANT_RISE = 3.0
"""In standard errors, which are too small, since the terms of neighbouring rows are correlated."""

UNSEEN_BIAS = 0.025
"""The bias that no number of neighbours reveals, as a share of the value, up to 1 nat."""

DENSITY_NEIGHBOURS = 6
UNRESOLVED = "the dependence has finer detail than this many rows can show"


def neighbour_candidate(problem: Problem) -> Candidate:
    """KSG, or Ross's estimator if y is labels, with the largest k that loses nothing."""
    x, n = _space(problem.x), len(problem)
    if problem.y.is_labels:
        y, width = Space(n, (), codes := problem.y.values[:, 0]), problem.x.width
        most = float(np.median(np.bincount(codes)[codes])) / 1.5
    else:
        y, width, most = _space(problem.y), problem.width, n / 10

    def local(k: int) -> Array:
        """A row without a neighbour scores 0."""
        terms = Points(x, y, Space(n), Exclusion(problem.groups)).terms(k)
        return np.bincount(terms.rows, terms.values, n)

    counts = [k for k in NEIGHBOURS if k <= max(4, most)]
    values, rise, gain = local(counts[0]), 0.0, 0.0
    for k in counts[1:]:
        finer = local(k)
        gain, error = float((finer - values).mean()), standard_error(finer - values)
        if abs(gain) >= SIGNIFICANT_RISE * error:
            values, rise = finer, max(gain, 0.0)
        else:  # The finest scale is too noisy to help, unless it is clearly different.
            values = (values + finer) / 2 if rise or k > 1 else values
            rise = max(gain, 0.0) if rise else 0.0
    # The bias falls as k^(2/d) where the density is smooth, and as k^(1/d) at its edges.
    shortfall = rise / (4 ** (2 / max(2, width)) - 1) / 2
    bias = UNSEEN_BIAS * min(1.0, max(0.0, float(values.mean())))
    doubt = max(3 * shortfall, gain / 2) + bias
    caveats = (UNRESOLVED,) if rise > max(0.15, 0.12 * values.mean()) else ()
    name = "nearest neighbours"
    return Candidate(name, "neighbours", values, shortfall, bias, doubt, caveats, False)


def residual_candidate(problem: Problem, y_surprisals: Array, residuals: Array) -> Candidate:
    """I(X; Y) = h(Y) − h(R) + I(X; R), for one column y and its residuals R = y − g(x).

    A good regression g leaves little dependence for the neighbours to measure, so that a nearly
    deterministic relation is no harder than a weak one.

    Args:
        y_surprisals: −log p(y) for each row.
    """
    rest = neighbour_candidate(problem.on(problem.x, problem.y.derived(residuals)))
    gains = y_surprisals - surprisals(residuals, problem.groups)
    method = "spline regression and nearest neighbours"
    return replace(rest, method=method, held_out=rest.held_out + gains)


def _space(side: Columns) -> Space:
    return Space.of(jittered(side.untied_scores, side.rng))


def surprisals(column: Array, groups: Array | None) -> Array:
    """−log p at each value, whose mean is the entropy estimate of Kozachenko and Leonenko."""
    line, exclusion = Space.of(column[:, None]), Exclusion(groups)
    distances = kth_distances(line, np.full(len(column), DENSITY_NEIGHBOURS), exclusion)
    distances += 1e-14 * math.sqrt(np.mean(column**2)) + 1e-300
    others = exclusion.possible_neighbours(line)
    return np.asarray(np.log(2 * distances) + digamma(others + 1) - digamma(DENSITY_NEIGHBOURS))
