"""Pairing a user's two variables, and deciding which of them are labels."""

import math
from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from mibench.analysis.conversion import to_variable
from mibench.core.columns import class_codes
from mibench.core.errors import MibenchError, unknown
from mibench.core.settings import whole_number
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable

Labels = Literal["auto", "x", "y", "both", "none"]

MOST_GUESSED_CLASSES = 20
ROWS_PER_CELL = 20
"""Whole numbers on both sides are taken as labels only if their table of counts is this full."""


def pair_up(x: Any, y: Any, groups: Any = None, block: int | None = None) -> PairedData:
    """A checked copy of the user's data, with each column of the kind that it came as."""
    a, b = to_variable(x, "x"), to_variable(y, "y")
    if len(a) != len(b):
        raise MibenchError(f"x has {len(a)} rows and y has {len(b)}; they must pair up")
    return PairedData(a, b, _grouping(groups, block, len(a)))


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
    if labels not in get_args(Labels):
        raise unknown("labels", str(labels), get_args(Labels))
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
    return PairedData(x, y, data.groups)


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


def _grouping(groups: Any, block: int | None, n: int) -> Array | None:
    if block is not None:
        if groups is not None:
            raise MibenchError("give either groups or block, not both")
        return np.arange(n) // whole_number(block, "block", least=1)
    if groups is None:
        return None
    codes = pd.factorize(np.asarray(groups, object).ravel(), sort=True)[0]
    if len(codes) != n or (codes < 0).any():
        raise MibenchError(f"groups has {np.count_nonzero(codes >= 0)} values for {n} rows")
    return codes
