"""A joint Gaussian of low rank, on the columns as they are or on their normal scores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import digamma

from mibench.core.types import Array
from mibench.estimators.auto.candidates import EXACT, Candidate, floored, training_shortfall
from mibench.estimators.auto.models.marginals import CheckedRatios, check_ratios, log_mean_ratios
from mibench.estimators.canonical import CanonicalPairs, canonical_pairs
from mibench.estimators.regression.components import (
    MOST_TESTED_COLUMNS,
    Components,
    is_surely_gaussian,
    principal_components,
)
from mibench.estimators.regression.normality import negentropy
from mibench.estimators.regression.problem import Columns, Problem

LEAST_UNEXPLAINED = 1e-12
MOST_SQUARED_GAP = 0.02
"""Coarser values are far from Gaussian, which the check of the marginal notices."""

MOST_PAIRS = 128
MOST_TRIALS = 24
TRIAL_SIZE = (400, 1500)
"""A trial checks the marginal on this many rows, against this many others."""

MOST_CHECKED_PAIRS = 8e6
ROWS_PER_COMPONENT = 3
SURE = 2.5
"""In standard errors."""

MISFIT = "the dependence is too strong to verify with this many rows, and is not Gaussian"


def gaussian_candidate(problem: Problem) -> Candidate:
    """Held-out rows choose the scale of the columns, the principal components and the rank."""
    x, y = problem.x, problem.y
    # Values that agree exactly show only that the noise is smaller than the gaps between them.
    gaps = min(max(_squared_gap(x), _squared_gap(y)), MOST_SQUARED_GAP)
    scales = {
        "Gaussian copula": (x.scores, y.scores, max(gaps, 4 / len(problem) ** 2)),
        "Gaussian": (x.standardized, y.standardized, max(gaps, LEAST_UNEXPLAINED)),
    }
    models = [
        model
        for name, (a, b, least) in scales.items()
        for model in _models(name, principal_components(a), principal_components(b), least, problem)
    ]
    best, best_merit = models[0], -math.inf
    for model in sorted(models, key=lambda each: -each.unchecked_nats)[:MOST_TRIALS]:
        # The check can only lower a value.
        if model.unchecked_nats > best_merit and (merit := model.trial_merit()) > best_merit:
            best, best_merit = model, merit
    candidate = best.candidate(widest=[each for each in models if each.name == best.name][-1])
    if best.name == "Gaussian" or candidate.nats < 2:
        return candidate
    loss = min(_loss_from_ranking(problem), 0.15 * candidate.nats)
    return replace(
        candidate, shortfall=candidate.shortfall + loss, doubt=candidate.doubt + 3 * loss
    )


def _squared_gap(side: Columns) -> float:
    """The usual step between the normal scores of rounded values, squared; 0 if any are exact."""
    if not side.has_ties.all():
        return 0.0
    return float(16 * np.median((side.untied_scores - side.scores) ** 2, axis=0).min())


def _loss_from_ranking(problem: Problem) -> float:
    """The MI that a simulated Gaussian sample like this one loses when its columns are ranked."""
    x, y, n = problem.x, problem.y, len(problem)
    if problem.width > min(MOST_PAIRS, n // 4) or x.has_ties.any() or y.has_ties.any():
        return 0.0
    scores = np.hstack([x.scores, y.scores])
    variances, axes = np.linalg.eigh(scores.T @ scores / n)
    drawn = problem.rng.standard_normal(scores.shape) @ (axes * np.sqrt(variances.clip(0))).T

    def nats(rows: Array) -> float:
        correlations = canonical_pairs(np.cov(rows.T), x.width).correlations
        return float(-np.log((1 - correlations**2).clip(4 / n**2)).sum() / 2)

    return max(0.0, nats(drawn) - nats(x.derived(drawn).scores))


@dataclass(frozen=True, eq=False)
class _Model:
    """The leading `rank` pairs of canonical variates of x and y.

    Attributes:
        u, v: Each row's variates under the fit that left it out.
        correlations: Those of u and v, and so not inflated by the fit.
        largest: The highest correlation that these rows can show.
    """

    name: str
    problem: Problem
    x: Array
    y: Array
    on_all_rows: CanonicalPairs
    by_fold: list[CanonicalPairs]
    u: Array
    v: Array
    correlations: Array
    largest: float
    rank: int = 1

    def pair_nats(self) -> Array:
        """Each row's log density ratio in each pair."""
        u, v, rho = self.u[:, : self.rank], self.v[:, : self.rank], self.correlations[: self.rank]
        return np.asarray((v**2 - (v - rho * u) ** 2 / (1 - rho**2) - np.log1p(-(rho**2))) / 2)

    @cached_property
    def paired(self) -> Array:
        return np.asarray(self.pair_nats().sum(axis=1))

    @cached_property
    def unchecked_nats(self) -> float:
        return float(floored(self.paired, len(self.x)).mean()) - self.rank / len(self.x)

    def in_sample_variates(self) -> tuple[Array, Array]:
        x_axes, y_axes, *_ = self.on_all_rows
        return self.x @ x_axes[:, : self.rank], self.y @ y_axes[:, : self.rank]

    def trial_merit(self) -> float:
        rows, checked = self._checked(*TRIAL_SIZE)
        cut = floored(self.paired[rows], len(self.x)).mean() - checked.values.mean()
        return float(self.unchecked_nats - cut - checked.overshoot)

    def candidate(self, widest: "_Model") -> Candidate:
        n = len(self.x)
        rows, checked = self._checked(n, max(TRIAL_SIZE[1], int(MOST_CHECKED_PAIRS / n)))
        unexplained = 1 - self.on_all_rows.correlations**2
        held_out = float(self.paired.mean())
        lost = training_shortfall(-np.log(unexplained[: self.rank]).sum() / 2, held_out)
        shortfall = min(lost, max(0.0, held_out) / 2)  # Beyond that, the fit is mostly noise.
        for model in filter(_Model._has_gaussian_tails, (self, widest)):
            unbiased, error = model._without_bias()  # Weak pairs, which no fit can locate, add up.
            if unbiased - SURE * error > held_out + shortfall:
                shortfall = unbiased - held_out
        # A Gaussian that the marginal check has cut down would only be cut more with more rows.
        shortfall = max(0.0, shortfall - max(0.0, held_out - checked.values.mean()))
        doubt = max(shortfall, lost) / 2
        if fits_well := widest._is_whole_law():  # Then the bias is known, however slow the fit.
            unbiased, error = widest._without_bias()
            doubt = max(0.0, unbiased + SURE * error - checked.values.mean() - shortfall)
        is_misfit = checked.overshoot + checked.distrusted > 0.1 * checked.values.mean() + 0.05
        caveats = {MISFIT: is_misfit, EXACT: self.correlations[0] >= self.largest}
        return Candidate(
            self.name,
            "linear",
            checked.values[rows.argsort()] - self.rank / n,  # Those rows chose the correlations.
            shortfall + self.rank / n,
            checked.overshoot,
            doubt + checked.distrusted,
            tuple(text for text, applies in caveats.items() if applies),
            fits_well=fits_well,
        )

    def _is_whole_law(self) -> bool:
        """Whether it has all the columns, and both they and its pairs pass for Gaussian."""
        if self.x.shape[1] + self.y.shape[1] < self.problem.width or not self._has_gaussian_tails():
            return False
        pairs = [side[:, : MOST_TESTED_COLUMNS // 2] for side in self.in_sample_variates()]
        return is_surely_gaussian(np.hstack(pairs), self.problem.rng)

    def _without_bias(self) -> tuple[float, float]:
        """The Gaussian MI of all pairs less its exact bias (Wishart's law), and its least error."""
        (n, p), q = self.x.shape, self.y.shape[1]

        def log_determinant_bias(width: int) -> float:
            return float(digamma((n - np.arange(1, width + 1)) / 2).sum())

        bias = log_determinant_bias(p) + log_determinant_bias(q) - log_determinant_bias(p + q)
        nats = float(-np.log1p(-(self.on_all_rows.correlations**2)).sum() - bias) / 2
        return nats, math.sqrt(p * q / 2) / (n - (p + q) / 2)

    def _has_gaussian_tails(self) -> bool:
        lengths = [(side**2).sum(axis=1).var() / (2 * side.shape[1]) for side in (self.x, self.y)]
        return self.problem.groups is None and max(lengths) < 1.3

    @cached_property
    def _misfit(self) -> float:
        """One Gaussian side is enough to make the Gaussian's MI a lower bound."""
        return min(negentropy(side[self.problem.folds[0][0]]) for side in self.in_sample_variates())

    def _checked(self, count: int, others: int) -> tuple[Array, CheckedRatios]:
        """The numbers of about `count` rows, and their values."""
        n, rho, rows, unpaired = len(self.x), self.correlations[: self.rank], [], []
        for (train, test), fit in zip(self.problem.folds, self.by_fold, strict=True):
            test = test[: max(1, count * len(test) // n)] if count < n else test
            reference = np.concatenate([test, train])[:others]
            means = self.x[reference] @ fit.x_axes[:, : self.rank] * rho
            slopes, own = means / (1 - rho**2), (means**2 / (1 - rho**2)).sum(axis=1) / 2

            def log_ratios(chunk: Array, slopes: Array = slopes, own: Array = own) -> Array:
                return np.asarray(self.v[chunk, : self.rank] @ slopes.T - own)

            rows.append(test)
            unpaired.append(log_mean_ratios(log_ratios, test, reference))
        chosen = np.concatenate(rows)
        v = self.v[chosen, : self.rank]
        of_y = -((v * rho) ** 2 / (1 - rho**2) + np.log1p(-(rho**2))).sum(axis=1) / 2
        means = np.concatenate(unpaired) + of_y
        return chosen, check_ratios(self.paired[chosen], means, min(n, others), self._misfit, n)


def _models(
    name: str, x: Components, y: Components, least_unexplained: float, problem: Problem
) -> Iterator[_Model]:
    """For several numbers of principal components, and for each several ranks."""
    most = max(1, min(len(train) for train, _ in problem.folds) // ROWS_PER_COMPONENT)
    x_most, y_most = min(x.width, most), min(y.width, most)
    joint = np.hstack([x.values[:, :x_most], y.values[:, :y_most]])
    whole = joint.T @ joint
    by_fold = [(whole - joint[test].T @ joint[test]) / len(rest) for rest, test in problem.folds]
    largest = math.sqrt(1 - least_unexplained)
    x_latent, y_latent = x.latent_widths(), y.latent_widths()
    widths = {(m, m) for m in (2, 4, 8, 16, 32, 64, 128, 256, *x_latent, *y_latent)}
    widths |= {(a, b) for a in x_latent or [x_most] for b in y_latent or [y_most]}
    for p, q in sorted({(min(a, x_most), min(b, y_most)) for a, b in widths}):
        places = np.r_[:p, x_most : x_most + q]
        kept = np.ix_(places, places)
        fits = [canonical_pairs(covariance[kept], p) for covariance in by_fold]
        a, b = x.values[:, :p], y.values[:, :q]
        count = min(p, q, MOST_PAIRS)
        u, v = np.empty((2, len(problem), count))
        for (_, test), fit in zip(problem.folds, fits, strict=True):
            u[test], v[test] = a[test] @ fit.x_axes[:, :count], b[test] @ fit.y_axes[:, :count]
        scales = [np.sqrt((side**2).mean(axis=0)).clip(1e-12) for side in (u, v)]
        u, v = u / scales[0], v / scales[1]
        fits = [fit._replace(x_axes=fit.x_axes[:, :count] / scales[0]) for fit in fits]
        rho = (u * v).mean(axis=0).clip(0, largest)
        on_all_rows = canonical_pairs(whole[kept] / len(problem), p)
        on_all_rows.correlations.clip(max=largest, out=on_all_rows.correlations)
        model = _Model(name, problem, a, b, on_all_rows, fits, u, v, rho, largest)
        for rank in _ranks(-np.log1p(-(rho**2)) / 2, len(problem), [*x_latent, *y_latent]):
            yield replace(model, rank=rank)


def _ranks(pair_nats: Array, rows: int, latent_widths: list[int]) -> list[int]:
    """All pairs that help; and fewer, since later pairs may repeat earlier ones nonlinearly."""
    best = int(np.cumsum(pair_nats - 2 / rows).argmax()) + 1
    steepest = np.argsort(np.diff(np.log(pair_nats[:best] + 0.02)))[:2] + 1
    return sorted({best, *steepest.tolist(), *(min(best, each) for each in latent_widths)})
