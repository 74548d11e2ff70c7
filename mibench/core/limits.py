"""The largest inputs that mibench accepts. They are checked before any memory is allocated."""

from collections.abc import Mapping

from mibench.core.errors import MibenchError
from mibench.core.specs import format_value

MOST_CELLS = 1_000_000_000
"""Rows × columns of a table or a sample. One copy in float64 takes 8 GB."""

LONGEST_LINE = 2**24
"""Characters in a line of a text file: a row of some 800,000 numbers at full precision."""

MOST_JOBS = 1_000_000
MOST_WORKERS = 1024
MOST_WEIGHTS = 1_000_000_000
"""Of a network's hidden layers. Training needs 16 bytes for each."""

GRID_LIMITS = {"samples": 50_000_000, "steps": 100_000_000, "seeds": 100_000}

SETTING_LIMITS = {
    **dict.fromkeys(["dim", "pad", "lift", "projections", "bins"], 100_000),
    **dict.fromkeys(["size", "side"], 2048),
    **dict.fromkeys(["width", "embedding"], 16_384),
    **dict.fromkeys(["hidden_layers", "transforms"], 64),
    **dict.fromkeys(["batch_size", "negatives"], 65_536),
    "sources": 10_000,
}
"""For the settings of these names in any built-in task, estimator or preset."""


def check_limit(what: str, amount: int, limit: int, advice: str = "") -> None:
    """Refuse an amount above its limit.

    >>> check_limit("seeds", 10**9, 100_000)
    Traceback (most recent call last):
    mibench.core.errors.MibenchError: seeds is 1,000,000,000, above the limit of 100,000
    """
    if amount > limit:
        message = f"{what} is {amount:,}, above the limit of {limit:,}"
        raise MibenchError(f"{message}; {advice}" if advice else message)


def check_cells(rows: int, columns: int, advice: str = "use fewer rows or columns") -> None:
    check_limit(f"{rows:,} rows × {columns:,} columns", rows * columns, MOST_CELLS, advice)


def check_line(characters: int) -> None:
    if characters >= LONGEST_LINE:
        raise MibenchError(
            f"a line of the file is longer than the limit of {LONGEST_LINE:,} characters; "
            "save so wide a table as Parquet or NPY"
        )


def check_settings(values: Mapping[str, object]) -> None:
    """Check settings as a user wrote them, which needs no import of what they describe."""
    sizes = {key: _largest(values[key]) for key in SETTING_LIMITS if key in values}
    for key, size in sizes.items():
        check_limit(key, size, SETTING_LIMITS[key])
    weights = sizes.get("width", 0) ** 2 * (sizes.get("hidden_layers", 1) - 1)
    check_limit("the number of weights", weights, MOST_WEIGHTS, "lower width or hidden_layers")


def _largest(value: object) -> int:
    """The largest whole number in a value or a list. Other values are refused elsewhere."""
    words = [word.replace("_", "").partition(".")[0] for word in format_value(value).split("/")]
    return max((int(word[:30]) for word in words if word.isdecimal()), default=0)
