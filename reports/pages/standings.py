"""The leaderboard's section of a report: its tables, and accuracy against time."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mibench.reports.figures.style import Look, plain, tick_plainly
from mibench.reports.pages.assets import Assets
from mibench.reports.tables import leaderboard

MOST_DRAWN = 16


def standings_sections(
    results: pd.DataFrame, assets: Assets, looks: Mapping[str, Look]
) -> Iterator[dict[str, Any]]:
    for title, rows in leaderboard.contests(results):
        stem, ranked = f"leaderboard-{rows['protocol'].iloc[0]}", leaderboard.ranking(rows)
        caption = f"Within is the share of levels {leaderboard.RULE}; a failure or a skip is a "
        caption += "miss, and is left out of error and time. ± gives a 95% interval over seeds."
        if ceilings := rows.loc[rows["truth_kind"] == "ceiling", "task"].nunique():
            caption += f" For {ceilings} of the tasks, the truth is a ceiling."
        numbers = ranked.rename(columns=lambda key: key.replace("error", "error_bits"))
        table = assets.table(stem, leaderboard.ranking_table(ranked), caption, numbers)
        drawn, figure = ranked.dropna(subset="error")[:MOST_DRAWN], None
        if len(drawn):
            caption = "Accuracy against time. Bars are 95% intervals over seeds."
            figure = assets.figure(stem, standings_figure(drawn, looks), caption)
        yield {
            "title": title,
            "table": table,
            "figure": figure,
            "coverage": _coverage(rows, assets),
        }


def standings_figure(ranked: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    figure = Figure(figsize=(10.8, max(3.8, 0.27 * len(ranked))))
    panels = figure.subplots(1, 2, sharex=True)
    errors = ranked["error"].clip(lower=1e-3)
    top = 3 * float(errors[errors <= 100 * errors.median()].max())  # A runaway flattens no other.
    for row in ranked.fillna(0).to_dict("records"):
        colour, marker = looks[row["estimator"]]
        look: dict[str, Any] = {"color": colour, "marker": marker, "ms": 7, "elinewidth": 1}
        seconds = max(row["seconds"], 1e-3)
        within = [100 * row[key] for key in ("within", "within_margin")]
        label = plain(row["estimator"], 40) + " (error off scale)" * (row["error"] > top)
        panels[0].errorbar(seconds, *within, ls="", label=label, **look)
        if row["error"] <= top:
            panels[1].errorbar(seconds, max(row["error"], 1e-3), row["error_margin"], ls="", **look)
    panels[0].set(ylabel="Levels within tolerance (%)", ylim=(-3, 103), xscale="log")
    panels[1].set(ylabel="Mean absolute error (bits)", yscale="log")
    panels[1].set_ylim(errors.min() / 3, top)
    times = ranked["seconds"].clip(lower=1e-3)
    panels[0].set_xlim(times.min() / 3, times.max() * 3)
    tick_plainly(panels[0].xaxis)
    tick_plainly(panels[1].yaxis)
    for axes in panels:
        axes.set_xlabel("Seconds for a level")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _coverage(rows: pd.DataFrame, assets: Assets) -> object:
    if rows["protocol"].iloc[0] != "sample" or not len(counts := leaderboard.coverage(rows)):
        return None
    caption = (
        "How many 95% intervals hold the truth, by family of tasks. One that lies above it claims "
        "too much. An interval for a lower bound, or for an own mean, is not the truth's."
    )
    return assets.table("coverage", leaderboard.coverage_table(counts), caption, counts)
