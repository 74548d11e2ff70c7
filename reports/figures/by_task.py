"""A dot plot with a row for each task."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mibench.reports.figures.layout import characters_across, is_narrow, new_figure, scale
from mibench.reports.figures.style import Look, plain
from mibench.reports.figures.trends import FLAG, PANEL, RANGE_BARS, add_legend, range_bars
from mibench.reports.labels import truth_heading


def task_figure(points: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    panels = [own for _, own in points.groupby(PANEL, sort=False)]
    tasks = list(points["x"].unique())
    columns = 1 if is_narrow() else min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)
    figure = new_figure(
        7 + 2 * columns, 0.4 + rows * (1 + (0.36 if is_narrow() else 0.24) * len(tasks))
    )
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    grid[0].set_yticks(
        range(len(tasks)), [plain(task, characters_across(figure, 0.45)) for task in tasks]
    )
    grid[0].set_ylim(len(tasks) - 0.4, -0.6)
    for spare in grid[len(panels) :]:
        spare.remove()
    for axes, own in zip(grid, panels, strict=False):
        own = own.assign(place=own["x"].map(tasks.index))
        low, high = _frame(axes, own)
        for name, dots in own.groupby("line"):
            (colour, marker), place = looks[str(name)], dots["place"]
            shown = dots["mean_bits"].clip(low, high)
            axes.plot(
                shown, place, marker, color=colour, ms=5 * scale(), alpha=0.85, label=plain(name)
            )
            axes.errorbar(
                dots["mean_bits"], place, xerr=range_bars(dots), color=colour, **RANGE_BARS
            )
            if len(outside := dots[(shown - dots["mean_bits"]).abs() > 0]):
                axes.plot(shown[outside.index], outside["place"], "o", color=colour, **FLAG)
                axes.plot([], [], "o", color="0.3", label="Off scale", **FLAG)
            if len(failed := dots[dots["failed"] > 0]):
                axes.plot([high] * len(failed), failed["place"], "x", color=colour, **FLAG)
                axes.plot([], [], "x", color="0.3", label="A seed failed", **FLAG)
    add_legend(figure)
    return figure


def _frame(axes: Axes, points: pd.DataFrame) -> tuple[float, float]:
    """Titles, truths, and limits that follow the truth."""
    first, tasks = points.iloc[0], points.drop_duplicates("place")
    high = max(1.3 * tasks["truth_bits"].max(), 0.5)
    axes.set(xlabel=first["y_name"], xlim=(-0.05 * high, high), title=plain(first["panel"], 30))
    if first["y"] == "estimate" and first["quantity"] != "sliced_mi":
        truth = truth_heading(tasks)
        for column, colour, label in (("truth", "black", truth), ("floor", "0.55", "Floor")):
            if (bits := tasks[f"{column}_bits"]).notna().any():
                axes.plot(bits, tasks["place"], "|", color=colour, ms=12, mew=1.5, label=label)
    return -0.05 * high, high
