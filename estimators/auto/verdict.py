"""From the models' answers to one estimate, its interval, and what that interval may claim."""

import math
from dataclasses import replace

from scipy.special import ndtri, stdtr, stdtrit

from mibench.core.results import Estimate, HeldOutEstimate
from mibench.core.units import to_bits
from mibench.estimators.auto.candidates import EXACT, Candidate, best_of
from mibench.estimators.auto.search import Search
from mibench.estimators.intervals import standard_error
from mibench.estimators.label_entropy import UNLIMITED, LabelEntropy, label_entropy
from mibench.estimators.regression.problem import Problem

LEAST_EVIDENCE = 5.5
"""The held-out log-likelihood ratio of all rows that shows a dependence: odds of 245 to 1."""

FEWEST_UNITS_FOR_ODDS = 40
FALSE_ALARMS = 0.002
"""Of the t test that stands in for those odds with nearest neighbours, or with few groups."""

NEIGHBOUR_SCATTER = 1.3
"""The terms of neighbouring rows are correlated, which adds to the scatter of their mean."""

LOWER_END_ALLOWANCE = 0.01
UPPER_END_ALLOWANCE = {True: 0.02, False: 0.06}
"""Shares of the estimate, for what all models get wrong: with a simple dependence, and without."""

FLAT_CURVE = (0.05, 0.2)
AGREEMENT = (0.03, 0.05)
"""Each is a tolerance in nats, and one as a share of the estimate. The larger applies."""

STILL_LEARNING = "the best model would still gain much from more rows"
UNCONFIRMED = "no model of another kind confirms this estimate"


def verdict(problem: Problem, search: Search) -> Estimate:
    shown = [each for each in search.candidates if _shows_dependence(each, problem)]
    if not shown:
        return _no_dependence(problem, search)
    best, (entropy, most) = best_of(shown), _label_entropy(problem)
    nats = min(best.nats, entropy)
    low = min(_lower_end(best, problem), nats) * (1 - LOWER_END_ALLOWANCE)
    high = max(_upper_end(best, problem), *(each.nats for each in shown))
    high = max(nats, min(high + UPPER_END_ALLOWANCE[search.is_simple] * nats, most))
    nats, low, high = float(nats), float(low), float(high)
    # Bonferroni's correction, since the same rows chose among the models and the columns.
    tried = len(search.candidates) * problem.x.width * problem.y.width
    chance = min(1.0, tried * min(_chance(each, problem) for each in shown))
    estimate = HeldOutEstimate(
        nats, (low, high), method=best.method, interval_covers="truth", chance=chance
    )
    if most - nats <= _tolerance(FLAT_CURVE, nats):  # The labels leave no room for much more.
        is_settled = best.family == "counts" or high >= most
        return estimate if is_settled else replace(estimate, interval_nats=(low, most))
    if reasons := _reasons_to_leave_open(best, shown, search):
        warning = f"the true value may be far higher, since {', and '.join(reasons)}"
        return replace(estimate, interval_covers="lower_bound").with_warnings(warning)
    return estimate


def _reasons_to_leave_open(best: Candidate, shown: list[Candidate], search: Search) -> list[str]:
    if any(EXACT in each.caveats for each in shown):
        return [EXACT]
    reasons = [*best.caveats]
    if best.doubt > _tolerance(FLAT_CURVE, best.nats):
        reasons.append(STILL_LEARNING)
    is_confirmed = not search.is_wide and any(
        each.family != best.family and best.nats - each.nats <= _tolerance(AGREEMENT, best.nats)
        for each in shown
    )
    if not (reasons or search.is_simple or best.fits_well or is_confirmed):
        return [UNCONFIRMED]
    return reasons


def _no_dependence(problem: Problem, search: Search) -> Estimate:
    high = max(_upper_end(each, problem) for each in search.candidates)
    high = max(high, 2 * LEAST_EVIDENCE / _units(problem))
    is_table = problem.x.is_labels and problem.y.is_labels
    missed = "among rare classes" if is_table else "that lies in fine detail"
    if problem.width > 2:
        missed += ", or in a combination of many columns"
    return Estimate(
        0.0,
        (0.0, high),
        method="no model beat independence",
        interval_covers="truth" if is_table else "lower_bound",
    ).with_warnings(
        f"no dependence was found, but these rows could hide one of up to {to_bits(high):.2g} "
        f"bits, or a stronger one {missed}"
    )


def _shows_dependence(candidate: Candidate, problem: Problem) -> bool:
    """The odds must grow with the pairs of columns, among which the models have searched."""
    if not _has_odds(candidate, problem):
        return _chance(candidate, problem) < FALSE_ALARMS
    penalty = 2 * math.log(problem.width) if problem.width > 2 else 0
    return _chance(candidate, problem) < math.exp(-LEAST_EVIDENCE - penalty)


def _has_odds(candidate: Candidate, problem: Problem) -> bool:
    return candidate.is_likelihood and _units(problem) >= FEWEST_UNITS_FOR_ODDS


def _chance(candidate: Candidate, problem: Problem) -> float:
    """The p-value of one model: the inverse of its held-out likelihood ratio, or a t test's."""
    mean = float(candidate.held_out.mean()) - candidate.overshoot
    if mean <= 0:
        return 1.0
    by_t = float(stdtr(_units(problem) - 1, -mean / max(_error(candidate, problem), 1e-12)))
    if not _has_odds(candidate, problem):
        return by_t
    # A weak dependence has a log-likelihood ratio of 2z². A few lucky rows have a higher one.
    return math.exp(-min(mean * len(problem), 2 * ndtri(by_t) ** 2))


def _lower_end(best: Candidate, problem: Problem) -> float:
    """Taken on the scale of √MI, where the scatter does not shrink as the MI approaches 0."""
    mean, margin = float(best.held_out.mean()) - best.overshoot, _margin(best, problem)
    return max(0.0, mean - margin / 2) ** 2 / mean if best.is_likelihood else mean - margin


def _upper_end(candidate: Candidate, problem: Problem) -> float:
    return candidate.nats + candidate.doubt + _margin(candidate, problem) + 2 / _units(problem)


def _margin(candidate: Candidate, problem: Problem) -> float:
    return float(stdtrit(_units(problem) - 1, 0.975)) * _error(candidate, problem)


def _error(candidate: Candidate, problem: Problem) -> float:
    error = standard_error(candidate.held_out, problem.groups)
    return error if candidate.is_likelihood else NEIGHBOUR_SCATTER * error


def _units(problem: Problem) -> int:
    """The number of independent rows or groups."""
    return len(problem) if problem.groups is None else int(problem.groups.max()) + 1


def _label_entropy(problem: Problem) -> LabelEntropy:
    """That of the side whose labels limit the MI most."""
    labelled = (side.codes for side in (problem.x, problem.y) if side.codes is not None)
    return min((label_entropy(codes, problem.groups) for codes in labelled), default=UNLIMITED)


def _tolerance(tolerances: tuple[float, float], nats: float) -> float:
    return max(tolerances[0], tolerances[1] * nats)
