"""How far an estimate is from what is known of the truth."""

import pandas as pd

from mibench.core.units import to_bits

MEASURE = (
    "Relative error is |estimate − truth| / max(truth, 0.5 nats), capped at 100%. "
    "A failed or skipped run counts as 100%."
)
BETWEEN = "An estimate between a task's floor and its ceiling may be right, and has no error."


def least_truth(rows: pd.DataFrame) -> "pd.Series[float]":
    """The floor in bits, or `truth_bits` where that is exact or there is no floor."""
    return rows[["floor_bits", "truth_bits"]].min(axis=1)


def nearest_truth(rows: pd.DataFrame, column: str = "estimate_bits") -> "pd.Series[float]":
    """The value between the floor and the ceiling that is nearest the estimate, in bits."""
    return rows[column].fillna(rows["truth_bits"]).clip(least_truth(rows), rows["truth_bits"])


def signed_error(rows: pd.DataFrame, column: str = "estimate_bits") -> "pd.Series[float]":
    return rows[column] - nearest_truth(rows, column)


def relative_error(rows: pd.DataFrame) -> "pd.Series[float]":
    """`MEASURE` for each row, as a fraction."""
    scale = nearest_truth(rows).clip(lower=to_bits(0.5))
    return (signed_error(rows).abs() / scale).fillna(1).clip(upper=1)
