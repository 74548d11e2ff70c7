"""The options that say how to read a file."""

import re
from dataclasses import dataclass
from typing import Literal

from mibench.core.errors import MibenchError

UNREADABLE = "unreadable"
"""The key in a table's `attrs` under which its unreadable columns have their reasons."""


@dataclass(frozen=True)
class Reading:
    """How to read a file.

    Attributes:
        as_text: The roles, such as `y`, whose cells are labels, to be compared as text.
        keeps_missing: Leave missing values as NaN, unless `drop_missing` removes their rows.
        by_column: The roles whose columns are used one by one. An unreadable column of theirs
            holds zeros, and is listed under `UNREADABLE`.
        is_corpus: The cells are free text. Each stays exactly as it is written, and in a TSV
            file a quotation mark is part of the text.
        sheet: The name of a workbook's sheet, or its number from 1.
        skipped_lines: Line numbers from 1, or a workbook's row numbers.
        summary_rows: What to do with rows of totals or means. By default they are refused.
        first_year: The earliest year that two digits stand for.
        na: What `NA` and the like are among labels. By default they are missing.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    has_header: bool = True
    drop_missing: bool = False
    as_text: tuple[str, ...] = ()
    keeps_missing: bool = False
    by_column: tuple[str, ...] = ()
    is_corpus: bool = False
    sheet: str | None = None
    skipped_lines: tuple[range, ...] = ()
    summary_rows: Literal["drop", "keep"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    first_year: int | None = None
    na: Literal["missing", "label"] | None = None
    label_case: Literal["ignore", "keep"] | None = None

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skipped_lines)


def parse_lines(text: str | None) -> tuple[range, ...]:
    """The lines that `--skip-lines` names.

    >>> parse_lines("2, 10-12")
    (range(2, 3), range(10, 13))
    """
    ranges = []
    for part in text.split(",") if text else ():
        match = re.fullmatch(r"([1-9]\d{0,11})(?:-(\d{1,12}))?", part.strip())
        if not match or not (lines := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise MibenchError(f"--skip-lines takes line numbers such as 2,10-12, not {part!r}")
        ranges.append(lines)
    return tuple(ranges)
