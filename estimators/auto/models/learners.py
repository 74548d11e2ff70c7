"""Models from scikit-learn: logistic regression, and boosted trees."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.results import PointwiseEstimate
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators.auto.candidates import Candidate, floored
from mibench.estimators.auto.models.discriminants import Predict, classifier_candidate
from mibench.estimators.auto.models.regression import Summary
from mibench.estimators.regression.bases import polynomial_count, polynomials
from mibench.estimators.regression.problem import Problem

MOST_LOGISTIC_WORK = 3e7
"""Rows × classes × columns."""

MOST_PRODUCTS = 60
MOST_TREE_CLASSES = 8
MOST_TREE_COLUMNS = 64
FEWEST_TREE_ROWS = 150


def logistic_candidates(problem: Problem, codes: Array) -> Iterator[Candidate]:
    """The estimator `pvi` at its defaults, on the columns and on a few of their products."""
    from mibench.estimators.pointwise.pvi import Pvi

    x, n, classes = problem.x, len(problem), codes.max() + 1
    inputs = {"logistic regression": x.standardized}
    if degrees := [
        d for d in (2, 3) if polynomial_count(x.width, d) * classes <= 2 * MOST_PRODUCTS
    ]:
        inputs["polynomial logistic regression"] = polynomials(x.scores, degrees[-1])
    for name, columns in inputs.items():
        if n * classes * (columns.shape[1] + 60) > MOST_LOGISTIC_WORK or 5 * classes > n:
            continue
        try:
            estimate = Pvi().estimate(PairedData.of(columns, codes, problem.groups), problem.rng)
        except UnsupportedError:
            continue
        assert isinstance(estimate, PointwiseEstimate)
        # By Akaike's argument, with the 60% of the rows that each fit trains on.
        parameters = (classes - 1) * (columns.shape[1] + 1)
        doubt = min(parameters / (1.2 * n), 0.25 * max(0.0, estimate.pointwise_nats.mean()))
        yield Candidate(name, "linear", floored(estimate.pointwise_nats, n), doubt / 2, doubt=doubt)


def tree_candidates(problem: Problem, codes: Array) -> Iterator[Candidate]:
    if not _suits_trees(problem) or codes.max() >= MOST_TREE_CLASSES:
        return
    from sklearn.ensemble import HistGradientBoostingClassifier

    def fit(rows: Array, known: Array, classes: int) -> Predict:
        counts = np.bincount(known, minlength=classes)
        kept = counts[known] >= 8  # Early stopping needs each class among its validation rows.
        if np.count_nonzero(counts >= 8) < 2:
            return lambda new: np.zeros((len(new), classes))
        model = HistGradientBoostingClassifier(**_settings(problem)).fit(rows[kept], known[kept])

        def predict(new: Array) -> Array:
            evidence, shares = np.zeros((len(new), classes)), counts[model.classes_] / kept.sum()
            evidence[:, model.classes_] = np.log(model.predict_proba(new).clip(1e-9) / shares)
            return evidence

        return predict

    candidate = classifier_candidate("boosted trees", fit, problem.x.standardized, codes, problem)
    # Trees fit their training rows closely, so their lead there says little about the truth.
    yield replace(candidate, family="trees", shortfall=0.0, doubt=2 * candidate.shortfall)


def tree_summaries(problem: Problem) -> Iterator[Summary]:
    """Predictions of y's normal scores."""
    if not _suits_trees(problem):
        return
    from sklearn.ensemble import HistGradientBoostingRegressor

    x, target, predictions = problem.x.standardized, problem.y.scores[:, 0], np.empty(len(problem))
    for train, test in problem.folds:
        model = HistGradientBoostingRegressor(**_settings(problem)).fit(x[train], target[train])
        predictions[test] = model.predict(x[test])
    yield Summary("boosted trees", predictions, target - predictions, 0.0)


def _suits_trees(problem: Problem) -> bool:
    return 1 < problem.x.width <= MOST_TREE_COLUMNS and len(problem) >= FEWEST_TREE_ROWS


def _settings(problem: Problem) -> dict[str, Any]:
    return {
        "learning_rate": 0.2,
        "max_iter": 80,
        "max_leaf_nodes": 16,
        "min_samples_leaf": 8,
        "l2_regularization": 1.0,
        "early_stopping": True,
        "validation_fraction": 0.15,
        "n_iter_no_change": 8,
        "random_state": int(problem.rng.integers(2**31)),
    }
