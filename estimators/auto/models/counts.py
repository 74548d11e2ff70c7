"""The table of counts, for two variables that both repeat as labels do."""

import math

import numpy as np
from scipy.optimize import nnls
from scipy.special import xlogy

from mibench.core.columns import class_codes
from mibench.core.types import Array
from mibench.estimators.auto.candidates import Candidate
from mibench.estimators.classical.discrete import plug_in

ROWS_PER_CELL = 10
PRIOR_ROWS = 10.0 ** np.arange(-2, 6.1, 0.5)
RATIO_GRID_SIZE = 80
NEWTON_STEPS = 50
STEP_SIZES = (1, 0.5, 0.2, 0.05, 0)


def count_candidate(a: Array, b: Array, groups: Array | None) -> Candidate:
    """For the class numbers `a` and `b`."""
    n, cells = len(a), class_codes(a * (b.max() + 1) + b)
    in_cell, in_a, in_b, in_all = (_others_in(each, groups) for each in (cells, a, b, 0 * a))
    # Each row is predicted from the others, with `prior` rows added that follow the marginal.
    lifts = in_cell * in_all / in_b.clip(1)
    held_out = max(
        (np.log((np.where(in_b, lifts, in_a) + prior) / (in_a + prior)) for prior in PRIOR_ROWS),
        key=np.sum,
    )
    # A marginal without the row itself makes its class seem rarer, by 1/(2·size) nats on average.
    classes = min(a.max(), b.max()) + 1
    held_out *= max(0.5, 1 - classes / (2 * n * math.log(max(2, classes))))
    is_sparse = cells.max() + 1 > max(4, n / ROWS_PER_CELL) or np.mean(in_cell == 0) > 0.02
    if groups is not None:
        nats = (plug_in(a, b) + held_out.mean()) / 2
    elif is_sparse:
        nats = max(_empirical_bayes(a, b, cells), held_out.mean())
    else:  # Miller (1955).
        nats = plug_in(a, b) - (cells.max() - a.max() - b.max()) / (2 * n)
    shortfall = min(nats, math.log(classes)) - held_out.mean()
    unseen = float(np.mean((in_a == 0) | (in_b == 0)))  # The share of classes not yet met.
    doubt = abs(shortfall) / 4 + 1.5 * unseen * max(0.0, nats) + 1 / n
    return Candidate("table of counts", "counts", held_out, shortfall, doubt=doubt)


def _others_in(codes: Array, groups: Array | None) -> Array:
    """For each row, how many rows outside its own group have its code."""
    own = np.arange(len(codes)) if groups is None else class_codes(groups * len(codes) + codes)
    return np.asarray(np.bincount(codes)[codes] - np.bincount(own)[own])


def _empirical_bayes(a: Array, b: Array, cells: Array) -> float:
    """The posterior mean of the MI, for a table that is too sparse for Miller's correction.

    A cell's count is Poisson with mean e·r, where e is its count under independence. The law of the
    ratios r is fitted by maximum likelihood (Kiefer and Wolfowitz, 1956), and the MI is the sum of
    e·E[r log r] over the cells, divided by the number of rows.
    """
    counts, expected, cell_weights = _kinds_of_cell(a, b, cells)
    ratios = np.r_[0, 1, np.geomspace(0.03, 2 * (counts / expected).max(), RATIO_GRID_SIZE)]
    means = expected[:, None] * ratios
    log_likelihoods = xlogy(counts[:, None], means) - means
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
    prior = _mixing_weights(likelihoods, cell_weights / cell_weights.sum())
    posteriors = likelihoods * prior / (likelihoods @ prior + 1e-300)[:, None]
    mass = (cell_weights * expected) @ posteriors
    rows = mass @ ratios
    return float(mass @ xlogy(ratios, ratios) / rows - math.log(rows / mass.sum()))


def _mixing_weights(likelihoods: Array, shares: Array) -> Array:
    """Those of greatest likelihood, by constrained Newton steps (Wang, 2007). EM is far slower."""
    weights, roots = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1]), np.sqrt(shares)
    for _ in range(NEWTON_STEPS):
        slopes = likelihoods / (likelihoods @ weights + 1e-300)[:, None]
        system = np.vstack([roots[:, None] * (slopes - 2), np.ones(len(weights))])
        target = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(weights))[0]
        trials = [weights + size * (target / target.sum() - weights) for size in STEP_SIZES]
        weights = max(trials, key=lambda each: shares @ np.log(likelihoods @ each + 1e-300))
    return weights


def _kinds_of_cell(a: Array, b: Array, cells: Array) -> tuple[Array, Array, Array]:
    """Each distinct count and expected count (to 5%), with the number of such cells."""
    n, (_, first, counts) = len(a), np.unique(cells, return_index=True, return_counts=True)
    (a_sizes, a_many), (b_sizes, b_many) = (
        np.unique(np.bincount(side), return_counts=True) for side in (a, b)
    )
    filled = np.bincount(a)[a[first]] * np.bincount(b)[b[first]] / n
    # The empty cells are all cells less the filled ones.
    expected = np.r_[filled, filled, np.outer(a_sizes, b_sizes).ravel() / n]
    weights = np.r_[np.ones(len(filled)), -np.ones(len(filled)), np.outer(a_many, b_many).ravel()]
    observed = np.r_[counts, np.zeros(len(expected) - len(counts))]
    kinds = class_codes(np.column_stack([observed, np.round(np.log(expected) * 20)]))
    many, is_first = np.bincount(kinds, weights), np.unique(kinds, return_index=True)[1]
    exists = many > 0.5
    mean_expected = np.bincount(kinds, weights * expected)[exists] / many[exists]
    return observed[is_first][exists], mean_expected, many[exists]
