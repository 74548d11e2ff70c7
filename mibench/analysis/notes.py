"""What a question finds out about a user's data, as typed values, and the words for each."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple


class Cause(Enum):
    """The value is the text, with a field for each fact."""

    CONSTANT = "{name} is constant, so it holds no information"
    DROPPED_ROWS = "{count:,} of {rows:,} rows were left out, since they lack a value"
    SHIFTED_INDEX = (
        "the indexes of {first} and {second} are shifted, so rows were paired by position"
    )
    ONE_GROUP = "all rows are in one group or block, so they were treated as independent"
    COPIES = (
        "{count:,} of the {rows:,} rows are exact copies of others in one variable or both, so "
        "each set of copies was kept together as one group; if they are independent "
        "observations, set block=1"
    )
    LINKED_COPIES = (
        "{count:,} of the {rows:,} rows are exact copies of others in one variable or both, and "
        "they link too many rows to be kept together, so the value may be too high; remove the "
        "copies, or set block=1 if they are independent observations"
    )
    ALIKE_ROWS = (
        "adjacent rows are alike in both variables, so the interval may be too narrow; give "
        "their time or groups, or set block=1 if their order means nothing"
    )
    DRIFT = (
        "no dependence is shown: both variables are smooth series, and their drift alone could "
        "give the raw value of {bits:z.3f} bits; set block=1 to get that value, or compare the "
        "series' differences"
    )
    FUNCTION = (
        "{second} is an increasing or decreasing function of {first}, so the true "
        "MI may be infinite and any estimate saturated"
    )
    EXTREME_ROWS = (
        "a few extreme rows set the scale of {columns}, which can hide dependence from this "
        "estimator; use the default one, or take ranks"
    )
    ABOVE_ENTROPY = (
        "MI cannot exceed the labels' entropy of {bits:.3f} bits, so this value is too high"
    )
    MISFIT = "MI is never negative: this estimator does not fit the data, so try another"
    NEGATIVE = "MI is never negative: this raw value means that no dependence was found"
    WEAK_TEST = (
        "the interval lies above 0, but the test finds no dependence; with groups, times or a "
        "condition it has little power on many columns, where cca or gmm have more"
    )
    FROM_ESTIMATOR = "{text}"
    UNUSABLE = "{reason}"

    def note(self, **facts: Any) -> "Note":
        return Note(self, facts)


class Note(NamedTuple):
    cause: Cause
    facts: Mapping[str, Any]

    def __str__(self) -> str:
        return self.cause.value.format(**self.facts)


def in_a_table(notes: Iterable[Note]) -> str:
    """The notes on one of many values. Its row shows a negative value and the missing rows."""
    quiet = (Cause.NEGATIVE, Cause.DROPPED_ROWS)
    return "; ".join(str(note) for note in notes if note.cause not in quiet)
