"""Which of the models that need no network are tried on a set of columns."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.stages import report_stage
from mibench.core.types import Array
from mibench.estimators.auto.candidates import Candidate, best_of
from mibench.estimators.auto.models import neighbours
from mibench.estimators.auto.models.counts import count_candidate
from mibench.estimators.auto.models.densities import mixture_candidates, student_candidates
from mibench.estimators.auto.models.discriminants import discriminant_candidates
from mibench.estimators.auto.models.gaussian import gaussian_candidate
from mibench.estimators.auto.models.regression import (
    Summary,
    curve_candidates,
    follows_a_wavy_curve,
    summaries,
)
from mibench.estimators.regression.components import is_surely_gaussian
from mibench.estimators.regression.problem import Columns, Problem

CURVE_NATS = 1.0
"""Below this, neighbours resolve a relation between two columns without a regression's help."""

MOST_NEIGHBOUR_CELLS = 30_000


def candidates(problem: Problem, is_thorough: bool = True) -> list[Candidate]:
    """Simple models come first.

    Args:
        is_thorough: Whether to try the slower ones: mixtures, and those from scikit-learn.
    """
    report_stage()
    if problem.x.is_labels or (problem.x.width < problem.y.width and not problem.y.is_labels):
        problem = problem.swapped()
    x, y, found = problem.x, problem.y, [Candidate.independence(len(problem))]
    if not problem.has_labels:
        found.append(gaussian_candidate(problem))
    if x.codes is not None and y.codes is not None:
        found.append(count_candidate(x.codes, y.codes, problem.groups))
    if x.is_labels:
        return found
    for way in (problem, problem.swapped()):
        if way.y.codes is not None and not way.x.is_labels:
            found += _against_classes(way, way.y.codes, is_thorough)
    if not y.is_labels:
        found += _by_neighbours(problem)
    is_pair = problem.width == 2 and not y.is_labels
    if is_pair and (best_of(found).nats > CURVE_NATS or follows_a_wavy_curve(problem)):
        found += curve_candidates(problem)
    if x.width > 1 and y.width == 1 and not (y.is_labels and y.values.max() > 1):
        found += _by_regression(problem, is_thorough)
    if is_thorough and not y.is_labels and not is_gaussian(problem):
        found += student_candidates(problem, best_of(found))
        found += mixture_candidates(problem, best_of(found))
    return found


def is_gaussian(problem: Problem) -> bool:
    """Whether the normal scores of all columns pass for a joint Gaussian."""
    return not problem.has_labels and is_surely_gaussian(
        np.hstack([problem.x.untied_scores, problem.y.untied_scores]), problem.rng
    )


def _against_classes(problem: Problem, codes: Array, is_thorough: bool) -> Iterator[Candidate]:
    yield from discriminant_candidates(problem, codes)
    labels = Columns(codes[:, None], True, np.zeros(1, int), problem.rng)
    yield from _by_neighbours(problem.on(problem.x, labels))
    if is_thorough and problem.x.width > 1 and (problem.y.is_labels or codes.max() < 8):
        from mibench.estimators.auto.models.learners import logistic_candidates, tree_candidates

        yield from logistic_candidates(problem, codes)
        yield from tree_candidates(problem, codes)


def _by_neighbours(problem: Problem) -> Iterator[Candidate]:
    width = problem.width - problem.y.is_labels
    is_affordable = width <= 3 or width * len(problem) <= MOST_NEIGHBOUR_CELLS
    if width <= neighbours.MOST_COLUMNS and is_affordable:
        with contextlib.suppress(UnsupportedError):  # Groups may leave a row no neighbours.
            yield neighbours.neighbour_candidate(problem)


def _by_regression(problem: Problem, is_thorough: bool) -> Iterator[Candidate]:
    """A prediction of y holds at most the information that x does, and is easy to measure."""
    found: list[Summary] = summaries(problem)
    if is_thorough and not problem.y.is_labels:
        from mibench.estimators.auto.models.learners import tree_summaries

        least = max([0.005, *(each.explained_nats for each in found)])
        found += [each for each in tree_summaries(problem) if each.explained_nats > least]
    most_added = 0.05 if problem.y.is_labels else 0.15
    for summary in found:
        predicted = problem.on(problem.x.derived(summary.predictions), problem.y)
        best = best_of(candidates(predicted, is_thorough=False))
        yield replace(
            best,
            method=f"{summary.method}, measured by {best.method}",
            family="trees" if summary.method == "boosted trees" else "regression",
            shortfall=best.shortfall + min(summary.shortfall, most_added * max(0.0, best.nats)),
            doubt=best.doubt + summary.shortfall,
        )
