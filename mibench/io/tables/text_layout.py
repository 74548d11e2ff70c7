"""Finding the separator and the header of a text file from its first lines."""

import itertools
import logging
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from mibench.core.errors import MibenchError
from mibench.io.tables.cells import tidy_row
from mibench.io.tables.layout import Row, find_header, first_full_row, is_number, usual_width
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted
from mibench.io.tables.text_files import Dialect, TextFile

logger = logging.getLogger(__name__)

SEPARATORS = ",;\t| "
COMMENT_OR_BLANK = re.compile(r"[#%] |[#%]?$")


class TextLayout(NamedTuple):
    """`lines_above` counts the lines before the data, and `head` holds its first rows."""

    dialect: Dialect
    lines_above: int
    names: list[str]
    head: list[Row]


def find_layout(file: TextFile, wanted: Wanted, reading: Reading) -> TextLayout:
    """The likeliest separator under which some row names all the wanted columns."""
    lines = ["\n" if reading.skips(n) else line for n, line in enumerate(file.head, 1)]
    if not reading.has_header:  # With a header, whatever lies above it is left out anyway.
        comments = len(list(itertools.takewhile(COMMENT_OR_BLANK.match, lines)))
        lines[:comments] = ["\n"] * comments
    text = "".join(lines)
    separators = [each for each in SEPARATORS if each in text] or [","]
    dialects = [Dialect(each, not (reading.is_corpus and each == "\t")) for each in separators]
    heads = {dialect: _filled_rows(dialect, lines) for dialect in dialects}
    heads = {dialect: rows for dialect, rows in heads.items() if rows}
    if not heads:
        raise MibenchError("the file is empty")

    def likelihood(dialect: Dialect) -> tuple[bool, bool, bool, int]:
        # Spaces occur in any file, and decimal commas in a file with another separator.
        width = usual_width(heads[dialect])
        return width > 1, dialect.separator != " ", dialect.separator != ",", width

    ranked = sorted(heads, key=likelihood, reverse=True)
    if not reading.has_header:
        rows = heads[ranked[0]]
        width = statistics.mode(
            max(i for i, cell in enumerate(row.cells, 1) if cell) for row in rows
        )
        return TextLayout(ranked[0], rows[0].line - 1, [str(n + 1) for n in range(width)], rows)
    for dialect in ranked:
        if (position := find_header(heads[dialect], wanted)) is not None:
            break
    else:
        dialect, position = ranked[0], first_full_row(heads[ranked[0]])
    header, *rows = heads[dialect][position:]
    names = (
        header.cells[1:] if dialect.separator == " " and header.cells[0] == "#" else header.cells
    )
    if _has_row_names(names, rows, dialect, lines):
        names = ["", *names]
    return TextLayout(dialect, header.last_line, names, rows)


def _filled_rows(dialect: Dialect, lines: Sequence[str]) -> list[Row]:
    rows = (row._replace(cells=tidy_row(row.cells)) for row in dialect.rows(lines))
    return [row for row in rows if row.filled]


def _has_row_names(names: list[str], rows: list[Row], dialect: Dialect, lines: list[str]) -> bool:
    """Whether each row starts with a name that has no column in the header, as R writes tables.

    A separator inside a value also adds a field, so the first cells must look like row names.
    """
    whole = [row for row in rows if row.last_line == row.line]
    first = [row.cells[0] for row in whole]
    if {len(row.cells) for row in whole} != {len(names) + 1} or len(set(first)) < len(first):
        return False
    if not any(row.cells[-1] for row in whole):
        return False
    is_quoted = all(lines[row.line - 1].startswith('"') for row in whole)
    if is_quoted or first in [[str(n + start) for n in range(len(first))] for start in (0, 1)]:
        return True
    if dialect.separator == "," or any(map(is_number, first)):
        return False
    logger.warning(
        "the header has one name too few, so the first column (%r, …) is taken as row names",
        first[0],
    )
    return True
