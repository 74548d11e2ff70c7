"""Deciding what a column of text holds: numbers, times or labels, and which cells are missing."""

from __future__ import annotations

import logging
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError
from mibench.core.types import Array
from mibench.io.tables.cells import MISSING, NO_VALUE, TEXT, Column, cell_error, matches, tidy
from mibench.io.tables.numbers import plain_numbers, read_numbers
from mibench.io.tables.options import UNREADABLE, Reading
from mibench.io.tables.times import read_clock_times, read_dates

logger = logging.getLogger(__name__)

FEW_LABELS = 10
"""So few labels that start with a digit are likely to be classes, such as the ages 0-9."""


def interpret(table: pd.DataFrame, role: str, reading: Reading, usual: str | None) -> pd.DataFrame:
    """The table with each column of text read by `read_column`, or as labels if `role` says so."""
    if reading.is_corpus:
        return table
    parsed, unreadable = dict[int, Any](), {}
    for position in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]).tolist():
        if not _is_text(cells := table.iloc[:, position]):
            continue
        if table.index.name != "line" or table.index.dtype.kind == "M":
            cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="record"))
        try:
            parsed[position] = read_column(cells, reading, usual, role in reading.as_text).array
        except MibenchError as error:
            if role not in reading.by_column:
                raise
            parsed[position], unreadable[str(cells.name)] = np.zeros(len(cells)), str(error)
    if parsed:
        names, places = table.columns, list(range(table.shape[1]))
        rest = table.set_axis(places, axis=1).drop(columns=list(parsed))
        table = pd.concat([rest, pd.DataFrame(parsed, table.index)], axis=1)[places]
        table.columns = names
    table.attrs[UNREADABLE] = unreadable
    return table


def read_column(
    cells: Column, reading: Reading, usual: str | None = None, is_labels: bool = False
) -> Column:
    """Floats if the cells are numbers, times if they are dates, and else labels. Gaps are NA.

    Args:
        usual: The decimal mark to use if the column can be read with either.
        is_labels: The user has said that they are.
    """
    cells = cells.astype(TEXT).fillna("")
    if not is_labels and (plain := plain_numbers(cells, reading.decimal or usual)) is not None:
        return plain
    codes, _ = cells.factorize()
    distinct = cells.drop_duplicates().map(tidy).astype(TEXT)  # Each is under its first line.
    has_no_value = matches(distinct, NO_VALUE)
    is_present = ~has_no_value & ~distinct.str.lower().isin(MISSING).to_numpy(bool)
    values = None
    if not is_labels and re.search(r"\d", "".join(distinct[is_present].tolist())):
        counts = np.bincount(codes)[is_present]
        values = _measurements(distinct[is_present], counts / counts.sum(), reading, usual)
    if values is None:
        is_label = distinct != "" if reading.na == "label" else ~has_no_value
        values = _labels(distinct[is_label], reading)
        na = distinct.index[distinct == "NA"]  # It is also Namibia, and North America.
        if not reading.na and len(na) and len(values) and matches(values, "[A-Z]{2}").all():
            advice = "set --na label or --na missing"
            raise cell_error(distinct, na[0], f"could be a code like the others; {advice}")
        if not is_labels:
            _warn_of_numbers(values)
    values = values.reindex(distinct.index)
    return pd.Series(values.array.take(codes), cells.index, name=cells.name)


def _is_text(column: Column) -> bool:
    """JSON can mix text with numbers. A list in each cell is no text."""
    kind = pd.api.types.infer_dtype(column)
    is_mixed = kind in ("mixed-integer", "mixed")
    return kind == "string" or (is_mixed and not column.map(pd.api.types.is_list_like).any())


def _measurements(
    cells: Column, shares: Array, reading: Reading, usual: str | None
) -> Column | None:
    values = read_dates(cells, shares, reading)
    if values is None:
        values = read_clock_times(cells)
    return read_numbers(cells, shares, reading.decimal, usual) if values is None else values


def _labels(cells: Column, reading: Reading) -> Column:
    """`Yes` beside `yes` is a slip, and the genotype `Aa` beside `aa` is not."""
    if reading.label_case == "keep":
        return cells
    folded = cells.map(lambda text: unicodedata.normalize("NFKC", text).casefold())
    if folded.is_unique:
        return cells
    first = cells.groupby(folded, sort=False).transform("first")
    if reading.label_case is None and len(twins := cells.index[cells != first]):
        advice = "set --label-case ignore if they are one label, or --label-case keep"
        raise cell_error(cells, twins[0], f"differs from {first[twins[0]]!r} in case; {advice}")
    return first


def _warn_of_numbers(labels: Column) -> None:
    """Of those in a form that is not read, such as `<0.5`, `5 mg` beside `2 g`, or `3 mai 2024`."""
    start = r"[-+<>~≤≥ ]*\d|" if len(labels) > FEW_LABELS else ""
    if len(numeric := labels[matches(labels, rf"(?:{start}.*\d[.,]\d).*")]) > len(labels) / 2:
        message = "column %r: values such as %r count as labels, and not as numbers or dates"
        logger.warning(message, labels.name, numeric.iloc[0])
