"""Ways to reorder rows that keep the dependence among the rows of one variable."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mibench.core.types import Array
from mibench.estimators.splits import rows_by_class, shuffled_within

NEIGHBOURHOOD_ROWS = 12
"""The most rows in a neighbourhood of the condition. It has at least half as many."""

FEWEST_EXCHANGED_GROUPS = 5
SIZE_TOLERANCE = 1.2
SHIFTS = np.linspace(0.1, 0.9, 20)
DEVIATIONS = 4.0


class Arrangement(NamedTuple):
    """A set of equally likely orders of some rows.

    Attributes:
        name: What is done, as a result describes it.
        rows: The rows that take part.
        draw: Gives an order of those, as positions in `rows`.
        log_count: The logarithm of the number of such orders.
    """

    name: str
    rows: Array
    draw: Callable[[np.random.Generator], Array]
    log_count: float


def within_classes(classes: Array, name: str) -> Arrangement:
    log_count = sum(math.lgamma(size + 1) for size in np.bincount(classes))
    n, codes = len(classes), classes if classes.any() else None
    return Arrangement(name, np.arange(n), lambda rng: shuffled_within(codes, n, rng), log_count)


def neighbourhoods(points: Array, classes: Array, most_rows: int = NEIGHBOURHOOD_ROWS) -> Array:
    """A number for each row. Each class is halved along its widest coordinate, again and again."""
    cells, count, pending = np.empty(len(points), int), 0, rows_by_class(classes)
    while pending:
        if len(rows := pending.pop()) <= most_rows:
            cells[rows], count = count, count + 1
            continue
        own = points[rows]
        pending += np.array_split(rows[own[:, own.std(axis=0).argmax()].argsort()], 2)
    return cells


def whole_groups(groups: Array, name: str) -> Arrangement:
    """Groups of similar size change places. For that, each is cut to the smallest of them."""
    members = sorted(rows_by_class(groups), key=len)
    strata: list[list[Array]] = [[]]
    for index, rows in enumerate(members):
        is_full = min(len(strata[-1]), len(members) - index) >= FEWEST_EXCHANGED_GROUPS
        if is_full and len(rows) > SIZE_TOLERANCE * len(strata[-1][0]):
            strata.append([])
        strata[-1].append(rows)
    tables = [np.array([rows[: len(stratum[0])] for rows in stratum]) for stratum in strata]
    starts = np.cumsum([0, *(table.size for table in tables)])
    places = [
        start + np.arange(table.size).reshape(table.shape)
        for start, table in zip(starts, tables, strict=False)
    ]
    return Arrangement(
        name,
        np.concatenate([table.ravel() for table in tables]),
        lambda rng: np.concatenate([rng.permutation(each).ravel() for each in places]),
        sum(math.lgamma(len(table) + 1) for table in tables),
    )


def circular_shifts(cells: Array) -> Arrangement:
    """The rows of each cell are shifted, and wrap around.

    All cells move by the same share of their length, so that rows that are close stay close.
    """
    rows, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
    starts, lengths = (each[cells[rows]] for each in (sizes.cumsum() - sizes, sizes))
    places = np.arange(len(rows)) - starts
    return Arrangement(
        "circular shifts in time",
        rows,
        lambda rng: starts + (places + (rng.random() * lengths).astype(int)) % lengths,
        math.log(np.unique(sizes).sum()),
    )


def exceeds_shifts(statistic: Callable[[Array], float], rows: int) -> bool:
    """Whether a statistic of an order of the rows is far higher for their own than for shifts."""
    observed, shifted = statistic(np.arange(rows)), []
    for share in SHIFTS:
        shifted.append(statistic(np.roll(np.arange(rows), round(share * rows))))
        if shifted[-1] >= observed:
            return False
    return bool(observed > np.mean(shifted) + DEVIATIONS * np.std(shifted))
