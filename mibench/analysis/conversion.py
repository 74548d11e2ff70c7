"""Turning what a user passes as x or y into a `Variable`, and checking its values."""

import contextlib
import math
import sys
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.columns import columns, repeating_codes
from mibench.core.devices import on_host
from mibench.core.errors import MibenchError
from mibench.core.limits import check_cells
from mibench.core.types import Array
from mibench.core.variables import Kind, Variable
from mibench.io.clocks import as_dates

MOST_SPARSE_CELLS = 250_000_000
"""Estimators work on a few dense copies, of 2 GB each at this size."""

DROP_HINT = "set drop_missing=True to leave such rows out"


def to_variable(data: Any, name: str, allows_missing: bool = False) -> Variable:
    """Copy an array, a sparse matrix, a tensor, a DataFrame, a Series or a list.

    It has a row for each sample. Numbers and times become measurements. Text, truth values and
    categories become labels, and follow the measurements. Missing values, if allowed, become NaN.
    """
    table = to_table(data, name)
    if isinstance(table, np.ndarray):
        numbers = _floats(table)
        for column in np.flatnonzero(~np.isfinite(columns(numbers)).all(axis=0)):
            where = name if numbers[0].size == 1 else f"{name} column {column}"
            _check_numbers(columns(numbers)[:, column], where, allows_missing)
        return Variable.of(numbers[:, None] if numbers.ndim == 1 else numbers, name)
    parts = [
        (str(label), *_read_column(column, f"{name} column {label!r}", allows_missing))
        for label, column in table.items()
    ]
    names, kinds, values = zip(*sorted(parts, key=lambda part: part[1] == "label"), strict=True)
    return Variable(np.column_stack(values).astype(float), kinds, names, name)


def to_table(data: Any, name: str) -> Array | pd.DataFrame:
    """The data as an array if it is all numbers, and else as a DataFrame. It may be no copy."""
    table = _as_table(data, name)
    if not len(table):
        raise MibenchError(f"{name} has 0 rows")
    if not table.size:
        raise MibenchError(f"{name} has 0 columns")
    check_cells(len(table), table.size // len(table))
    return table


def column_variable(column: "pd.Series[Any]") -> Variable:
    """One column of a table as a variable of its own, with NaN for missing values."""
    name = f"column {column.name!r}"
    kind: Kind = "measurement"
    if column.dtype == np.float64:  # The usual case needs none of pandas' slow inspections.
        values = _check_numbers(np.array(column.to_numpy()), name, allows_missing=True)
    else:
        kind, values = _read_column(column, name, allows_missing=True)
    return Variable(values[:, None].astype(float, copy=False), (kind,), (str(column.name),), name)


def _as_table(data: Any, name: str) -> Array | pd.DataFrame:
    data = on_host(data)
    if isinstance(data, pd.DataFrame | pd.Series | pd.Categorical | dict):
        try:
            table = pd.DataFrame(data)
        except ValueError as error:
            raise MibenchError(f"{name} is not a table: {error}") from None
        holds_vectors = (
            table.shape[1] == 1 and len(table) and pd.api.types.is_list_like(table.iloc[0, 0])
        )
        return _as_table(table.iloc[:, 0].tolist(), name) if holds_vectors else table
    # Nobody has a sparse matrix without having imported its module, which is slow to load.
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
        data = _dense(data, name)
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


def _dense(matrix: Any, name: str) -> Array:
    cells = math.prod(matrix.shape)
    with contextlib.suppress(MemoryError):
        if cells <= MOST_SPARSE_CELLS:
            return np.asarray(matrix.astype(np.result_type(matrix.dtype, np.uint8)).toarray())
    raise MibenchError(
        f"{name} is a sparse matrix of shape {matrix.shape}, which needs {cells * 8 / 1e9:,.1f} GB "
        "of memory as a dense array; use fewer rows or columns, for example by TruncatedSVD"
    )


def _read_column(column: "pd.Series[Any]", where: str, allows_missing: bool) -> tuple[Kind, Array]:
    is_missing = pd.isna(column.array)
    if not (missing := np.count_nonzero(is_missing)):
        return _read_whole_column(column, where)
    if not allows_missing:
        raise MibenchError(f"{where} has {missing} missing or NaN values; {DROP_HINT}")
    values = np.full(len(column), np.nan)
    if missing == len(column):
        return "measurement", values
    kind, values[~is_missing] = _read_whole_column(column[~is_missing], where)
    return kind, values


def _read_whole_column(column: "pd.Series[Any]", where: str) -> tuple[Kind, Array]:
    column = column.infer_objects()
    kind = pd.api.types.infer_dtype(column)
    if (dates := as_dates(column)) is not None:
        column = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "iuf" or kind == "decimal":
        return "measurement", _check_numbers(_floats(column.to_numpy()), where)
    if kind not in ("string", "bytes", "boolean", "categorical"):
        raise MibenchError(f"{where} holds {kind} values; use numbers or text alone")
    return "label", repeating_codes(pd.factorize(column, sort=True)[0], where)


def _floats(values: Array) -> Array:
    """A copy. Integers too long for a float, such as ids and timestamps, keep their differences."""
    if values.dtype.kind in "iu" and values.max() > 2**53 and values.min() >= 0:
        values = values - values.min(axis=0)
    return values.astype(np.float32 if values.dtype == np.float32 else float)


def _check_numbers(values: Array, where: str, allows_missing: bool = False) -> Array:
    if not allows_missing and (count := np.count_nonzero(np.isnan(values))):
        raise MibenchError(f"{where} has {count} NaN value{'s' if count > 1 else ''}; {DROP_HINT}")
    if count := np.count_nonzero(np.isinf(values)):
        raise MibenchError(f"{where} has {count} infinite value{'s' if count > 1 else ''}")
    return values
