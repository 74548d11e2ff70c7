"""Reading the chosen columns of a CSV, TSV, Parquet or NPZ file."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError, one_line
from mibench.io.archives import opened_archive
from mibench.io.tables.checks import refuse_totals, warn_about_labels
from mibench.io.tables.delimited import read_cells
from mibench.io.tables.numbers import decimal_mark, read_column
from mibench.io.tables.selection import Wanted, select_all

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """How to read a file.

    Attributes:
        as_text: The roles, such as `y`, whose cells are labels, to be compared as text.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    has_header: bool = True
    drop_missing: bool = False
    as_text: tuple[str, ...] = ()
    keeps_missing: bool = False


def read_file(path: Path, wanted: Wanted, reading: Reading) -> dict[str, Any]:
    """Read the columns that `wanted` names for each role, such as `x`."""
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
    if reading.keeps_missing and not reading.drop_missing:
        return data
    return _without_missing(data, reading.drop_missing)


def _read_text(path: Path, wanted: Wanted, reading: Reading) -> dict[str, Any]:
    given = [each for own in wanted.values() for each in own]
    table, delimiter = read_cells(path, given, reading.encoding, reading.has_header)
    chosen = select_all(wanted, list(table.columns))
    if table.empty:
        raise MibenchError(f"{path} has a header and 0 rows")
    usual = decimal_mark(table) or ("." if delimiter == "," else None)

    def read(cells: "pd.Series[Any]", role: str) -> "pd.Series[Any]":
        if role in reading.as_text:
            return cells.where(cells != "")
        return read_column(cells, reading.decimal, usual)

    data = {
        role: pd.concat([read(table.iloc[:, i], role) for i in own], axis=1)
        for role, own in chosen.items()
    }
    refuse_totals(table, data.values())
    for role in data.keys() - {"groups"}:
        warn_about_labels(data[role], is_declared=role in reading.as_text)
    return data


def _chosen_names(wanted: Wanted, names: list[str]) -> dict[str, list[str]]:
    return {role: [names[i] for i in own] for role, own in select_all(wanted, names).items()}


def _read_parquet(path: Path, wanted: Wanted) -> dict[str, Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            chosen = _chosen_names(wanted, names)
            return {r: file.read(own).to_pandas(ignore_metadata=True) for r, own in chosen.items()}
    except pyarrow.ArrowException as error:
        raise MibenchError(f"cannot read {path} as Parquet: {one_line(error)}") from None


def _read_archive(path: Path, wanted: Wanted) -> dict[str, Any]:
    """Read an NPZ file. Each name selects a whole array, and a role's arrays are joined."""
    with opened_archive(path) as archive:
        chosen = _chosen_names(wanted, list(archive))
        arrays = {name: np.atleast_1d(archive[name]) for own in chosen.values() for name in own}
    if len(lengths := {len(array) for array in arrays.values()}) > 1 or lengths == {0}:
        counts = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise MibenchError(f"the arrays must have the same number of rows, and some: {counts}")

    def table(name: str) -> pd.DataFrame:
        flat = pd.DataFrame(arrays[name].reshape(len(arrays[name]), -1))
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
