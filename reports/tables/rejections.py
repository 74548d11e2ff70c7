"""How often each estimator's permutation test rejects: false positives, and power."""

import pandas as pd

from mibench.reports.labels import EXPERIMENT
from mibench.reports.tables.errors import signed_error
from mibench.reports.tables.intervals import wilson

LEVEL = 0.05

CAPTION = (
    f"The share of samples with p ≤ {LEVEL}, with a 95% Wilson interval. Where the truth is 0 it "
    f"is the false-positive rate, which should be at most {LEVEL:.0%}. Elsewhere it is the power. "
    "The error is the mean absolute one."
)


def rejections(results: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each value of `keys` that has tests: its error, false-positive rate and power."""
    tested = results[results["p_value"].notna()]
    tested = tested.assign(
        error_bits=signed_error(tested).abs(),
        false_positives=(tested["p_value"] <= LEVEL).astype(float).where(tested["truth_bits"] == 0),
        power=(tested["p_value"] <= LEVEL).astype(float).where(tested["truth_bits"] > 0),
    )
    summary = tested.groupby(keys, sort=False).agg(
        error_bits=("error_bits", "mean"),
        false_positive_rate=("false_positives", "mean"),
        null_samples=("false_positives", "count"),
        power=("power", "mean"),
        dependent_samples=("power", "count"),
    )
    return summary.reset_index()


def by_estimator(results: pd.DataFrame) -> pd.DataFrame:
    return rejections(results, ["estimator"])


def by_task(results: pd.DataFrame) -> pd.DataFrame:
    return rejections(results, [*EXPERIMENT, "estimator"]).drop(columns="protocol")


def rejections_table(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary as text."""

    def shares(share: str, count: str) -> list[str]:
        return list(map(_share_text, summary[share], summary[count]))

    headings = {"task": "Task", "size": "Rows", "estimator": "Estimator"}
    keys = summary[[key for key in headings if key in summary]].rename(columns=headings)
    table = keys.astype(str)
    table["Error (bits)"] = summary["error_bits"].map("{:.3f}".format)
    table["False positives"] = shares("false_positive_rate", "null_samples")
    table["Power"] = shares("power", "dependent_samples")
    return table


def _share_text(share: float, count: int) -> str:
    if not count:
        return "–"
    low, high = wilson(share, count)
    return f"{share:.0%} ({100 * low:.0f}–{100 * high:.0f})"
