"""The search for the columns on which each column depends directly: its parents.

Columns are added greedily, each given those before it, and then pruned against the rest
(Tsamardinos et al., 2003; Novelli et al., 2019). Variables are known by their position in a list.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import orth
from scipy.special import ndtri

from mibench.analysis.answer import Request, residual_p_value
from mibench.analysis.context import RowContext
from mibench.analysis.questions.tables import joined
from mibench.analysis.survey import Pair
from mibench.core.errors import UnsupportedError
from mibench.core.stages import with_progress_bar
from mibench.core.threads import in_threads
from mibench.core.types import Array
from mibench.core.variables import Variable
from mibench.estimators.pairs.adaptive import Adaptive
from mibench.estimators.permutation.seasons import orthogonal
from mibench.estimators.ranks import rank_shares
from mibench.estimators.scaling import scaled

A = TypeVar("A")
B = TypeVar("B")

MOST_PARENTS = 12
TRIES = 3
"""So many of the screen's best are tested before a search gives up."""

PROMISING = 2.3
"""A lower z-score in the screen is not worth a test."""

DEGREE = 5
NULL_SAMPLES = 200


class ParentSearch:
    """Tests among some single columns with the same rows. Each test runs once.

    Attributes:
        untested: For each source and target whose test could not run, the reason.
    """

    def __init__(self, variables: list[Variable], context: RowContext, request: Request) -> None:
        self._variables, self._context = variables, context
        untied = Variable.of(np.arange(len(variables[0]), dtype=float), "")
        request = replace(request, estimator=Adaptive(), permutations=NULL_SAMPLES)
        self._request = request.for_many_pairs(untied, NULL_SAMPLES)
        self._features = np.stack([_features(each.columns[:, 0]) for each in variables])
        self._values = [_scaled(each.columns[:, 0]) for each in variables]
        self._p_value = functools.cache(self._test)
        self.untested: dict[tuple[int, int], str] = {}

    def pair(self, source: int, target: int, given: Iterable[int]) -> Pair:
        parts = [self._variables[each] for each in condition(source, target, given)]
        context = replace(self._context, given=joined(parts, "given") if parts else None)
        return self._variables[source], self._variables[target], context

    def p_value(self, source: int, target: int, given: Iterable[int]) -> float:
        return self._p_value(source, target, condition(source, target, given))

    def parents(
        self, candidates: Mapping[int, Sequence[int]], level: float, known: Mapping[int, int]
    ) -> dict[int, list[int]]:
        """For each target, the candidates whose p-value given the others is at most `level`.

        Args:
            known: A parent that a target has without a test.
        """
        found = {target: [known[target]] if target in known else [] for target in candidates}

        def add(target: int) -> bool:
            chosen = found[target]
            rest = [each for each in candidates[target] if each not in chosen]
            if not rest or len(chosen) == MOST_PARENTS:
                return False
            scores = self.screen(rest, target, chosen)
            for index in np.argsort(-scores, kind="stable")[:TRIES]:
                if scores[index] > PROMISING and self.p_value(rest[index], target, chosen) <= level:
                    chosen.append(rest[index])
                    return True
            return False

        def prune(target: int) -> bool:
            tested = [each for each in found[target] if each != known.get(target)]
            p_values = [self.p_value(each, target, found[target]) for each in tested]
            if is_needless := max(p_values, default=0.0) > level:
                found[target].remove(tested[int(np.argmax(p_values))])
            return is_needless

        for step, title in ((add, "Adding edges"), (prune, "Pruning edges")):
            active = list(found)
            while active:  # In rounds, so that Ctrl-C waits for one step at most.
                changes = on_all_cores(step, active, title)
                active = [
                    each for each, is_changed in zip(active, changes, strict=True) if is_changed
                ]
        return found

    def screen(self, sources: Sequence[int], target: int, given: Iterable[int]) -> Array:
        """A rough z-score for each source, from partial correlations of polynomials of ranks."""
        if not (rows := self._features[target].any(axis=1)).any():
            return np.zeros(len(sources))
        known = [self._features[each][rows] for each in given]
        known += [self._values[each][rows, None] for each in given]
        basis = orth(np.hstack([np.ones((rows.sum(), 1), np.float32), *known]))
        # Ranks resist a wild cell, but lose the steps of a running total.
        targets = self._features[target, rows, 0], self._values[target][rows]
        y = np.stack([_features(orthogonal(each, basis)) for each in targets])[:, None]
        x, y = (_whitened(each, basis) for each in (self._features[list(sources)][:, rows], y))
        squares, scores = rows.sum() * (x.mT @ y) ** 2, []
        for of_x, of_y in ((1, 1), (2, 2), (DEGREE, 1), (DEGREE, DEGREE)):
            # The cube root of χ² is close to normal (Wilson and Hilferty, 1931).
            root, variance = np.cbrt(squares[..., :of_x, :of_y].mean((2, 3))), 2 / (9 * of_x * of_y)
            scores.append((root - 1 + variance) / np.sqrt(variance))
        return np.asarray(np.max(scores, axis=(0, 1)))

    def _test(self, source: int, target: int, given: tuple[int, ...]) -> float:
        try:
            return residual_p_value(*self.pair(source, target, given), self._request)
        except UnsupportedError as error:
            self.untested[source, target] = str(error)
            return 1.0


def condition(source: int, target: int, given: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted({*given} - {source, target}))


def on_all_cores(function: Callable[[A], B], items: Sequence[A], title: str) -> list[B]:
    return list(with_progress_bar(in_threads(function, items, True), len(items), title))


def _features(column: Array) -> Array:
    """Normal scores, and higher Legendre polynomials of the ranks. They are 0 if it is missing."""
    is_known, found = ~np.isnan(column), np.zeros((len(column), DEGREE), np.float32)
    if is_known.any():
        shares = rank_shares(column[is_known])
        found[is_known] = np.c_[ndtri(shares), legvander(2 * shares - 1, DEGREE)[:, 2:]]
    return found


def _scaled(column: Array) -> Array:
    is_known, found = ~np.isnan(column), np.zeros(len(column), np.float32)
    if is_known.any():
        found[is_known] = scaled(column[is_known, None])[:, 0]
    return found


def _whitened(features: Array, basis: Array) -> Array:
    """Orthonormal in turn, and orthogonal to `basis`. A feature that adds nothing is near 0."""
    rest = orthogonal(features, basis)
    root = np.linalg.cholesky(rest.mT @ rest + 1e-4 * len(basis) * np.eye(DEGREE))
    return np.asarray(rest @ np.linalg.inv(root).mT.astype(np.float32))
