"""Checking what a user passes as x or y, and deciding whether it is labels or measurements."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError
from mibench.core.types import Array
from mibench.estimators.variables import class_codes, columns, one_hot, repeating_codes

MOST_GUESSED_CLASSES = 20
MOST_INDICATORS = 10**8


@dataclass(frozen=True)
class Columns:
    """One variable, as a copy of the user's data.

    Attributes:
        numbers: (N, …) floats.
        categories: (N, c) codes of the columns that hold text, truth values or categories.
    """

    name: str
    numbers: Array
    categories: Array

    def __len__(self) -> int:
        return len(self.numbers)

    def is_constant(self) -> bool:
        return not any(np.ptp(part, axis=0).any() for part in (self.numbers, self.categories))

    def guess_classes(self, numbers_too: bool) -> int | None:
        """The number of classes, if the variable looks like labels."""
        if not self.numbers.size:
            count = self.as_labels(check=False).max() + 1
            return count if self.categories.shape[1] == 1 or count <= len(self) / 5 else None
        most = np.clip(math.isqrt(len(self)), 2, MOST_GUESSED_CLASSES)
        head = columns(self.numbers[:200])  # Settles most cases without sorting everything.
        if not numbers_too or class_codes(head).max() >= most:
            return None
        if (self.numbers % 1).any():
            most = 2
        count = self.as_labels(check=False).max() + 1
        return count if count <= most else None

    def as_labels(self, check: bool = True) -> Array:
        rows = np.hstack([columns(self.numbers), self.categories])
        return (repeating_codes(rows, self.name) if check else class_codes(rows))[:, None]

    def as_measurements(self) -> Array:
        """Constant columns are dropped, and categories become indicators."""
        if self.numbers.ndim == 4:
            return self.numbers
        parts = [columns(self.numbers)]
        if self.categories.size:
            if (count := (self.categories.max(axis=0) + 1).sum()) * len(self) > MOST_INDICATORS:
                raise MibenchError(f"{self.name} has too many categories, {count}; merge rare ones")
            parts.append(one_hot(self.categories, self.categories))
        flat = np.hstack(parts)
        return np.ascontiguousarray(flat[:, np.ptp(flat, axis=0) > 0])


def read_columns(data: Any, name: str) -> Columns:
    """From an array, a tensor, a DataFrame, a Series or a list, with a row for each sample."""
    table = _as_table(data, name)
    if not len(table):
        raise MibenchError(f"{name} has 0 rows")
    if not table.size:
        raise MibenchError(f"{name} has 0 columns")
    none = np.empty((len(table), 0), int)
    if isinstance(table, np.ndarray):
        numbers = _floats(table)
        for column in np.flatnonzero(~np.isfinite(columns(numbers)).all(axis=0)):
            where = name if numbers[0].size == 1 else f"{name} column {column}"
            _check_numbers(columns(numbers)[:, column], where)
        return Columns(name, numbers, none)
    parts = [_read_column(column, name, label) for label, column in table.items()]
    measured, coded = ([part for part in parts if part.dtype.kind == kind] for kind in "fi")
    return Columns(name, np.column_stack([none * 1.0, *measured]), np.column_stack([none, *coded]))


def _as_table(data: Any, name: str) -> Array | pd.DataFrame:
    """An array if it is all numbers."""
    if isinstance(data, pd.DataFrame | pd.Series | pd.Categorical | dict):
        try:
            table = pd.DataFrame(data)
        except ValueError as error:
            raise MibenchError(f"{name} is not a table: {error}") from None
        holds_vectors = (
            table.shape[1] == 1 and len(table) and pd.api.types.is_list_like(table.iloc[0, 0])
        )
        return _as_table(table.iloc[:, 0].tolist(), name) if holds_vectors else table
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise MibenchError(f"the rows of {name} differ in length") from None
    if array.ndim == 0:
        raise MibenchError(
            f"{name} must have a row for each sample, unlike a {type(data).__name__}"
        )
    if array.dtype.kind in "iuf" or not array.size:
        return array
    if array.dtype.names:
        return pd.DataFrame(array)
    # NumPy turns numbers that stand beside text into text.
    cells = np.array(data, object) if array.dtype.kind == "U" else array
    return pd.DataFrame(columns(cells))


def _read_column(column: "pd.Series[Any]", name: str, label: object) -> Array:
    """Floats for numbers and times, and integer codes for anything else."""
    where = f"{name} column {label!r}"
    if missing := column.isna().sum():
        raise MibenchError(f"{where} has {missing} missing or NaN values")
    column = column.infer_objects()
    kind = pd.api.types.infer_dtype(column)
    if kind in ("datetime64", "datetime", "date"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "iuf" or kind == "decimal":
        return _check_numbers(_floats(column.to_numpy()), where)
    if kind not in ("string", "bytes", "boolean", "categorical"):
        raise MibenchError(f"{where} holds {kind} values; use numbers or text alone")
    return repeating_codes(pd.factorize(column, sort=True)[0], where)


def _floats(values: Array) -> Array:
    """A copy. Integers too long for a float, such as ids and timestamps, keep their differences."""
    if values.dtype.kind in "iu" and values.max() > 2**53 and values.min() >= 0:
        values = values - values.min(axis=0)
    return values.astype(np.float32 if values.dtype == np.float32 else float)


def _check_numbers(values: Array, where: str) -> Array:
    for is_bad, word in ((np.isnan, "NaN"), (np.isinf, "infinite")):
        if count := np.count_nonzero(is_bad(values)):
            raise MibenchError(f"{where} has {count} {word} value{'s' if count > 1 else ''}")
    return values
