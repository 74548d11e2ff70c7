"""Recognising independent rows that were sorted, or laid out by the design of an experiment.

If rows are sorted by x, and y depends on x, then both look like series. But y then varies
independently from row to row around its mean, which a real series does not.
"""

import numpy as np

from mibench.analysis.rows.autocorrelation import longest_memory
from mibench.core.types import Array

MOST_SORT_KEYS = 4
FEWEST_RUN_ROWS = 20
MOST_STEPS_BACK = 0.01
"""A few sorted files that were joined still count as sorted."""


def is_merely_ordered(x: Array, y: Array, serial_columns: tuple[int, int]) -> bool:
    """Whether the order of some columns explains the serial dependence of both tables.

    Args:
        serial_columns: A column of x and one of y that depend on earlier rows.
    """
    table = np.hstack([x, y])
    for column in (serial_columns[0], x.shape[1] + serial_columns[1]):
        if _is_cycle(table[:, column]):
            order = np.argsort(table[:, column], kind="stable")
            if _is_explained_by_sorting(table[order], x.shape[1]):
                return True
    return _is_explained_by_sorting(table, x.shape[1])


def _is_explained_by_sorting(table: Array, x_width: int) -> bool:
    steps = (table[1:] > table[:-1]).astype(np.int8) - (table[1:] < table[:-1])
    is_same_run = np.ones(len(steps), bool)
    keys: list[int] = []
    while len(keys) < MOST_SORT_KEYS and (key := _sort_key(table, steps, is_same_run)) is not None:
        keys.append(key)
        is_same_run &= steps[:, key] == 0
    if not keys:
        return False
    runs = np.append(0, np.cumsum(~is_same_run))
    in_long_run = np.bincount(runs)[runs] >= FEWEST_RUN_ROWS
    # The variable that the rows are sorted by may have further columns, which can be anything.
    other = slice(x_width, None) if keys[0] < x_width else slice(x_width)
    if in_long_run.mean() > 0.5:
        return longest_memory(table[in_long_run, other], runs[in_long_run]) is None
    may_be_time = np.count_nonzero(steps[:, keys[0]]) > len(steps) / 2
    return not (may_be_time and _wanders(steps[:, other]).any())


def _sort_key(table: Array, steps: Array, is_same_run: Array) -> int | None:
    """The column by which the rows are sorted within the present runs, if any."""
    ups, downs = ((steps[is_same_run] == sign).sum(axis=0) for sign in (1, -1))
    changes = ups + downs
    is_sorted = np.minimum(ups, downs) <= MOST_STEPS_BACK * changes
    if is_same_run.all():  # Classes may come one after another in any order.
        for column in np.flatnonzero((changes < len(table) / 4) & (changes > 1))[:50]:
            is_sorted[column] |= len(np.unique(table[:, column])) == changes[column] + 1
    if not (is_sorted := is_sorted & (changes > 0)).any():
        return None
    return int(np.where(is_sorted, changes, -1).argmax())


def _is_cycle(column: Array) -> bool:
    """Whether the column goes through the same levels again and again, in the same order."""
    returns = np.flatnonzero((column[1:] == column[0]) & (column[:-1] != column[0])) + 1
    return bool(len(returns)) and np.array_equal(column[returns[0] :], column[: -returns[0]])


def _wanders(steps: Array) -> Array:
    """For each column, whether its steps up and down are like those of a random walk.

    Noise around a curve turns back: successive signs have a correlation of −1/3. A curve with
    little noise keeps its direction. A random walk does neither.
    """
    signs = steps.astype(np.float32)
    moves = np.count_nonzero(steps, axis=0).clip(1)
    first, *later = (
        np.einsum("ij,ij->j", signs[lag:], signs[:-lag]) / moves for lag in range(1, 6)
    )
    error = 1 / np.sqrt(moves)
    is_turning = first < np.maximum(-0.15, 4.5 * error - 1 / 3)
    is_steady = np.mean(later, axis=0) > np.maximum(0.03, error)
    return np.asarray((moves > 0.8 * len(steps)) & ~is_turning & ~is_steady)
