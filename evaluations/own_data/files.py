"""Reading the chosen columns of a CSV, TSV, Parquet or NPZ file."""

import logging
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError, one_line
from mibench.estimators.variables import columns
from mibench.evaluations.own_data.delimited import read_cells
from mibench.evaluations.own_data.numbers import decimal_mark, read_column
from mibench.evaluations.own_data.selection import select

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """How to read a file.

    Attributes:
        as_text: The roles, such as `y`, whose columns may mix numbers with words.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    has_header: bool = True
    drop_missing: bool = False
    as_text: tuple[str, ...] = ()


def read_file(path: Path, wanted: Mapping[str, str], reading: Reading) -> dict[str, Any]:
    """For each role, such as `x`, the data in the COLUMNS that `wanted` gives it."""
    if not path.is_file():
        raise MibenchError(f"there is no file {path}")
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".npy", ".json", ".pkl", ".pt", ".gz", ".zip"):
        raise MibenchError(f"cannot read {suffix} files; save it as CSV, TSV, Parquet or NPZ")
    if suffix == ".npz":
        data = _read_archive(path, wanted)
    elif suffix in (".parquet", ".pq"):
        data = _read_parquet(path, wanted)
    else:
        data = _read_text(path, wanted, reading)
    return _without_missing(data, reading.drop_missing)


def _read_text(path: Path, wanted: Mapping[str, str], reading: Reading) -> dict[str, Any]:
    table, delimiter = read_cells(path, list(wanted.values()), reading.encoding, reading.has_header)
    chosen = {role: select(names, list(table.columns)) for role, names in wanted.items()}
    if table.empty:
        raise MibenchError(f"{path} has a header and 0 rows")
    usual = decimal_mark(table) or ("." if delimiter == "," else None)
    data = {
        role: pd.concat(
            [
                read_column(table.iloc[:, i], reading.decimal, usual, role in reading.as_text)
                for i in own
            ],
            axis=1,
        )
        for role, own in chosen.items()
    }
    for own in data.values():
        for name, column in own.items():
            _check_total(name, column)
            _check_spelling(name, column)
    return data


def _check_total(name: object, column: "pd.Series[Any]") -> None:
    if column.dtype.kind == "f" and column.nunique() > 5:
        rest, last = column.iloc[:-1], column.iloc[-1]
        if abs(last) > 1e-6 * rest.abs().max() and np.isclose(last, rest.sum(), 1e-6, 0):
            raise MibenchError(
                f"column {name!r}, line {column.index[-1]}: {last:g} is the total of the rows "
                "above it; remove that line"
            )


def _check_spelling(name: object, column: "pd.Series[Any]") -> None:
    """Point out labels that look like slips of the pen."""
    if column.dtype.kind == "f":
        return
    counts = column.value_counts()
    labels = counts.index.to_series()
    for _, alike in labels.groupby(labels.str.casefold()):
        if len(alike) > 1:
            logger.warning("column %r: %s count as different labels", name, list(alike))
    if 0 < len(once := labels[counts == 1]) <= 3 and counts.max() >= 10:
        logger.warning(
            "column %r: only one row has the label %s", name, " or ".join(map(repr, once))
        )


def _read_parquet(path: Path, wanted: Mapping[str, str]) -> dict[str, Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            chosen = {role: [names[i] for i in select(own, names)] for role, own in wanted.items()}
            return {r: file.read(own).to_pandas(ignore_metadata=True) for r, own in chosen.items()}
    except pyarrow.ArrowException as error:
        raise MibenchError(f"cannot read {path} as Parquet: {one_line(error)}") from None


def _read_archive(path: Path, wanted: Mapping[str, str]) -> dict[str, Any]:
    """A name stands for a whole array. Several are joined as columns."""
    if not zipfile.is_zipfile(path):
        raise MibenchError(f"{path} is not an NPZ archive")
    try:
        with np.load(path) as archive:
            names = list(archive)
            chosen = {role: [names[i] for i in select(own, names)] for role, own in wanted.items()}
            arrays = {name: np.atleast_1d(archive[name]) for own in chosen.values() for name in own}
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise MibenchError(f"{path}: {one_line(error)}") from None
    if len(lengths := {len(array) for array in arrays.values()}) > 1 or lengths == {0}:
        counts = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise MibenchError(f"the arrays must have the same number of rows, and some: {counts}")

    def table(name: str) -> pd.DataFrame:
        flat = pd.DataFrame(columns(arrays[name]))
        return flat.rename(columns=lambda i: name if flat.shape[1] == 1 else f"{name}[{i}]")

    return {
        role: arrays[own[0]]
        if len(own) == 1 and arrays[own[0]].ndim == 4
        else pd.concat(map(table, own), axis=1)
        for role, own in chosen.items()
    }


def _without_missing(data: dict[str, Any], drop: bool) -> dict[str, Any]:
    tables = [own for own in data.values() if isinstance(own, pd.DataFrame)]
    gaps = pd.concat([table.isna() for table in tables], axis=1) if tables else pd.DataFrame()
    if not (is_gap := gaps.any(axis=1).to_numpy()).any():
        return data
    if not drop:
        name, gap = next((name, gap) for name, gap in gaps.items() if gap.any())
        place = "row" if isinstance(gaps.index, pd.RangeIndex) else "line"
        raise MibenchError(
            f"column {name!r} lacks {gap.sum()} of its values, first in {place} {gap.idxmax()}; "
            "set --drop-missing to leave such rows out"
        )
    logger.warning("left out %d of %d rows, which have missing values", is_gap.sum(), len(is_gap))
    return {role: own[~is_gap] for role, own in data.items()}
