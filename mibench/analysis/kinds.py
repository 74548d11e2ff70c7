"""Which variables are labels. The rule counts distinct values, so that units do not matter."""

import math
from typing import Literal

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.variables import Condition, Variable

Labels = Literal["auto", "x", "y", "both", "none"]

MOST_GUESSED_CLASSES = 20
ROWS_PER_CELL = 20
"""Numbers on both sides, or in a condition, are labels only if their cells are this full."""

ROWS_PER_TEXT_CLASS = 5


def choose_labels(x: Variable, y: Variable, labels: Labels, numbers_too: bool) -> tuple[bool, bool]:
    """Whether to read x as labels, and whether y.

    Args:
        numbers_too: Whether `auto` may take a few distinct numbers as labels.
    """
    if labels == "none":
        return False, False
    in_x, in_y = (_count_classes(side, numbers_too and labels == "auto") for side in (x, y))
    if in_x * in_y > max(4, len(x) / ROWS_PER_CELL):
        in_x, in_y = (_count_classes(side, numbers_too=False) for side in (x, y))
    is_x_named, is_y_named = named_as_labels(labels)
    return bool(in_x) or is_x_named, bool(in_y) or is_y_named


def named_as_labels(labels: Labels) -> tuple[bool, bool]:
    return labels in ("x", "both"), labels in ("y", "both")


def as_condition(given: Variable) -> Condition | None:
    """Text forms classes, and so do a few distinct numbers, if most rows' classes are well filled.

    Constant columns are left out. If no others remain, there is no condition.
    """
    values = given.columns
    varies, is_text = np.ptp(values, axis=0) > 0, given.has_kind("label")
    is_few = np.array([count_levels(Variable.of(column, "")) > 0 for column in values.T])
    for is_label, rows in ((is_text | is_few, ROWS_PER_CELL), (is_text, 2)):
        if (is_label := is_label & varies).any():
            labels = np.column_stack([class_codes(column) for column in values.T[is_label]])
            classes = class_codes(labels)
            if classes.max() < 2 or np.median(np.bincount(classes)[classes]) >= rows:
                return Condition(values[:, varies & ~is_label].astype(float), labels)
    return Condition.of(given.as_measurements().columns) if varies.any() else None


def _count_classes(variable: Variable, numbers_too: bool) -> int:
    """The number of classes if the variable looks like labels, and else 0."""
    if not variable.is_labels:
        return count_levels(variable) if numbers_too else 0
    count = int(variable.codes.max()) + 1
    return count if variable.width == 1 or count <= len(variable) / ROWS_PER_TEXT_CLASS else 0


def count_levels(variable: Variable) -> int:
    """The number of distinct rows if they are few, and else 0."""
    most = max(2, min(math.isqrt(len(variable)), MOST_GUESSED_CLASSES))
    if variable.width > 1 and len(set(variable.columns[:200].sum(axis=1).tolist())) > most:
        return 0  # This settles most wide variables, whose rows are slow to sort.
    return count if (count := len(variable.counts)) <= most else 0
