"""Reading the chosen columns of a user's file, whatever its format."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError
from mibench.io.tables.arrays import read_mat, read_npz
from mibench.io.tables.columns import interpret
from mibench.io.tables.delimited import DelimitedFile
from mibench.io.tables.grids import read_grid
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted, named_in_full
from mibench.io.tables.typed import read_feather, read_json_lines, read_npy, read_parquet
from mibench.io.tables.unpacking import unpacked
from mibench.io.tables.workbooks import open_sheet

__all__ = ["Reading", "read_file"]

logger = logging.getLogger(__name__)

Reader = Callable[[Path, Wanted, Reading], dict[str, Any]]

_NOT_READ = re.compile(
    r"\.(json|pkl|pickle|joblib|pth?|h5|hdf5?|h5ad|rds|rdata|rda|sav|dta|sas7bdat|xpt|sqlite3?|db"
    r"|arff|html?|xml|pdf|tar|tgz|7z|rar)"
)
_ID_NAME = re.compile(r"(.*[_ .])?(id|index|row|nr|no\.?)|#", re.IGNORECASE)


def read_file(path: Path, wanted: Wanted, reading: Reading) -> dict[str, Any]:
    """Read the columns that `wanted` names for each role, such as `x`.

    Each role gets a DataFrame, or an array if it is a stack of images. Warnings are logged.
    """
    with unpacked(path, _READERS.keys() - {".jsonl", ".ndjson"}) as plain:
        data = (reader := _reader_for(plain, reading))(plain, wanted, reading)
    for role, table in data.items():
        if isinstance(table, pd.DataFrame) and reader not in (_read_text, _read_workbook):
            data[role] = table = interpret(table, role, reading, ".")
        if isinstance(table, pd.DataFrame) and role not in reading.by_column:
            data[role] = _without_ids(table, named_in_full(wanted[role], list(table.columns)))
    if reading.keeps_missing and not reading.drop_missing:
        return data
    return without_missing(data, reading.drop_missing)


def _read_text(path: Path, wanted: Wanted, reading: Reading) -> dict[str, Any]:
    return read_grid(DelimitedFile(path, wanted, reading), wanted, reading)


def _read_workbook(path: Path, wanted: Wanted, reading: Reading) -> dict[str, Any]:
    return read_grid(open_sheet(path, wanted, reading), wanted, reading)


_READERS: dict[str, Reader] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".feather", ".arrow"], read_feather),
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
}


def _reader_for(path: Path, reading: Reading) -> Reader:
    """A file with an unknown suffix is read as text."""
    suffix = path.suffix.lower()
    reader = read_parquet if path.is_dir() else _READERS.get(suffix, _read_text)
    if reader is _read_text and _NOT_READ.fullmatch(suffix):
        formats = "CSV, TSV, XLSX, JSON Lines (.jsonl), Parquet, Feather, NPY, NPZ or MAT"
        raise MibenchError(f"cannot read {suffix} files; save it as {formats}")
    if reading.sheet is not None and reader is not _read_workbook:
        raise MibenchError(f"--sheet is for a workbook, unlike {path.name}")
    if reading.skipped_lines and reader not in (_read_text, _read_workbook):
        raise MibenchError(f"--skip-lines is for a CSV file or a workbook, unlike {path.name}")
    return reader


def _without_ids(table: pd.DataFrame, named: set[str]) -> pd.DataFrame:
    """A wildcard easily takes in row numbers, which give away whatever the file is sorted by."""
    for name in [name for name in table if _ID_NAME.fullmatch(str(name)) and name not in named]:
        ids = table[[name]].iloc[:, 0]
        if table.shape[1] > 1 and ids.dtype.kind in "iuf" and ids.is_unique and not any(ids % 1):
            logger.warning("left out column %r, which looks like ids; name it to keep it", name)
            table = table.drop(columns=name)
    return table


def without_missing(data: dict[str, Any], drop: bool) -> dict[str, Any]:
    gaps = [table.isna() for table in data.values() if isinstance(table, pd.DataFrame)]
    if not (gaps := [gap for gap in gaps if gap.to_numpy().any()]):
        return data
    if not drop:
        gap = gaps[0].iloc[:, int(gaps[0].to_numpy().any(axis=0).argmax())]
        may_be_units = gap.index.name == "line" and gap.iloc[0] and gap.sum() == 1
        other = f", or --skip-lines {gap.idxmax()} if it is a row of units" if may_be_units else ""
        raise MibenchError(
            f"column {gap.name!r} lacks {gap.sum()} of its values, first in "
            f"{gap.index.name or 'row'} {gap.idxmax()}; "
            f"set --drop-missing to leave such rows out{other}"
        )
    is_gap = np.any([gap.to_numpy().any(axis=1) for gap in gaps], axis=0)
    logger.warning("left out %d of %d rows, which have missing values", is_gap.sum(), len(is_gap))
    return {role: values[~is_gap] for role, values in data.items()}
