"""Choosing a mixture for a pair of variables by its likelihood on validation rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from mibench.core.columns import Classes, is_labels
from mibench.core.errors import DivergedError
from mibench.core.types import Array
from mibench.estimators.generative.canonical import fit_canonical
from mibench.estimators.generative.mixtures import (
    RIDGE,
    most_components,
    most_likely,
    regularized,
    without_cross_covariance,
)
from mibench.estimators.generative.normal_scores import NormalScores
from mibench.estimators.generative.reduction import require_few_classes
from mibench.estimators.mixtures import JointDensity

Rows = tuple[Array, Array]
"""Measurements, and then either more measurements or labels."""

PATIENCE = 2
"""The search ends after this many larger sizes that fit no better."""


class JointMixture(NamedTuple):
    """A mixture over the columns of both variables."""

    mixture: JointDensity

    def log_likelihood(self, x: Array, y: Array) -> Array:
        return self.mixture.log_density(np.hstack([x, y]))

    def pointwise_nats(self, x: Array, y: Array) -> Array:
        of_x = self.mixture.marginal(slice(x.shape[1])).log_density(x)
        of_y = self.mixture.marginal(slice(x.shape[1], None)).log_density(y)
        return np.asarray(self.log_likelihood(x, y) - of_x - of_y)

    def without_first(self, columns: int) -> Self:
        """Its marginal, without the first columns of x."""
        return self._replace(mixture=self.mixture.marginal(slice(columns, None)))


class ClassMixture(NamedTuple):
    """A mixture over x, in which each component belongs to one class of y.

    A class that training never saw is taken to be independent of x.
    """

    mixture: JointDensity
    classes: Classes
    owners: Array

    def log_likelihood(self, x: Array, y: Array) -> Array:
        return self._log_densities(x, y)[0]

    def pointwise_nats(self, x: Array, y: Array) -> Array:
        conditional, marginal = self._log_densities(x, y)
        return np.asarray(conditional - marginal)

    def without_first(self, columns: int) -> Self:
        return self._replace(mixture=self.mixture.marginal(slice(columns, None)))

    def _log_densities(self, x: Array, y: Array) -> tuple[Array, Array]:
        """log q(x|y) and log q(x)."""
        terms, codes = self.mixture.log_terms(x).T, self.classes.lookup(y)
        marginal = logsumexp(terms, axis=1)
        joint = logsumexp(np.where(self.owners == codes[:, None], terms, -np.inf), axis=1)
        return np.where(codes >= 0, joint - self.classes.log_prior[codes], marginal), marginal


Model = JointMixture | ClassMixture


class Choice(NamedTuple):
    """A model, its mean validation log-likelihood, and the map from (x, y) to its inputs."""

    score: float
    model: Model | None
    mapped: Callable[[Array, Array], Rows] = lambda x, y: (x, y)

    def pointwise_nats(self, x: Array, y: Array, given_columns: int = 0) -> Array:
        """If the last columns of x are a condition z: i(x, z; y) − i(z; y), both by this model."""
        assert self.model
        x, y = self.mapped(x, y)
        nats = self.model.pointwise_nats(x, y)
        if not given_columns:
            return nats
        of_given = self.model.without_first(x.shape[1] - given_columns)
        return np.asarray(nats - of_given.pointwise_nats(x[:, -given_columns:], y))


def choose_mixture(
    train: Rows, validation: Rows, ranks: bool | None, max_components: int, rng: np.random.Generator
) -> Choice:
    """The best mixture on the columns as they are, on their normal scores, or on either."""
    searches = {None: (_best_size, _on_ranks), False: (_best_size,), True: (_on_ranks,)}[ranks]
    choices = [search(train, validation, max_components, rng) for search in searches]
    best = max(choices, key=lambda choice: choice.score)
    if best.score == -np.inf:
        raise DivergedError("no mixture gives the validation rows a finite likelihood")
    return best


def _on_ranks(train: Rows, validation: Rows, most: int, rng: np.random.Generator) -> Choice:
    """The Jacobian makes its score comparable with that of a mixture on the columns themselves."""
    x_scores = NormalScores(train[0])
    y_scores = None if is_labels(train[1]) else NormalScores(train[1])

    def mapped(x: Array, y: Array) -> Rows:
        return x_scores(x), y_scores(y) if y_scores else y

    score, model, _ = _best_size(mapped(*train), mapped(*validation), most, rng)
    for scores, rows in zip((x_scores, y_scores), validation, strict=True):
        score += scores.with_log_jacobian(rows)[1].mean() if scores else 0
    return Choice(score, model, mapped)


def _best_size(train: Rows, validation: Rows, most: int, rng: np.random.Generator) -> Choice:
    """Try 1, 2, 4, … components, while that helps."""
    best, misses = Choice(-np.inf, None), 0
    sizes = [2**power for power in range(most.bit_length())]
    search = _class_mixtures if is_labels(train[1]) else _joint_mixtures
    for models in search(train, validation, sizes, rng):
        misses += 1
        for model in models:
            try:
                score = float(model.log_likelihood(*validation).mean())
            except np.linalg.LinAlgError:  # Rounding has made one of its covariances singular.
                continue
            if score > best.score:
                best, misses = Choice(score, model), 0
        if misses >= PATIENCE:
            break
    return best


def _joint_mixtures(
    train: Rows, validation: Rows, sizes: list[int], rng: np.random.Generator
) -> Iterator[Iterator[Model]]:
    """The candidates of one size after another."""
    rows, x_width = np.hstack(train), train[0].shape[1]
    covariance = fit_canonical(train, validation).covariance() + RIDGE * np.eye(rows.shape[1])
    yield iter([JointMixture(JointDensity(np.ones(1), rows.mean(axis=0)[None], covariance[None]))])
    for size in sizes[1:]:
        if size > most_components(rows):
            return
        yield (
            JointMixture(variant)
            for mixture in regularized(most_likely(rows, size, rng))
            for variant in (mixture, without_cross_covariance(mixture, x_width))
        )


def _class_mixtures(
    train: Rows, validation: Rows, sizes: list[int], rng: np.random.Generator
) -> Iterator[Iterator[Model]]:
    """The same, where a size is that of each class which has the rows for it."""
    x, classes = train[0], Classes(train[1])
    require_few_classes(len(classes))
    members = [x[classes.codes == code] for code in range(len(classes))]
    parts = [most_likely(rows, 1, rng) for rows in members]
    for size in sizes:
        growing = [code for code, rows in enumerate(members) if size <= most_components(rows)]
        if not growing:
            return
        for code in growing:
            parts[code] = most_likely(members[code], size, rng)
        owners = np.repeat(np.arange(len(parts)), [len(part.weights) for part in parts])
        fields = ((part.weights, part.means, part.covariances) for part in parts)
        weights, means, covariances = map(np.concatenate, zip(*fields, strict=True))
        whole = JointDensity(weights, means, covariances)
        yield (ClassMixture(mixture, classes, owners) for mixture in regularized(whole))
