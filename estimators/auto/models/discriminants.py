"""A Gaussian for each class: discriminant analysis, with the class means shrunk together."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar

from mibench.core.types import Array
from mibench.estimators.auto.candidates import Candidate, floored
from mibench.estimators.regression.components import is_surely_gaussian, principal_components
from mibench.estimators.regression.problem import Problem

ROWS_PER_COMPONENT = 4
MOST_QUADRATIC_WORK = 1e9
MOST_CELLS = 3e7
MOST_CALIBRATION_CELLS = 3e5

Predict = Callable[[Array], Array]
"""Gives (N, classes) log-likelihoods, up to a constant for each row."""

Fit = Callable[[Array, Array, int], Predict]
"""Fits to rows, their class numbers, and the number of classes."""


def discriminant_candidates(problem: Problem, codes: Array) -> Iterator[Candidate]:
    """Models of the classes `codes` given the columns of x, on several numbers of components."""
    n, classes = len(problem), codes.max() + 1
    if n * classes > MOST_CELLS:
        return
    for scale, columns in (("", problem.x.standardized), (" of ranks", problem.x.scores)):
        components = principal_components(columns)
        most = min(components.width, max(1, n // ROWS_PER_COMPONENT))
        widths = {min(m, most) for m in (8, 24, 64, 256, *components.latent_widths())}
        for width in sorted(widths):
            rows = components.values[:, :width]
            linear = classifier_candidate(
                f"linear discriminant{scale}", _linear, rows, codes, problem
            )
            residuals = rows - _class_moments(rows, codes, classes)[1][codes]
            is_whole = width == problem.x.width
            yield replace(linear, fits_well=is_whole and is_surely_gaussian(residuals, problem.rng))
            if n * classes * width**2 <= MOST_QUADRATIC_WORK and n > 3 * classes * width:
                name = f"quadratic discriminant{scale}"
                yield classifier_candidate(name, _quadratic, rows, codes, problem)


def classifier_candidate(
    name: str, fit: Fit, rows: Array, codes: Array, problem: Problem
) -> Candidate:
    """Cross-fit a classifier, and calibrate it by one temperature."""
    n, counts = len(rows), np.bincount(codes)
    log_prior, evidence, in_sample = np.log(counts / n), np.empty((n, len(counts))), None
    for train, test in problem.folds:
        predict = fit(rows[train], codes[train], len(counts))
        evidence[test] = predict(rows[test])
        if in_sample is None:
            seen = train[: max(2000, len(test))]
            in_sample = seen, predict(rows[seen])

    def log_ratios(evidence: Array, codes: Array, sharpness: float) -> Array:
        logits = sharpness * (evidence - evidence.max(axis=1, keepdims=True)).clip(-200)
        marginal = np.exp(logits.clip(-60), dtype=np.float32) @ np.exp(log_prior)
        return floored(logits[np.arange(len(codes)), codes] - np.log(marginal), n)

    some = problem.rng.permutation(n)[: max(500, int(MOST_CALIBRATION_CELLS / len(counts)))]
    sharpness = minimize_scalar(
        lambda each: -log_ratios(evidence[some], codes[some], each).mean(),
        bounds=(0, 8),
        options={"xatol": 0.02},
    ).x
    held_out = log_ratios(evidence, codes, sharpness)
    assert in_sample is not None
    seen, seen_evidence = in_sample
    lead = log_ratios(seen_evidence, codes[seen], sharpness).mean() - held_out[seen].mean()
    shortfall = max(0.0, float(lead)) / 2
    return Candidate(name, "linear", held_out, shortfall, doubt=shortfall / 2)


def _class_moments(rows: Array, codes: Array, classes: int) -> tuple[Array, Array, Array]:
    """Each class's size and mean, and the pooled covariance within the classes."""
    sizes = np.bincount(codes, minlength=classes)
    sums = np.column_stack([np.bincount(codes, column, classes) for column in rows.T])
    means = sums / sizes.clip(1)[:, None]
    residuals = rows - means[codes]
    within = residuals.T @ residuals / max(1, len(rows) - np.count_nonzero(sizes))
    return sizes, means, within + 1e-9 * np.eye(rows.shape[1])


def _linear(rows: Array, codes: Array, classes: int) -> Predict:
    """The predictive density of probabilistic LDA (Ioffe, 2006), whose class means are random."""
    sizes, means, within = _class_moments(rows, codes, classes)
    n, width = rows.shape
    spreads, axes = eigh((means.T * sizes) @ means, within)
    # Only directions in which the means differ by more than chance makes them.
    kept = spreads >= min(spreads[-1], (math.sqrt(width) + math.sqrt(classes - 1)) ** 2)
    axes = axes[:, kept]
    centres = means @ axes
    weights = np.sqrt(sizes) / np.sqrt(sizes).sum()
    between = (weights @ (centres**2 - 1 / sizes.clip(1)[:, None])).clip(1 / n)
    shrinkage = between * sizes[:, None] / (between * sizes[:, None] + 1)
    precisions, centres = 1 / (1 + between * (1 - shrinkage)), shrinkage * centres
    heights = (np.log(precisions) - precisions * centres**2).sum(axis=1) / 2

    def predict(new: Array) -> Array:
        points = new @ axes
        return np.asarray(
            points @ (precisions * centres).T - points**2 @ precisions.T / 2 + heights
        )

    return predict


def _quadratic(rows: Array, codes: Array, classes: int) -> Predict:
    """Each class's covariance counts the pooled one as a few more rows."""
    sizes, means, within = _class_moments(rows, codes, classes)
    prior_rows, whiteners = rows.shape[1] + 1, []
    for code, size in enumerate(sizes):
        residuals = rows[codes == code] - means[code]
        covariance = (residuals.T @ residuals + prior_rows * within) / (size + prior_rows)
        whiteners.append(np.linalg.inv(np.linalg.cholesky(covariance)).T)

    def predict(new: Array) -> Array:
        return np.column_stack(
            [
                np.log(whitener.diagonal()).sum() - (((new - mean) @ whitener) ** 2).sum(axis=1) / 2
                for mean, whitener in zip(means, whiteners, strict=True)
            ]
        )

    return predict
