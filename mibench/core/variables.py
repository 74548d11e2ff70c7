"""The data that an estimator receives: two variables, with the kind and the name of each column."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np

from mibench.core.columns import class_codes, columns, is_labels, one_hot, repeating_codes
from mibench.core.dependence import INDEPENDENT_ROWS, Dependence
from mibench.core.errors import MibenchError
from mibench.core.types import Array

if TYPE_CHECKING:
    from torch import Tensor

Kind = Literal["measurement", "label", "indicator"]
"""A label is the number of a class. An indicator is one 0/1 column of a one-hot encoded label."""

MOST_INDICATOR_CELLS = 10**8


@dataclass(frozen=True, eq=False)
class Variable:
    """All rows of one variable.

    An estimator receives either labels alone, as integers, or measurements and indicators, as
    floats. `as_labels` and `as_measurements` bring a table of mixed columns into those two forms.

    Attributes:
        values: A row for each sample. Images keep their shape (N, channels, height, width).
        kinds, names: One for each column of the flattened values.
        name: How messages call the whole variable, such as `x`.
        was_numbers: Whether it is one column of labels that are numbers, in their own order.
    """

    values: Array
    kinds: tuple[Kind, ...]
    names: tuple[str, ...]
    name: str
    was_numbers: bool = False

    @classmethod
    def of(cls, values: Array, name: str) -> Self:
        """The variable in a bare array, where integers are labels and floats are measurements.

        >>> Variable.of(np.zeros((5, 2)), "x").kinds
        ('measurement', 'measurement')
        """
        width = int(np.prod(values.shape[1:]))
        kind: Kind = "label" if is_labels(values) else "measurement"
        return cls(values, (kind,) * width, tuple(map(str, range(width))), name)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def columns(self) -> Array:
        """The values as an (N, width) matrix."""
        return columns(self.values)

    @property
    def width(self) -> int:
        return len(self.kinds)

    @cached_property
    def is_labels(self) -> bool:
        return all(kind == "label" for kind in self.kinds)

    @property
    def is_image(self) -> bool:
        return self.values.ndim == 4

    @cached_property
    def codes(self) -> Array:
        """Numbers from 0 for the distinct rows, in their order."""
        return class_codes(self.values)

    @cached_property
    def counts(self) -> Array:
        """The number of rows with each code."""
        return np.bincount(self.codes)

    @property
    def is_tied(self) -> bool:
        return len(self.counts) < len(self.values)

    @cached_property
    def persistence(self) -> Array:
        """For each column, the lag-one autocorrelation of its side of the median."""
        sample = np.sort(self.columns[:: 1 + len(self) // 64], axis=0)
        signs = np.sign(self.columns - sample[len(sample) // 2]).astype(np.float32).T
        signs -= signs.mean(axis=1, keepdims=True)
        return np.asarray(np.vecdot(signs[:, 1:], signs[:, :-1]) / (np.vecdot(signs, signs) + 1))

    @property
    def is_ordered(self) -> bool:
        """Whether the order of one column's values means something. Any two values are in order."""
        return self.was_numbers or not self.is_labels or len(self.counts) == 2

    @cached_property
    def is_constant(self) -> bool:
        values = self.values
        return bool((values[0] == values[-1]).all() and not np.ptp(values, axis=0).any())

    def has_kind(self, kind: Kind) -> Array:
        """For each column, whether it is of this kind."""
        return np.array([each == kind for each in self.kinds])

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def as_labels(self) -> Variable:
        """One column of labels, in which each distinct row is a class."""
        return self._labels

    @cached_property
    def _labels(self) -> Variable:
        codes = repeating_codes(self.values, self.name)
        return Variable(codes[:, None], ("label",), (", ".join(self.names),), self.name)

    def as_measurements(self) -> Variable:
        """The numeric columns, followed by indicators for the labels, without constant columns."""
        is_plain = self.values.shape[1:] == (1,) and not self.is_constant
        if (self.is_image or is_plain) and not self.is_labels:
            return self
        is_label, names = self.has_kind("label"), np.array(self.names, object)
        values, labels = self.columns[:, ~is_label], self.columns[:, is_label]
        kinds = np.array(self.kinds, object)[~is_label]
        class_counts = np.array([len(np.unique(column)) for column in labels.T], int)
        if (total := class_counts.sum()) * len(self) > MOST_INDICATOR_CELLS:
            raise MibenchError(f"{self.name} has too many categories, {total}; merge rare ones")
        if total:
            values = np.hstack([values, one_hot(labels, labels)])
            kinds = np.concatenate([kinds, ["indicator"] * total])
        names = np.concatenate([names[~is_label], names[is_label].repeat(class_counts)])
        varies = np.ptp(values, axis=0) > 0
        values = np.ascontiguousarray(values[:, varies])
        return Variable(values, tuple(kinds[varies]), tuple(names[varies]), self.name)


