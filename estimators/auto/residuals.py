"""Links that show only once a stronger dependence has been taken out.

If a block of columns is independent of the others, so is every function of it. So its residuals
and products are tested as its columns were. That finds a weak input beside a strong one, and
blocks that share their noise or a hidden switch.
"""

import numpy as np

from mibench.core.types import Array
from mibench.estimators.regression.bases import splines
from mibench.estimators.regression.problem import Columns, Problem
from mibench.estimators.regression.screening import joint_links, links

MOST_RESIDUALS = 64
MOST_PIECES = 24
ROWS_PER_FUNCTION = 12

Block = tuple[Array, Array]
"""The numbers of some columns of x, and of some of y."""


def residual_links(problem: Problem, blocks: list[Block]) -> tuple[Array, Array]:
    """Links of the columns of y: (x columns, y columns) with x, and (y, y) with each other."""
    x, y, groups = problem.x, problem.y, problem.groups
    across, within = np.zeros((x.width, y.width), bool), np.zeros((y.width, y.width), bool)
    owners = np.concatenate([in_y for _, in_y in blocks])
    if problem.has_labels or len(owners) > MOST_RESIDUALS:
        return across, within
    parts = [(x.select(in_x), y.select(in_y)) for in_x, in_y in blocks]
    residuals = np.hstack([_residuals(*part) for part in parts])
    if len(blocks[0][0]) < x.width:
        left = y.derived(residuals)
        across[:, owners] = links(x, left, groups) | joint_links(x, left, groups)
    if len(blocks) > 1:
        products = np.hstack([a.scores[:, :1] * b.scores for a, b in parts])
        both = y.derived(np.hstack([residuals, products]))
        found = links(both, both, groups).reshape(2, len(owners), 2, -1)
        within[np.ix_(owners, owners)] = found.any(axis=(0, 2))
    return across, within | within.T


def _residuals(x: Columns, y: Columns) -> Array:
    """Of an additive regression, on the columns or their normal scores, whichever fits better."""
    functions = len(x.values) // (ROWS_PER_FUNCTION * x.width)
    pieces = min(functions - 3, max(1, MOST_PIECES // x.width))
    fits = []
    for inputs, targets in ((x.standardized, y.standardized), (x.scores, y.scores)):
        basis = np.hstack([splines(each, pieces) for each in inputs.T]) if pieces > 0 else inputs
        gram = basis.T @ basis + 1e-8 * np.eye(basis.shape[1])
        residuals = targets - basis @ np.linalg.solve(gram, basis.T @ targets)
        fits.append((residuals, np.abs(residuals).mean(axis=0) / np.abs(targets).mean(axis=0)))
    (raw, raw_share), (ranked, ranked_share) = fits
    return np.asarray(np.where(raw_share < ranked_share, raw, ranked))
