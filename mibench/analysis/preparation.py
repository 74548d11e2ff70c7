"""Pairing a user's two variables, and deciding which of them are labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from mibench.analysis.conversion import to_variable
from mibench.core.columns import class_codes
from mibench.core.devices import on_host
from mibench.core.errors import MibenchError, UnsupportedError
from mibench.core.settings import whole_number
from mibench.core.types import Array
from mibench.core.variables import Condition, PairedData, Timeline, Variable

Labels = Literal["auto", "x", "y", "both", "none"]

MOST_GUESSED_CLASSES = 20
ROWS_PER_CELL = 20
"""Whole numbers on both sides are taken as labels only if their table of counts is this full."""


@dataclass(frozen=True, eq=False)
class RowContext:
    """What a user says about the rows, besides the two variables that are compared.

    Attributes:
        given: The condition, with NaN for missing values.
        groups: A number for each row, which is −1 if its group is missing.
    """

    given: Variable | None = None
    groups: Array | None = None
    timeline: Timeline | None = None

    @classmethod
    def of(cls, n: int, given: Any, groups: Any, block: int | None, allows_missing: bool) -> Self:
        condition = None if given is None else to_variable(given, "given", allows_missing)
        if condition is not None and len(condition) != n:
            raise MibenchError(f"given has {len(condition)} rows, and must have {n}")
        return cls(condition, _grouping(groups, block, n, allows_missing))

    def pair(self, x: Variable, y: Variable) -> PairedData:
        """The rows that lack no value."""
        data, given = PairedData(x, y, self.groups, timeline=self.timeline), self.given
        is_missing = np.zeros(len(x), bool) if self.groups is None else self.groups < 0
        for variable in (x, y) if given is None else (x, y, given):
            is_missing |= np.isnan(variable.columns).any(axis=1)
        if is_missing.all():
            raise UnsupportedError("no row has all of its values")
        if is_missing.any():
            rows = np.flatnonzero(~is_missing)
            data, given = data.take(rows), given and given.take(rows)
        return data if given is None else replace(data, given=_as_condition(given))


def pair_up(
    x: Any,
    y: Any,
    groups: Any = None,
    block: int | None = None,
    given: Any = None,
    drop_missing: bool = False,
) -> tuple[PairedData, int]:
    """A checked copy of the user's data, and the number of incomplete rows that were left out.

    Each column of x and y is of the kind that it came as.
    """
    a, b = to_variable(x, "x", drop_missing), to_variable(y, "y", drop_missing)
    require_equal_lengths(x=len(a), y=len(b))
    data = RowContext.of(len(a), given, groups, block, drop_missing).pair(a, b)
    return data, len(a) - len(data)


def require_equal_lengths(**lengths: int) -> None:
    (first, n), (second, m) = lengths.items()
    if n != m:
        raise MibenchError(f"{first} has {n} rows and {second} has {m}; they must pair up")


def index_warnings(**inputs: Any) -> Iterator[str]:
    """Warn of pandas objects whose indexes put the same rows in different positions."""
    tables = {k: v for k, v in inputs.items() if isinstance(v, pd.DataFrame | pd.Series)}
    first = next(iter(tables), "")
    for name, table in list(tables.items())[1:]:
        index, other = tables[first].index, table.index
        if index.nlevels != other.nlevels or index.equals(other) or index.isin(other).mean() <= 0.5:
            continue
        how = (
            f"{name}.loc[{first}.index]"
            if other.is_unique and index.isin(other).all()
            else f"{first}.align({name}, join='inner', axis=0) on an index without duplicates"
        )
        yield (
            f"{first} and {name} have the same index labels in different orders, and their rows "
            f"were paired by position; to align them by index, use {how}"
        )


def choose_labels(data: PairedData, labels: Labels, numbers_too: bool) -> tuple[bool, bool]:
    """Whether to read x as labels, and whether y.

    Args:
        numbers_too: Whether `auto` may take a few distinct whole numbers as labels.
    """
    if labels == "none":
        return False, False
    if labels != "auto":  # Text on the other side is labels still.
        x, y = (labels in (side.name, "both") or _count_classes(side, False) for side in data.sides)
        return bool(x), bool(y)
    x, y = (_count_classes(side, numbers_too) for side in data.sides)
    if x * y > max(4, len(data) / ROWS_PER_CELL):
        x, y = (_count_classes(side, False) for side in data.sides)
    return bool(x), bool(y)


def for_estimator(data: PairedData, as_labels: tuple[bool, bool]) -> PairedData:
    """The data with each variable as one column of labels, or as numeric columns alone."""
    x, y = (
        side.as_labels() if is_labels else side.as_measurements()
        for side, is_labels in zip(data.sides, as_labels, strict=True)
    )
    return replace(data, x=x, y=y)


def has_few_whole_numbers(column: Array) -> bool:
    """Whether a column of numbers, which may have gaps, looks like labels."""
    values = column[~np.isnan(column)].astype(float)
    return bool(len(values) and _count_classes(Variable.of(values, ""), numbers_too=True))


def _as_condition(given: Variable) -> Condition | None:
    """Text forms classes, and so do a few whole numbers, as long as the classes stay well filled.

    Constant columns are left out. If no others remain, there is no condition.
    """
    values, n = given.columns, len(given)
    varies, is_text = np.ptp(values, axis=0) > 0, given.has_kind("label")
    is_whole = np.array([has_few_whole_numbers(column) for column in values.T])
    for is_label, rows_per_class in ((is_text | is_whole, ROWS_PER_CELL), (is_text, 5)):
        if (is_label := is_label & varies).any():
            classes = class_codes(values[:, is_label])
            if classes.max() < max(2, n / rows_per_class):
                return Condition(values[:, varies & ~is_label].astype(float), classes)
    return Condition.of(given.as_measurements().columns) if varies.any() else None


def _count_classes(variable: Variable, numbers_too: bool) -> int:
    """The number of classes if the variable looks like labels, and else 0."""
    if variable.is_labels:
        count = int(class_codes(variable.values).max()) + 1
        return count if variable.width == 1 or count <= len(variable) / 5 else 0
    most = np.clip(math.isqrt(len(variable)), 2, MOST_GUESSED_CLASSES)
    # The first rows settle most cases, without sorting all.
    if not numbers_too or class_codes(variable.values[:200]).max() >= most:
        return 0
    count = int(class_codes(variable.values).max()) + 1
    return count if count <= (2 if (variable.values % 1).any() else most) else 0


def _grouping(groups: Any, block: int | None, n: int, allows_missing: bool) -> Array | None:
    if block is not None:
        if groups is not None:
            raise MibenchError("give either groups or block, not both")
        return np.arange(n) // whole_number(block, "block", least=1)
    if groups is None:
        return None
    codes = pd.factorize(np.asarray(on_host(groups), object).ravel(), sort=True)[0]
    if len(codes) != n or ((codes < 0).any() and not allows_missing):
        raise MibenchError(f"groups has {np.count_nonzero(codes >= 0)} values for {n} rows")
    return codes
