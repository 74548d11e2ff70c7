"""Ridge regression, with each row predicted by the folds that leave it out."""

import numpy as np

from mibench.core.types import Array
from mibench.estimators.regression.problem import Problem

PENALTIES = (1e-9, 1e-5, 1e-3, 0.03, 0.3, 3.0, 30.0)
"""Of ridge regression, as multiples of the mean eigenvalue."""


def ridge(
    basis: Array, targets: Array, problem: Problem, penalties: tuple[float, ...] = PENALTIES
) -> tuple[Array, Array]:
    """For each penalty, (N, targets) predictions by the folds, and by a fit to all rows."""
    basis = np.hstack([basis - basis.mean(axis=0), np.ones((len(basis), 1))])
    gram, moments = basis.T @ basis, basis.T @ targets
    amounts = np.array(penalties)[:, None, None] * gram[:-1, :-1].trace() / len(gram) + 1e-12

    def predict(rows: Array, gram: Array, moments: Array) -> Array:
        if len(penalties) == 1:
            return np.asarray(
                rows @ np.linalg.solve(gram + amounts * np.eye(len(gram)), moments[None])
            )
        values, axes = np.linalg.eigh(gram)
        return np.asarray(rows @ (axes @ (axes.T @ moments / (values[:, None].clip(0) + amounts))))

    held_out = np.empty((len(penalties), *targets.shape))
    for _, test in problem.folds:
        rows = basis[test]
        held_out[:, test] = predict(rows, gram - rows.T @ rows, moments - rows.T @ targets[test])
    low, high = targets.min(axis=0), targets.max(axis=0)
    return held_out.clip(2 * low - high, 2 * high - low), predict(basis, gram, moments)
