"""What a user says about the rows: their index, condition, groups and times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.conversion import to_variable
from mibench.analysis.notes import Cause, Note
from mibench.core.devices import on_host
from mibench.core.errors import MibenchError
from mibench.core.limits import MOST_CELLS, check_limit
from mibench.core.settings import whole_number
from mibench.core.types import Array
from mibench.core.variables import Variable
from mibench.io.clocks import Clock, read_clock

_DATED = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex)


@dataclass(frozen=True, eq=False)
class RowContext:
    """All that a value may depend on, besides its two variables.

    Attributes:
        given: The condition, with NaN for missing values.
        groups: A number for each row, which is −1 if its group is missing.
        block: Runs of this many rows depend on each other. With 1, the rows are independent.
        theiler: With a clock, rows this many steps apart or fewer are not neighbours.
        is_standardized: As in `PairedData`.
        notes: About the inputs as a whole.
    """

    given: Variable | None = None
    groups: Array | None = None
    clock: Clock | None = None
    block: int | None = None
    theiler: int = 0
    is_standardized: bool = False
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class RowOptions:
    """The arguments of every question that describe the rows, as the user passed them."""

    given: Any = None
    groups: Any = None
    time: Any = None
    block: int | None = None


class AlignedInputs:
    """A question's inputs, with the rows of pandas objects matched by their index.

    Attributes:
        tables: The main inputs, in the order of their names.
    """

    def __init__(self, options: RowOptions, **tables: Any) -> None:
        extras = {"given": options.given, "groups": options.groups, "time": options.time}
        self._all, self._notes = _aligned(tables | extras)
        self._names, self._block = list(tables), options.block
        self.tables = [self._all[name] for name in tables]

    def context(self, *lengths: int, allows_missing: bool = True) -> RowContext:
        """`lengths` are the numbers of rows in `tables`."""
        n, inputs = lengths[0], self._all
        if lengths[-1] != n:
            first, second = self._names
            raise MibenchError(
                f"{first} has {n} rows and {second} has {lengths[1]}; they must pair up"
            )
        given = (
            None
            if inputs["given"] is None
            else to_variable(inputs["given"], "given", allows_missing)
        )
        if given is not None and len(given) != n:
            raise MibenchError(f"given has {len(given)} rows, and must have {n}")
        groups = (
            None if inputs["groups"] is None else _group_codes(inputs["groups"], n, allows_missing)
        )
        block = None if self._block is None else count_of_rows(self._block, "block", least=1)
        if groups is not None and block not in (None, 1):
            raise MibenchError("give either groups or block, not both")
        time = inputs["time"]
        for name in [*reversed(self._names), "given"]:
            time = _dates_of(inputs[name]) if time is None else time
        clock = None if time is None else read_clock(time, groups, n)
        if clock and not allows_missing and (count := np.isnan(clock.steps).sum()):
            raise MibenchError(f"time has {count} missing values; leave such rows out")
        return RowContext(given, groups, clock, block, notes=self._notes)


def count_of_rows(value: Any, name: str, least: int) -> int:
    check_limit(name, count := whole_number(value, name, least), MOST_CELLS)
    return count


def _group_codes(groups: Any, n: int, allows_missing: bool) -> Array:
    codes = pd.factorize(np.asarray(on_host(groups), object).ravel(), sort=True)[0]
    if len(codes) != n or ((codes < 0).any() and not allows_missing):
        raise MibenchError(f"groups has {np.count_nonzero(codes >= 0)} values for {n} rows")
    return codes


def _dates_of(table: Any) -> "pd.Index[Any] | None":
    """The dates in a pandas object's index, or in one of its levels."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        return None
    levels = map(table.index.get_level_values, range(table.index.nlevels))
    return next((level for level in levels if isinstance(level, _DATED)), None)


def _aligned(inputs: dict[str, Any]) -> tuple[dict[str, Any], tuple[Note, ...]]:
    """Indexes with the same unique labels are matched, and so are dates that overlap."""
    tables = {k: v for k, v in inputs.items() if isinstance(v, pd.DataFrame | pd.Series)}
    if not tables or not all(map(len, tables.values())):
        return inputs, ()
    first, *others = tables
    index, matched, notes = tables[first].index, [first], []
    for name in others:
        if (other := tables[name].index).nlevels != index.nlevels:
            continue
        shared, is_dated = index.isin(other).mean(), isinstance(index, _DATED)
        is_same = shared == 1 and len(other) == len(index)
        if index.is_unique and other.is_unique and (is_same or (is_dated and shared > 0)):
            index = index if is_same else index.union(other)
            matched.append(name)
        elif not index.equals(other) and shared > 0.5:
            if not (_is_shifted(index, other) or _is_shifted(other, index)):
                raise MibenchError(
                    f"the indexes of {first} and {name} overlap but differ; to pair the rows by "
                    f"index use {first}.align({name}, join='inner', axis=0), and by position "
                    ".to_numpy()"
                )
            notes.append(Cause.SHIFTED_INDEX.note(first=first, second=name))
    moved = [name for name in matched if not tables[name].index.equals(index)]
    if moved and (plain := [k for k, v in inputs.items() if v is not None and k not in tables]):
        raise MibenchError(
            f"the indexes of {' and '.join(matched)} differ, and {plain[0]} has none, so its order "
            "is ambiguous; give it an index, or align the inputs first"
        )
    return inputs | {name: tables[name].reindex(index) for name in moved}, tuple(notes)


def _is_shifted(index: "pd.Index[Any]", other: "pd.Index[Any]") -> bool:
    """Whether they are slices such as `series[:-3]` and `series[3:]`, which are meant as a lag."""
    steps = int(np.count_nonzero(~index.isin(other)))
    return steps > 0 and index[steps:].equals(other[:-steps])
