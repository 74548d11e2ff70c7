"""Reading y from a second file, and matching its rows with those of the first."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError
from mibench.io.archives import opened_archive
from mibench.io.tables.options import Reading
from mibench.io.tables.reading import read_file, without_missing
from mibench.io.tables.selection import Wanted

logger = logging.getLogger(__name__)

IDS = "ids"
"""The array in which `mibench embed` keeps its rows' ids."""


def read_two_files(
    paths: tuple[Path, Path], wanted: Wanted, reading: Reading, id_column: str | None
) -> dict[str, Any]:
    """Rows are matched by `id_column`, or by both files' `ids`, or else by their order."""
    if "y" not in wanted:
        raise MibenchError("--y-file needs --y, which names its columns")
    key = id_column or (IDS if all(map(_has_ids, paths)) else None)
    whole = replace(
        reading, keeps_missing=True, drop_missing=False, as_text=(*reading.as_text, IDS)
    )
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
    elif counts[0] != counts[1]:
        raise MibenchError(f"the files have {counts[0]} and {counts[1]} rows; match them by --id")
    data = without_missing(first | second, reading.drop_missing)
    return {role: _renumbered(values) for role, values in data.items()}


def _has_ids(path: Path) -> bool:
    if path.suffix.lower() != ".npz":
        return False
    with opened_archive(path) as archive:
        return IDS in archive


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
