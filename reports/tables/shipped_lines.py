"""Completing a study's figure with the built-in estimators' results that ship with mibench."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from mibench.evaluations.planning.plots import Plot, joined
from mibench.evaluations.studies.results import shipped_results
from mibench.reports.tables.contests import SAME_PROBLEM


class Completed(NamedTuple):
    """A plot that also lists the jobs of `shipped`, the rows to draw beside a store's own."""

    plot: Plot
    shipped: pd.DataFrame


def with_shipped_lines(plot: Plot, results: pd.DataFrame) -> Completed:
    """Add the estimators that the store lacks, if the same figure ships with mibench.

    Only the store's own tasks are added, and only with the same settings, protocol and size.
    """
    axes = {series.axes for series in plot.series}
    own = results[results["job_key"].isin(_job_keys(plot))]
    for snapshot, table in shipped_results().values():
        for twin in snapshot.header.plots:
            if (twin.title, twin.preset) == (plot.title, plot.preset):
                kept = [series for series in twin.series if series.axes in axes]
                whole = replace(plot, series=joined([*kept, *plot.series]))
                rows = table[table["job_key"].isin(_job_keys(whole))]
                rows = rows[_is_among(rows, own, SAME_PROBLEM)]
                is_new = ~_is_among(rows, results, [*SAME_PROBLEM, "estimator"])
                return Completed(whole, rows[is_new])
    return Completed(plot, results[:0])


def _job_keys(plot: Plot) -> set[str]:
    return {key for series in plot.series for key in series.job_keys}


def _is_among(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> "pd.Series[bool]":
    found = pd.MultiIndex.from_frame(rows[columns]).isin(pd.MultiIndex.from_frame(others[columns]))
    return pd.Series(found, rows.index)
