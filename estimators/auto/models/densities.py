"""Candidates from a joint density: its form is chosen on the first fold, and then cross-fitted."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammaln, stdtrit

from mibench.core.types import Array
from mibench.estimators.auto.candidates import Candidate, floored
from mibench.estimators.auto.models.marginals import check_ratios, log_mean_ratios
from mibench.estimators.intervals import standard_error
from mibench.estimators.mixtures import JointDensity, fit_gaussians, fit_student
from mibench.estimators.regression.components import is_surely_gaussian
from mibench.estimators.regression.normality import negentropy
from mibench.estimators.regression.problem import Problem

COMPONENT_COUNTS = (1, 2, 3, 5, 8, 12, 18, 28, 44)
MOST_MIXTURE_COLUMNS = 30
MOST_STUDENT_COLUMNS = 128
DEGREES_OF_FREEDOM = (20, 10, 6, 4, 3, 2, 1)
JITTER = 0.2
"""In ranks. Without it, columns whose ranks agree would seem to be equal."""

MOST_FITTED_ROWS = 6000
MOST_CHECKED_TERMS = 2e7
MISFIT = "the dependence is too strong to verify with this many rows, and no density fits it well"

Fitter = Callable[[Array], JointDensity]


def student_candidates(problem: Problem, to_beat: Candidate) -> Iterator[Candidate]:
    """Student's t copula, for columns whose extremes come together."""
    n, train = len(problem), problem.folds[0][0][:MOST_FITTED_ROWS]
    if problem.width > min(MOST_STUDENT_COLUMNS, n // 5):
        return
    ranks = np.hstack([problem.x.ranks, problem.y.ranks])
    jitter = JITTER * problem.rng.uniform(-1, 1, ranks.shape)
    best: tuple[float, float, Array, JointDensity] | None = None
    for dof in DEGREES_OF_FREEDOM:
        scores = stdtrit(dof, (np.arange(n) + 0.5) / n)
        height = gammaln((dof + 1) / 2) - gammaln(dof / 2) - math.log(dof * math.pi) / 2
        marginal = height - (dof + 1) / 2 * np.log1p(scores**2 / dof).mean()
        rows = scores[ranks] + jitter * np.gradient(scores)[ranks]
        fitted = fit_student(rows[train], dof)
        likelihood = fitted.log_density(rows).mean() - problem.width * marginal
        if best and likelihood < best[0]:
            break
        best = likelihood, dof, rows, fitted
    if best and best[1] < DEGREES_OF_FREEDOM[0]:
        fitter = functools.partial(fit_student, dof=best[1])
        yield from _cross_fitted("Student t copula", problem, best[2], fitter, best[3], to_beat)


def mixture_candidates(problem: Problem, to_beat: Candidate) -> Iterator[Candidate]:
    """Gaussian mixtures of the normal scores, and of the columns as they are."""
    x, y, (train, test) = problem.x, problem.y, problem.folds[0]
    if problem.width > MOST_MIXTURE_COLUMNS:
        return
    scales = {"Gaussian mixture of ranks": np.hstack([x.untied_scores, y.untied_scores])}
    if not (x.has_ties.any() or y.has_ties.any()):
        scales["Gaussian mixture"] = np.hstack([x.standardized, y.standardized])
    for name, rows in scales.items():
        if chosen := _choose_mixture(rows[train[:MOST_FITTED_ROWS]], rows[test], problem.rng):
            yield from _cross_fitted(name, problem, rows, *chosen, to_beat)


def _choose_mixture(
    train: Array, test: Array, rng: np.random.Generator
) -> tuple[Fitter, JointDensity] | None:
    """By the likelihood of the test rows. None stands for a single Gaussian."""
    n, width = train.shape
    trials: dict[tuple[int, float], tuple[float, JointDensity]] = {}

    def best_after(count: int, prior_rows: float) -> tuple[int, float]:
        fitted = fit_gaussians(train, count, prior_rows, rng)
        likelihoods = fitted.log_density(test)
        tame = np.maximum(likelihoods, np.median(likelihoods) - 20 - 2 * width).mean()
        trials[count, prior_rows] = tame - 0.002 * math.log(count), fitted
        return max(trials, key=lambda settings: trials[settings][0])

    for index, count in enumerate(COMPONENT_COUNTS):
        best_count, _ = best_after(count, width / 3)
        if index - COMPONENT_COUNTS.index(best_count) == 2 or count * 3 * (width + 2) > n:
            break
    if best_count == 1:
        return None
    best_after(best_count, 0.02)
    count, prior_rows = best_after(best_count, 3 * width)
    fitter = functools.partial(fit_gaussians, count=count, prior_rows=prior_rows, rng=rng)
    return fitter, trials[count, prior_rows][1]


def _cross_fitted(
    name: str,
    problem: Problem,
    rows: Array,
    fitter: Fitter,
    first: JointDensity,
    to_beat: Candidate,
) -> Iterator[Candidate]:
    """Nothing, if the fit `first` to the first fold is clearly behind `to_beat` there."""
    n, of_x, of_y = len(problem), slice(problem.x.width), slice(problem.x.width, None)
    paired, unpaired, normal, leads = np.empty(n), np.empty(n), np.empty_like(rows), []
    others = int(MOST_CHECKED_TERMS / n / len(first.weights))
    others = min(max(200, others), *(len(test) for _, test in problem.folds))
    for index, (train, test) in enumerate(problem.folds):
        train = train[:MOST_FITTED_ROWS]
        joint = fitter(rows[train]) if index else first
        in_x, in_y = joint.marginal(of_x), joint.marginal(of_y)
        log_x, log_y = in_x.log_density(rows[:, of_x]), in_y.log_density(rows[:, of_y])
        ratios = floored(joint.log_density(rows) - log_x - log_y, n)
        paired[test] = ratios[test]
        leads.append(ratios[train].mean() - ratios[test].mean())
        behind = to_beat.held_out[test] - ratios[test]
        if not index and behind.mean() - to_beat.overshoot > standard_error(behind) + leads[0] / 4:
            return
        # Test rows alone are the references, as a mixture tells them from its training rows.
        reference = test[:others]

        given = functools.partial(_log_given_each, joint, rows, reference, log_x, problem.x.width)
        unpaired[test] = log_mean_ratios(given, test, reference) - log_y[test]
        for marginal, side in ((in_x, of_x), (in_y, of_y)):
            normal[test, side] = marginal.as_standard_normal(rows[test, side], problem.rng)
    misfit = min(negentropy(normal[problem.folds[0][0], side]) for side in (of_x, of_y))
    checked = check_ratios(paired, unpaired, others, misfit, n)
    shortfall = max(0.0, float(np.mean(leads))) / 2
    is_misfit = checked.overshoot + checked.distrusted > 0.1 * checked.values.mean() + 0.05
    doubt = shortfall / 2 + checked.distrusted
    yield Candidate(
        name,
        "mixture",
        checked.values,
        shortfall,
        checked.overshoot,
        doubt,
        (MISFIT,) if is_misfit else (),
        # A mixture can pass by drawing components that suit the rows, so that only a t is tested.
        fits_well=len(first.weights) == 1
        and is_surely_gaussian(first.as_standard_normal(rows, problem.rng), problem.rng),
    )


def _log_given_each(
    joint: JointDensity, rows: Array, reference: Array, log_x: Array, x_width: int, chunk: Array
) -> Array:
    """(chunk, reference) values of log q(y|x′), with y from `chunk` and x′ from `reference`."""
    pairs = joint.log_density_of_all_pairs(rows[reference, :x_width], rows[chunk, x_width:])
    return np.asarray(pairs - log_x[reference])
