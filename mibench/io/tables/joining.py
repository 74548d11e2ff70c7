"""Reading y from a second file, and matching its rows with those of the first."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError
from mibench.io.tables.options import Reading
from mibench.io.tables.reading import read_file, without_missing
from mibench.io.tables.selection import Wanted

logger = logging.getLogger(__name__)

IDS = "ids"
"""The array in which `mibench embed` keeps its rows' ids."""


def read_two_files(
    paths: tuple[Path, Path], wanted: Wanted, reading: Reading, id_column: str | None
) -> dict[str, Any]:
    """Rows are matched by `id_column`, or by an `ids` or `id` that both have, or by their order."""
    if "y" not in wanted:
        raise MibenchError("--y-file needs --y, which names its columns")
    whole = replace(
        reading, keeps_missing=True, drop_missing=False, as_text=(*reading.as_text, IDS)
    )
    shared = (name for name in (IDS, "id") if all(_has(path, name, whole) for path in paths))
    key = id_column or next(shared, None)
    parts = {role: own for role, own in wanted.items() if role != "y"}, {"y": wanted["y"]}
    first, second = (
        read_file(path, {**own, IDS: [key]} if key else own, whole)
        for path, own in zip(paths, parts, strict=True)
    )
    counts = len(first["x"]), len(second["y"])
    if key:
        places = _ids(second.pop(IDS), paths[1]).get_indexer(_ids(first.pop(IDS), paths[0]))
        if not len(rows := np.flatnonzero(places >= 0)):
            raise MibenchError(f"{paths[0]} and {paths[1]} have no value of {key} in common")
        if len(rows) < max(counts):
            logger.warning("the files have %d and %d rows, and share %d", *counts, len(rows))
        first = {role: _take(values, rows) for role, values in first.items()}
        second = {"y": _take(second["y"], places[rows])}
    else:
        _require_same_order(first["x"], second["y"])
        logger.warning("the two files' rows are matched by their order; --id names a column for it")
    data = without_missing(first | second, reading.drop_missing)
    return {role: _renumbered(values) for role, values in data.items()}


def _has(path: Path, column: str, reading: Reading) -> bool:
    try:
        return bool(read_file(path, {IDS: [column]}, reading))
    except MibenchError:
        return False


def _require_same_order(x: Any, y: Any) -> None:
    """A reader leaves out empty lines, which would shift one file's rows against the other's."""
    tables = [each for each in (x, y) if isinstance(each, pd.DataFrame)]
    lines = [table.index for table in tables if table.index.name in ("line", "row")]
    is_alike = lines[0].equals(lines[1]) if len(lines) == 2 else True
    if not is_alike or (len(lines) == 1 and lines[0][-1] - lines[0][0] >= len(lines[0])):
        raise MibenchError(
            f"the files have {len(x)} and {len(y)} rows on different lines, perhaps since some "
            "are empty; match them by --id"
        )
    if len(x) != len(y):
        raise MibenchError(f"the files have {len(x)} and {len(y)} rows; match them by --id")


def _ids(table: pd.DataFrame, path: Path) -> "pd.Index[str]":
    ids = table.iloc[:, 0]
    if ids.isna().any() or not ids.is_unique:
        raise MibenchError(f"each row of {path} needs a value of {ids.name} of its own")
    return pd.Index(ids.astype(str).str.removesuffix(".0"))


def _take(values: Any, rows: Any) -> Any:
    return values.iloc[rows] if isinstance(values, pd.DataFrame) else values[rows]


def _renumbered(values: Any) -> Any:
    """Else pandas inputs would be aligned by their line numbers."""
    return values.reset_index(drop=True) if isinstance(values, pd.DataFrame) else values
