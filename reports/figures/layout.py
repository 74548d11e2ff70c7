"""The size of figures, on a screen or in a paper, and how their panels and legends are arranged.

Drawing code gives sizes in screen inches. In a paper, type and heights shrink by `PAPER_SCALE`,
and the width is that of one or two columns.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from matplotlib.artist import Artist
from matplotlib.figure import Figure

COLUMN_INCHES = {1: 3.25, 2: 6.75}
PAPER_SCALE = 0.72
"""It gives labels of about 7.5 points, and ticks of 7."""

_paper_inches: ContextVar[float | None] = ContextVar("paper_inches", default=None)


@contextlib.contextmanager
def paper_width(columns: int | None) -> Iterator[None]:
    """Make new figures as wide as one or two columns of a paper. None is for a screen."""
    token = _paper_inches.set(COLUMN_INCHES[columns] if columns else None)
    try:
        yield
    finally:
        _paper_inches.reset(token)


def scale() -> float:
    """Printed inches for each screen inch."""
    return PAPER_SCALE if _paper_inches.get() else 1


def is_narrow() -> bool:
    return _paper_inches.get() == COLUMN_INCHES[1]


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(_paper_inches.get() or width, height * scale()))


def panel_grid(panels: int) -> tuple[int, int]:
    """Rows, and up to four columns (two in a narrow figure).

    >>> panel_grid(3), panel_grid(6), panel_grid(7)
    ((1, 3), (2, 3), (2, 4))
    """
    columns = panels if panels <= 4 else 3 if panels in (5, 6, 9) else 4
    columns = min(columns, 2) if is_narrow() else columns
    return math.ceil(panels / columns), columns


def characters_across(figure: Figure, share: float) -> int:
    """About how many characters of a label fit across a share of the figure's width."""
    return int(share * figure.get_figwidth() / scale() / 0.08)


def legend_below(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Add a legend in as many columns as fit. The figure grows, so panels keep their height."""
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), characters_across(figure, 1) // (longest + 7)))
    lines = math.ceil(len(labels) / columns) + sum(label.count("\n") for label in labels) / columns
    figure.set_figheight(figure.get_figheight() + 0.22 * scale() * lines)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
