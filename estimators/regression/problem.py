"""A sample as models see it: two sets of columns, and folds for cross-validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from mibench.core.columns import class_codes, columns
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.ranks import normal_scores, random_ranks
from mibench.estimators.regression.components import Components, principal_components
from mibench.estimators.scaling import scaled
from mibench.estimators.splits import shared_groups, split

FOLDS = 5
ROWS_PER_CLASS = 4
"""Numbers may also be modelled as labels if their distinct rows repeat this often on average."""


@dataclass(frozen=True, eq=False)
class Columns:
    """Some columns of one variable, in the forms that the models need.

    Attributes:
        values: As they were given, so that images keep their shape.
        sources: For each column, a number that the indicators of one label share.
        rng: Breaks ties.
    """

    values: Array
    is_labels: bool
    sources: Array
    rng: np.random.Generator

    @classmethod
    def of(cls, variable: Variable, rng: np.random.Generator) -> Self:
        if variable.is_labels:
            return cls(class_codes(variable.values)[:, None], True, np.zeros(1, int), rng)
        names = np.unique(variable.names, return_inverse=True)[1]
        sources = np.where(variable.has_kind("indicator"), -1 - names, np.arange(variable.width))
        return cls(variable.values, False, sources, rng)

    @property
    def width(self) -> int:
        return len(self.sources)

    def select(self, chosen: Array) -> Self:
        if len(chosen) == self.width:
            return self
        return replace(self, values=columns(self.values)[:, chosen], sources=self.sources[chosen])

    def derived(self, measurements: Array) -> Self:
        """New columns that are functions of these, such as principal components."""
        values = columns(measurements)
        return type(self)(values, False, np.arange(values.shape[1]), self.rng)

    @cached_property
    def standardized(self) -> Array:
        return scaled(self.values)

    @cached_property
    def components(self) -> Components:
        return principal_components(self.standardized)

    @cached_property
    def ranks(self) -> Array:
        """From 0 to N − 1 in each column. Ties are broken at random, which keeps the MI."""
        return random_ranks(columns(self.values), self.rng)

    @cached_property
    def untied_scores(self) -> Array:
        """Normal scores of `ranks`, each drawn within its rank, so that they have a density."""
        shares = self.ranks + self.rng.uniform(0.05, 0.95, self.ranks.shape)
        return np.asarray(ndtri(shares / len(shares)))

    @cached_property
    def scores(self) -> Array:
        return normal_scores(columns(self.values))

    @cached_property
    def has_ties(self) -> Array:
        """For each column, whether more than 2% of its values equal an earlier one."""
        ordered = np.sort(columns(self.values), axis=0)
        return np.asarray((np.diff(ordered, axis=0) == 0).mean(axis=0) > 0.02)

    @cached_property
    def codes(self) -> Array | None:
        """The class of each row, if the columns are labels or repeat as labels do."""
        if self.is_labels:
            return np.asarray(self.values[:, 0])
        sums = np.unique(columns(self.values).sum(axis=1))  # A quick lower bound on the classes.
        if len(sums) * ROWS_PER_CLASS > len(self.values) or not self.has_ties.all():
            return None
        codes = class_codes(self.values)
        return codes if (codes.max() + 1) * ROWS_PER_CLASS <= len(codes) else None


@dataclass(frozen=True, eq=False)
class Problem:
    """Paired columns.

    Attributes:
        folds: The training rows and the test rows of each fold. Each row is tested once.
        groups: Rows with equal values depend on each other, and are in one fold.
    """

    x: Columns
    y: Columns
    folds: list[tuple[Array, Array]]
    groups: Array | None
    rng: np.random.Generator

    @classmethod
    def of(cls, data: PairedData, rng: np.random.Generator) -> Self:
        every, groups = np.arange(len(data)), shared_groups(data.groups)
        tests = split(len(data), [1] * FOLDS, rng, groups)
        folds = [(rng.permutation(np.setdiff1d(every, test)), test) for test in tests]
        x, y = (Columns.of(side, rng) for side in data.sides)
        return cls(x, y, folds, groups, rng)

    def __len__(self) -> int:
        return len(self.x.values)

    @property
    def width(self) -> int:
        return self.x.width + self.y.width

    @property
    def has_labels(self) -> bool:
        return self.x.is_labels or self.y.is_labels

    def on(self, x: Columns, y: Columns) -> Self:
        """The same rows and folds with other columns."""
        return replace(self, x=x, y=y)

    def swapped(self) -> Self:
        return self.on(self.y, self.x)
