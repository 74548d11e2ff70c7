"""The first half of the one path to an answer: from two variables to an estimator's data."""

from dataclasses import dataclass, replace

import numpy as np

from mibench.analysis.context import RowContext
from mibench.analysis.kinds import Labels, as_condition, choose_labels, named_as_labels
from mibench.analysis.notes import Cause, Note
from mibench.analysis.rows.copies import find_copies
from mibench.analysis.rows.series import check_series
from mibench.core.columns import class_codes
from mibench.core.dependence import Dependence
from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.splits import joined_groups, take

MOST_IN_ONE_GROUP = 0.5
"""If joining groups puts a larger share of the rows in one, too few are left to hold out."""

FEWEST_BLOCKS = 10
BLOCK_MEMORIES = 4
"""A block of a series is this many times as long as the memory that both variables share."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """A pair of variables, ready for an estimator.

    Attributes:
        rows: The user's numbers of the rows in `data`.
        notes: What was found about the rows.
        is_drift: Whether drift alone could give the value.
    """

    data: PairedData
    rows: Array
    notes: tuple[Note, ...] = ()
    is_drift: bool = False

    @property
    def is_contained(self) -> bool:
        """Whether the groups hold all the dependence between rows that was found.

        If not, an estimate is neither a bound nor an interval for the true value.
        """
        loose = (Cause.ONE_GROUP, Cause.LINKED_COPIES, Cause.ALIKE_ROWS)
        return not self.is_drift and not any(note.cause in loose for note in self.notes)


def prepare(
    x: Variable, y: Variable, context: RowContext, labels: Labels, numbers_too: bool
) -> Prepared:
    """Keep the complete rows, decide which variables are labels, and check the rows.

    Args:
        numbers_too: Whether a few distinct numbers may be taken as labels.
    """
    rows, total = _complete_rows(x, y, context), len(x)
    notes = (
        [Cause.DROPPED_ROWS.note(count=total - len(rows), rows=total)] if len(rows) < total else []
    )
    if (given := context.given) or context.clock or len(rows) < total:
        x, y, given = x.take(rows), y.take(rows), given and given.take(rows)
    condition = None if given is None else as_condition(given)
    as_labels = choose_labels(x, y, labels, numbers_too)
    data = PairedData(x, y, Dependence(take(context.groups, rows)), None, condition)
    if x.is_constant or y.is_constant:
        return Prepared(data, rows, tuple(notes))
    # The checks read text among measurements as one column, and not as its indicators.
    x, y = (
        replace(side.as_labels(), was_numbers=side.kinds == ("measurement",) and not is_named)
        if yes
        else side
        for side, yes, is_named in zip((x, y), as_labels, named_as_labels(labels), strict=True)
    )
    checked = _checked(replace(data, x=x, y=y), given, rows, context)
    x, y = (s if yes else s.as_measurements() for s, yes in zip((x, y), as_labels, strict=True))
    data = replace(checked.data, x=x, y=y, is_standardized=context.is_standardized)
    return replace(checked, data=data, notes=(*checked.notes, *notes))


def _complete_rows(x: Variable, y: Variable, context: RowContext) -> Array:
    """In the order of their groups and times, if times were given."""
    is_missing = np.zeros(len(x), bool) if context.groups is None else context.groups < 0
    for variable in (x, y) if context.given is None else (x, y, context.given):
        is_missing |= np.isnan(variable.columns).any(axis=1)
    if context.clock:
        is_missing |= np.isnan(context.clock.steps)
    if not len(rows := np.flatnonzero(~is_missing)):
        raise UnsupportedError("no row has all of its values")
    if context.clock:
        keys = (key[rows] for key in (context.clock.steps, context.groups) if key is not None)
        rows = rows[np.lexsort(tuple(keys))]
    return rows


def _checked(
    data: PairedData, given: Variable | None, rows: Array, context: RowContext
) -> Prepared:
    """The data with its `Dependence`. Without a clock, the order of the rows changes no value."""
    block, clock, n = context.block, context.clock, len(data)
    if block == 1 and not clock:
        return Prepared(data, rows)
    groups, notes = rows // block if block and not clock else data.groups, []
    if groups is not None and not np.ptp(groups):
        groups, notes = None, [] if clock else [Cause.ONE_GROUP.note()]
    trials = None if groups is None or data.groups is None else class_codes(groups)
    series, originals = (
        Dependence(groups, clock.steps[rows] if clock else None, trials),
        np.arange(n),
    )
    if copies := [] if block == 1 or context.theiler else find_copies(data.x, data.y, given):
        originals = np.sort(np.unique(min(copies, key=np.max), return_index=True)[1])
        groups, is_kept = _kept_together(
            copies, None if clock and not series.has_many_trials else groups
        )
        cause = Cause.COPIES if is_kept else Cause.LINKED_COPIES
        notes.append(cause.note(count=n - len(originals), rows=n))
    memory, is_drift = check_series(replace(data, dependence=series), originals)
    dependence = Dependence(
        groups, rows.astype(float) if block or (memory and groups is None) else None
    )
    if clock:
        dependence = replace(series, groups=groups, periods=clock.periods)
    if clock and not copies:
        length = min(round(BLOCK_MEMORIES / (1 - memory**2)), n // FEWEST_BLOCKS)
        dependence = dependence.as_series(block if block and block > 1 else length, context.theiler)
    if memory and not (clock or block) and trials is None:
        notes.append(Cause.ALIKE_ROWS.note())
    return Prepared(
        replace(data, dependence=dependence), rows, tuple(notes), is_drift and block != 1
    )


def _kept_together(copies: list[Array], given: Array | None) -> tuple[Array, bool]:
    """Groups that hold each set of copies and each given group, and whether that was possible."""
    partitions = copies if given is None else [*copies, class_codes(given)]
    joined = joined_groups(partitions)
    largest = max(np.bincount(partition).max() for partition in partitions)
    if np.bincount(joined).max() <= max(largest, MOST_IN_ONE_GROUP * len(joined)):
        return joined, True
    sets = min(copies, key=np.max)
    return (sets if given is None else given[np.unique(sets, return_index=True)[1][sets]]), False
