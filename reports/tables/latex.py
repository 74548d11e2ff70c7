"""A table as LaTeX that fits the width of the text, and needs only the booktabs package.

Long text is wrapped. A table that is still too wide continues in further `tabular`s below, which
repeat its leading columns. A long one is cut into `tabular`s that each fit on a page.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mibench.reports.tables.formats import TextTable
from mibench.reports.tables.latex_text import escape, printable, width_em, wrap

ARTICLE_EM = 38.5
"""The text width of the `article` class at 10, 11 or 12 points, in ems of the footnote size."""

ONE_COLUMN_EM = 25.0
"""The same for one column of a two-column paper."""

_FONT_SIZES = {"footnotesize": 1.0, "scriptsize": 1.08}
"""How many more ems fit in a line at each size. The smaller is used only to avoid a split."""

_GAP_EM = 0.8
_INDENT_EM = 0.5
"""Of the further lines of a wrapped cell, which would otherwise look like new rows."""

_BOLD_FACTOR = 1.16
_LINES_A_PAGE = 40
_WRAP_CHOICES_EM = (30, 22, 16, 13, 11, 9, 7)


class _Column(NamedTuple):
    """The heading and each cell as lines of text."""

    heading: list[str]
    cells: list[list[str]]
    bold_rows: set[int]
    is_number: bool
    width_em: float


def to_latex(table: TextTable, caption: str, text_width_em: float = ARTICLE_EM) -> str:
    """The caption becomes a comment on the first line."""
    texts = [[printable(cell) for cell in row] for row in [table.headings, *table.rows]]
    choices = [
        [_column(table, texts, index, wrap_em) for index in range(len(table.headings))]
        for wrap_em in _WRAP_CHOICES_EM
        if wrap_em < text_width_em
    ]
    layouts = {
        size: _best_layout(choices, table.key_columns, factor * text_width_em)
        for size, factor in _FONT_SIZES.items()
    }
    size = min(layouts, key=lambda size: len(layouts[size]))
    tabulars = [_tabular(block, rows) for block in layouts[size] for rows in _pages(block)]
    return (
        f"% {' '.join(caption.split())}\n"
        f"\\begingroup\\{size}\\setlength{{\\tabcolsep}}{{{_GAP_EM / 2}em}}\n"
        + "\\par\\medskip\n".join(tabulars)
        + "\\endgroup\n"
    )


def _best_layout(
    choices: list[list[_Column]], key_columns: int, text_width_em: float
) -> list[list[_Column]]:
    """Among ways to wrap the text, prefer one that repeats all key columns, in few short blocks."""
    layouts = []
    for columns in choices:
        keys = min(key_columns, len(columns) - 1)
        while keys and not _has_room(columns, keys, text_width_em):
            keys -= 1
        blocks = _blocks(columns[:keys], columns[keys:], text_width_em)
        lines = sum(sum(_row_heights(block)) + _heading_height(block) + 4 for block in blocks)
        layouts.append((len(blocks) > 1 and keys < key_columns, lines * len(blocks), blocks))
    return min(layouts, key=lambda layout: layout[:2])[2]


def _column(table: TextTable, texts: list[list[str]], index: int, wrap_em: float) -> _Column:
    heading, *body = (row[index] for row in texts)
    is_number = table.is_number[index]
    cells = [[text.replace(" ± ", "±")] if is_number else wrap(text, wrap_em) for text in body]
    bold_rows = {row for row, column in table.bold if column == index}
    widths = [
        max(width_em(line) + _INDENT_EM * bool(place) for place, line in enumerate(lines))
        * (_BOLD_FACTOR if row in bold_rows else 1)
        for row, lines in enumerate(cells)
    ]
    longest_word = max(map(width_em, heading.split()), default=0)
    heading_lines = wrap(heading, max([*widths, min(longest_word, wrap_em), wrap_em / 3]))
    width = max([*widths, *map(width_em, heading_lines)])
    return _Column(heading_lines, cells, bold_rows, is_number, width)


def _width_em(columns: Sequence[_Column]) -> float:
    return sum(column.width_em + _GAP_EM for column in columns) - _GAP_EM


def _has_room(columns: list[_Column], keys: int, text_width_em: float) -> bool:
    """Whether every other column fits beside the first `keys` columns."""
    return all(_width_em([*columns[:keys], each]) <= text_width_em for each in columns[keys:])


def _blocks(keys: list[_Column], others: list[_Column], most_em: float) -> list[list[_Column]]:
    """Groups of columns that fit side by side. Each group starts with the key columns."""
    blocks = [[*keys]]
    for column in others:
        if _width_em([*blocks[-1], column]) > most_em and len(blocks[-1]) > len(keys):
            blocks.append([*keys])
        blocks[-1].append(column)
    return blocks


def _heading_height(block: list[_Column]) -> int:
    return max((len(column.heading) for column in block), default=0)


def _row_heights(block: list[_Column]) -> list[int]:
    return [max(map(len, row)) for row in zip(*(column.cells for column in block), strict=True)]


def _pages(block: list[_Column]) -> Iterator[range]:
    heights, start, lines = _row_heights(block), 0, 0
    for row, height in enumerate(heights):
        if lines and _heading_height(block) + lines + height > _LINES_A_PAGE:
            yield range(start, row)
            start, lines = row, 0
        lines += height
    yield range(start, len(heights))


def _tabular(block: list[_Column], rows: range) -> str:
    sides = ["r" if column.is_number else "l" for column in block]
    headings = [_stack(c.heading, side, "b") for c, side in zip(block, sides, strict=True)]
    lines = [rf"\noindent\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}", r"\toprule"]
    lines += [" & ".join(headings) + r" \\", r"\midrule"]
    for row in rows:
        cells = [(_stack(c.cells[row], "l", "t", r"\enspace "), row in c.bold_rows) for c in block]
        shown = [rf"\textbf{{{text}}}" if is_bold else text for text, is_bold in cells]
        lines.append(" & ".join(shown) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}%", ""])


def _stack(lines: list[str], side: str, anchor: str, indent: str = "") -> str:
    text = rf"\\{indent}".join(map(escape, lines))
    if len(lines) == 1:
        return text
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