@dataclass(frozen=True, eq=False)
class Condition:
    """The variable Z in the conditional MI, I(X; Y | Z). It may mix measurements and labels.

    Attributes:
        measurements: An (N, d) matrix of floats, where d may be 0.
        labels: An (N, m) matrix of class numbers from 0, where m may be 0.
    """

    measurements: Array
    labels: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        """From a bare array, where integers are labels and floats are measurements."""
        if is_labels(values):
            return cls(np.empty((len(values), 0)), class_codes(values)[:, None])
        return cls(columns(values).astype(float), np.empty((len(values), 0), int))

    @property
    def width(self) -> int:
        """The number of measured columns."""
        return int(self.measurements.shape[1])

    @cached_property
    def classes(self) -> Array | None:
        """If Z holds labels, a number from 0 for each distinct combination of them."""
        return class_codes(self.labels) if self.labels.size else None

    @property
    def with_indicators(self) -> Array:
        """The measurements, followed by a 0/1 column for each class."""
        if self.classes is None:
            return self.measurements
        if (count := self.classes.max() + 1) * len(self.classes) > MOST_INDICATOR_CELLS:
            raise MibenchError(f"given has too many categories, {count}; merge rare ones")
        return np.hstack([self.measurements, one_hot(self.classes, self.classes)])

    def take(self, rows: Array) -> Self:
        return type(self)(self.measurements[rows], self.labels[rows])


class Oracle(NamedTuple):
    """A task's hidden variables for some rows, and its true pointwise MI as a function of them."""

    x_latent: Tensor
    y_latent: Tensor
    pointwise_nats: Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class PairedData:
    """A fixed sample, in which row i of `x` belongs with row i of `y`.

    Attributes:
        dependence: The rows' groups and times.
        oracle: Given only to an estimator that declares `needs_oracle`.
        given: Given only to an estimator that declares `takes_condition`, which then estimates
            the conditional MI.
        is_standardized: Whether the columns are lags of series that were each standardised as a
            whole. An estimator should then not scale them again, one by one.
    """

    x: Variable
    y: Variable
    dependence: Dependence = INDEPENDENT_ROWS
    oracle: Oracle | None = None
    given: Condition | None = None
    is_standardized: bool = False

    @classmethod
    def of(cls, x: Array, y: Array, groups: Array | None = None) -> Self:
        """From bare arrays, as `Variable.of` reads them."""
        return cls(Variable.of(x, "x"), Variable.of(y, "y"), Dependence(groups))

    def __len__(self) -> int:
        return len(self.x)

    @property
    def groups(self) -> Array | None:
        """Rows with equal values depend on each other. Splits and intervals keep them together."""
        return self.dependence.groups

    @property
    def sides(self) -> tuple[Variable, Variable]:
        return self.x, self.y

    @property
    def measured_width(self) -> int:
        """The number of columns in the variables that are not labels."""
        return sum(side.width for side in self.sides if not side.is_labels)

    def take(self, rows: Array) -> Self:
        """The rows with these numbers."""
        x, y, given = self.x.take(rows), self.y.take(rows), self.given and self.given.take(rows)
        return type(self)(x, y, self.dependence.take(rows), None, given, self.is_standardized)
