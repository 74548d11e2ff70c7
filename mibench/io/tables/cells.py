"""What the readers of text share about a single cell."""

import unicodedata
from typing import Any, TypeAlias

import pandas as pd

from mibench.core.errors import MibenchError

Column: TypeAlias = "pd.Series[Any]"
"""Its name is that of the column, and its index holds line numbers."""

TEXT = pd.StringDtype("pyarrow")

_MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", ".")
MISSING = sorted(
    {"NaN"} | {form for word in _MISSING_WORDS for form in (word, word.upper(), word.title())}
)
"""Among numbers or dates, these stand for a missing value."""


def tidy(cell: str) -> str:
    """The cell without differences that a reader cannot see, such as extra spaces."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\ufeff", "").split())


def cell_error(cells: Column, line: int, problem: str) -> MibenchError:
    return MibenchError(f"column {cells.name!r}, line {line}: {cells[line]!r} {problem}")


def odd_cell_error(cells: Column, line: int, kind: str) -> MibenchError:
    """For a cell that is not of the same kind, such as "a number", as most of its column."""
    return cell_error(
        cells,
        line,
        f"is not {kind} like the others; mend it, set --skip-lines {line} if that line is no "
        "sample, or set --labels to read the column as labels",
    )
