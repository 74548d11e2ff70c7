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


def text_columns(table: pd.DataFrame) -> list[Any]:
    is_text = [isinstance(dtype, pd.StringDtype) for dtype in table.dtypes.tolist()]
    return list(table.columns[is_text])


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
