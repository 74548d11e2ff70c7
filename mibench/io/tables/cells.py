"""What the readers of text share about a single cell."""

import re
import unicodedata
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow.csv

from mibench.core.errors import MibenchError
from mibench.core.types import Array

Column: TypeAlias = "pd.Series[Any]"
"""Its name is that of the column, and its index holds line numbers."""

TEXT = pd.StringDtype("pyarrow")

_NULLS = [*pyarrow.csv.ConvertOptions().null_values, "<NA>", "NaT", "n.a.", "N.A.", "?", "\\N"]
NO_VALUE = "|".join([*map(re.escape, _NULLS), r"#[A-ZÀ-Ü¡¿][A-ZÀ-Ü/0_]+[!?]|#NV|Err:\d{3}"])
"""A pattern for what is missing in any column: pyarrow's words, and the errors of spreadsheets."""

MISSING = sorted({*_NULLS, "na", "n.a", "n.d.", "none", "None", "-", "--", "–", "—", ".", ".."})
"""Among numbers or dates, these are missing in any letter case. Some can also be labels."""


def matches(cells: Column, pattern: str) -> Array:
    return np.asarray(cells.str.fullmatch(f"(?:{pattern})").to_numpy(bool))


def tidy(cell: str) -> str:
    """The cell without differences that a reader cannot see, such as extra spaces."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\ufeff", "").split())


def tidy_row(cells: list[str]) -> list[str]:
    """Most rows need no change, which is found at once for all their cells."""
    text = "".join(cells)
    is_tidy = text.isascii() and text.isprintable() and " " not in text
    return cells if is_tidy else list(map(tidy, cells))


def cell_error(cells: Column, line: int, problem: str) -> MibenchError:
    place = cells.index.name or "line"
    return MibenchError(f"column {cells.name!r}, {place} {line}: {cells[line]!r} {problem}")


def odd_cell_error(cells: Column, line: int, kind: str) -> MibenchError:
    """For a cell that is not of the same kind, such as "a number", as most of its column."""
    skipping = (
        ""
        if cells.index.name == "record"
        else f" set --skip-lines {line} if that line is no sample,"
    )
    advice = f"mend it,{skipping} or set --labels to read the column as labels"
    return cell_error(cells, line, f"is not {kind} like the others; {advice}")
