"""The largest inputs that mibench accepts. They are checked before any memory is allocated."""

from mibench.core.errors import MibenchError

MOST_CELLS = 1_000_000_000
"""Rows × columns of a table or a sample. One copy in float64 takes 8 GB."""

MOST_ROWS = 50_000_000
"""Of a sample that a task draws."""

MOST_STEPS = 100_000_000
MOST_SEEDS = 100_000
MOST_JOBS = 1_000_000
MOST_WORKERS = 1024
MOST_COLUMNS = 100_000
"""Of a task's X or Y, if they are not images."""

MOST_IMAGE_SIDE = 2048
MOST_WIDTH = 16_384
MOST_LAYERS = 64
MOST_BATCH_SIZE = 65_536
MOST_WEIGHTS = 1_000_000_000
"""Of a network. Training needs 16 bytes for each."""


def check_limit(what: str, amount: int, limit: int, advice: str = "") -> None:
    """Refuse an amount above its limit.

    >>> check_limit("seeds", 10**9, MOST_SEEDS)
    Traceback (most recent call last):
    mibench.core.errors.MibenchError: seeds is 1,000,000,000, above the limit of 100,000
    """
    if amount > limit:
        message = f"{what} is {amount:,}, above the limit of {limit:,}"
        raise MibenchError(f"{message}; {advice}" if advice else message)


def check_cells(rows: int, columns: int, advice: str = "use fewer rows or columns") -> None:
    check_limit(f"{rows:,} rows × {columns:,} columns", rows * columns, MOST_CELLS, advice)
