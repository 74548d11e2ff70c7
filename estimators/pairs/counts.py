"""The MI of a table of counts, without the bias of its plug-in value."""

import math

import numpy as np
from scipy.special import xlogy

from mibench.core.columns import class_codes
from mibench.core.types import Array
from mibench.estimators.classical.discrete import plug_in

ROWS_PER_CELL = 10
RATIO_GRID_SIZE = 80
NEWTON_STEPS = 50
LEAST_GAIN = 1e-12
STEP_SIZES = (1, 0.5, 0.2, 0.05, 0)


def table_nats(a: Array, b: Array, cells: Array) -> float:
    """From the numbers of each row's classes, and of its cell. A full table is Miller's (1955)."""
    if is_sparse(cells):
        return _empirical_bayes(a, b, cells)
    return float(plug_in(a, b) - (cells.max() - a.max() - b.max()) / (2 * len(a)))


def is_sparse(cells: Array) -> bool:
    sizes = np.bincount(cells)
    return len(sizes) > max(4, len(cells) / ROWS_PER_CELL) or np.sum(sizes == 1) > len(cells) / 50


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
    from scipy.optimize import nnls  # It is slow to load.

    weights, roots = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1]), np.sqrt(shares)
    for _ in range(NEWTON_STEPS):
        slopes = likelihoods / (likelihoods @ weights + 1e-300)[:, None]
        system = np.vstack([roots[:, None] * (slopes - 2), np.ones(len(weights))])
        target = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(weights))[0]
        trials = [weights + size * (target / target.sum() - weights) for size in STEP_SIZES]
        fits = np.log(trials @ likelihoods.T + 1e-300) @ shares
        if fits.max() - fits[-1] < LEAST_GAIN:
            break
        weights = trials[fits.argmax()]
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
