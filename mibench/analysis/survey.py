"""Many answers, each from its own complete rows, as the rows of one table."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mibench.analysis.answer import Answer, Request, answer
from mibench.analysis.context import RowContext
from mibench.analysis.notes import Cause, Note, in_a_table
from mibench.core.errors import DivergedError, MibenchError, one_line
from mibench.core.stages import with_progress_bar
from mibench.core.threads import in_threads_if_slow
from mibench.core.units import to_bits
from mibench.core.variables import Variable
from mibench.estimators.permutation.shared import bounded_p_value
from mibench.estimators.permutation.significance import q_values

logger = logging.getLogger(__name__)

T = TypeVar("T")
Pair = tuple[Variable, Variable, RowContext]

FALSE_DISCOVERY_RATE = 0.05
MOST_ROWS_IN_A_THREAD = 100_000
"""A longer pair has all cores to itself, and runs where Ctrl-C can reach it."""

INTERVAL = ["interval_low_bits", "interval_high_bits"]
BAND = ["null_low_bits", "null_high_bits"]
NUMBERS = ["bits", *INTERVAL, "entropy_share", "p_value", "p_bound", *BAND]
ABOUT_ROWS = (Cause.DRIFT, Cause.COPIES, Cause.LINKED_COPIES, Cause.ONE_GROUP)
MOST_NAMES = 3


def survey(
    items: Sequence[T],
    pair: Callable[[T], Pair],
    rows: int,
    request: Request,
    title: str,
    known: Mapping[T, Answer] | None = None,
) -> pd.DataFrame:
    """A row for each item: `NUMBERS`, `q_value`, `correlation`, `rows`, `note`, `notes`, `result`.

    An item that cannot be estimated gets NaN and a note. If none can, that is an error.

    Args:
        pair: Gives an item's data, of up to `rows` rows. It is called when needed, to save memory.
        known: The answers that some items have already.
    """

    def row(item: T) -> dict[str, Any]:
        try:
            result, notes, test, weighed, entropy = (
                known[item] if known and item in known else answer(*pair(item), request)
            )
        except (MibenchError, DivergedError) as error:
            return {"rows": 0, "notes": (Cause.UNUSABLE.note(reason=one_line(error)),)}
        if result.bits is None:
            notes = (Cause.UNUSABLE.note(reason=result.reason or result.status),)
        found = {"bits": result.bits, "p_value": result.p_value, "rows": result.rows}
        found |= zip(INTERVAL, result.interval_bits or (), strict=False)
        if entropy and result.nats is not None:
            found["entropy_share"] = min(1.0, max(0.0, result.nats / entropy))
        if weighed:
            found["p_bound"] = bounded_p_value(weighed)
        if test and len(test.null_nats):  # The test is one-sided, and so is its band.
            found |= zip(BAND, map(to_bits, np.quantile(test.null_nats, [0, 0.95])), strict=True)
        return {**found, "notes": notes, "result": result if request.interval else None}

    is_parallel = request.estimator.runs_in_threads and rows <= MOST_ROWS_IN_A_THREAD
    if is_parallel:
        request.estimator.expect_many_estimates()
    found = with_progress_bar(
        in_threads_if_slow(row, items) if is_parallel else map(row, items), len(items), title
    )
    table = pd.DataFrame(list(found), columns=[*NUMBERS, "rows", "notes", "result"])
    notes = table[["notes", "rows", "result"]].assign(note=table["notes"].map(in_a_table))
    table = table[NUMBERS].astype(float).join(notes)
    if table["bits"].isna().all():
        raise MibenchError(table["note"].iloc[0])
    # The correlation of a Gaussian pair with this much MI (Linfoot, 1957).
    correlation = np.sqrt(1 - 4.0 ** -table["bits"].clip(lower=0))
    return table.assign(q_value=q_values(table["p_value"].to_numpy()), correlation=correlation)


def summary(
    answers: pd.DataFrame, name: Callable[[int], str], causes: Sequence[Cause] = ABOUT_ROWS
) -> list[str]:
    """For each cause, its first note and where else it was found. `name` names a position."""
    found: dict[Cause, list[tuple[int, Note]]] = {}
    for position, notes in enumerate(answers["notes"]):
        for note in notes:
            found.setdefault(note.cause, []).append((position, note))
    warnings = []
    for (position, note), *others in (found[cause] for cause in causes if cause in found):
        names = [name(each) for each, _ in others[:MOST_NAMES]]
        if len(others) > MOST_NAMES:
            names.append(f"{len(others) - MOST_NAMES:,} more")
        likewise = f" (likewise {', '.join(names)})" if names else ""
        warnings.append(f"{name(position)}: {note}{likewise}")
    return warnings


def resolution_warnings(table: pd.DataFrame, permutations: int) -> list[str]:
    """Warn if the least possible p-value is reached, and still does not make a discovery."""
    is_least = (table["p_value"] <= 1 / (permutations + 1)) & table["p_bound"].isna()
    if not (is_short := is_least & (table["q_value"] > FALSE_DISCOVERY_RATE)).any():
        return []
    needed = round(table["p_value"].count() / FALSE_DISCOVERY_RATE)
    return [
        f"{permutations:,} permutations are too few for a q-value under {FALSE_DISCOVERY_RATE} "
        f"in {is_short.sum():,} of the {table['p_value'].count():,} tests; {needed:,} are enough"
    ]


def with_warnings(table: pd.DataFrame, warnings: Iterable[str | Note]) -> pd.DataFrame:
    """Log the warnings, and keep them in the table's `attrs`."""
    table.attrs["warnings"] = list(dict.fromkeys(map(str, warnings)))
    for warning in table.attrs["warnings"]:
        logger.warning("Warning: %s.", warning)
    return table
