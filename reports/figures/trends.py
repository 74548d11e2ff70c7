"""Panels of estimates or errors against whatever the study varies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mibench.core.types import Array
from mibench.reports.figures.layout import (
    characters_across,
    is_narrow,
    legend_below,
    new_figure,
    panel_grid,
    scale,
)
from mibench.reports.figures.style import FLOOR_LINE, TRUTH_LINE, Look, plain, tick_plainly
from mibench.reports.labels import truth_heading

MOST_TICKS = 8
TITLE_LINE = 0.2
"""The inches that a panel gains for each line of its title beyond the second."""
PANEL = ["panel", "x_name", "y_name"]
FLAG: dict[str, Any] = {"ms": 9, "mfc": "none", "mew": 1.2, "clip_on": False, "in_layout": False}
RANGE_BARS: dict[str, Any] = {"fmt": "none", "elinewidth": 1, "capsize": 2, "alpha": 0.7}
_TILTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


def trend_figure(points: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """Quantities other than Shannon MI have panels of their own, with no truth to reach."""
    panels = [own for _, own in points.groupby(PANEL, sort=False)]
    rows, columns = (len(panels), 1) if is_narrow() else panel_grid(len(panels))
    width = 3.6 if columns < 4 else 2.9
    figure = new_figure(max(width * columns, 7.2), 2.9 * rows)
    is_log = any(map(_spans_decades, panels))
    across = characters_across(figure, 0.8 / columns)
    titles = [
        "\n".join(plain(line, across) for line in own["panel"].iloc[0].split("\n"))
        for own in panels
    ]
    further_lines = max(0, max(title.count("\n") for title in titles) - 1)
    figure.set_figheight(figure.get_figheight() + TITLE_LINE * scale() * further_lines * rows)
    for index, (own, title) in enumerate(zip(panels, titles, strict=True)):
        _draw_panel(figure.add_subplot(rows, columns, index + 1, title=title), own, looks, is_log)
    add_legend(figure, first=[plain(name, 40) for name in looks])
    return figure


def add_legend(figure: Figure, first: Sequence[str] = ()) -> None:
    """A legend with the label of each line once, starting with those in `first`."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_lines()}
    labels = [
        each
        for each in dict.fromkeys([*first, *lines])
        if not each.startswith(("_child", "_nolegend_"))
    ]
    legend_below(figure, [lines[label] for label in labels], labels)


def range_bars(points: pd.DataFrame) -> Array:
    """How far the lowest and the highest seed are from the mean. NaN for a single seed."""
    ends = points[["lowest_bits", "highest_bits"]].sub(points["mean_bits"], axis=0).abs()
    return ends.where(points["ok"] > 1, axis=0).to_numpy().T


def _draw_panel(axes: Axes, points: pd.DataFrame, looks: Mapping[str, Look], is_log: bool) -> None:
    first = points.iloc[0]
    points = points.assign(place=_set_x_axis(axes, points["x"])).sort_values("place")
    axes.set(xlabel=plain(first["x_name"]), ylabel=first["y_name"])
    low, high = _set_y_axis(axes, points, is_log)
    for name, own in points.groupby("line"):
        (colour, marker), places = looks[str(name)], own["place"]
        shown = own["mean_bits"].clip(low, high)
        axes.plot(
            places,
            shown,
            color=colour,
            marker=marker,
            ms=4.5 * scale(),
            clip_on=False,
            label=plain(name, 40),
        )
        axes.errorbar(places, own["mean_bits"], range_bars(own), color=colour, **RANGE_BARS)
        outside = own["mean_bits"].notna() & ~own["mean_bits"].between(low, high)
        for is_marked, y, symbol, label in (
            (outside, shown, "o", "Off scale"),
            (
                own["failed"] > 0,
                pd.Series(low + 0.96 * (high - low), own.index),
                "x",
                "A seed failed",
            ),
        ):
            if is_marked.any():
                axes.plot(places[is_marked], y[is_marked], symbol, color=colour, **FLAG)
                axes.plot([], [], symbol, color="0.3", label=label, **FLAG)
    if first["y"] == "estimate" and first["quantity"] != "sliced_mi":
        levels = points.drop_duplicates("place")
        dots: dict[str, Any] = {"marker": "_", "ms": 14, "mew": 1} if len(levels) == 1 else {}
        truth = truth_heading(points)
        axes.plot(levels["place"], levels["truth_bits"], label=truth, **TRUTH_LINE, **dots)
        if levels["floor_bits"].notna().any():
            axes.plot(levels["place"], levels["floor_bits"], **FLOOR_LINE, **dots)


def _set_x_axis(axes: Axes, x: "pd.Series[float]") -> "pd.Series[float]":
    """Returns the place of each value."""
    values = list(x.unique())
    if any(isinstance(each, str) for each in values):
        tilt = _TILTED if sum(len(str(each)) for each in values) > 28 else {}
        axes.set_xticks(range(len(values)), [plain(each, 40) for each in values], **tilt)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return x.map(values.index)
    if min(values) > 0 and max(values) >= 8 * min(values):
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= MOST_TICKS:
        axes.set_xticks(values, [f"{value:,.6g}" for value in values])
    else:
        axes.xaxis.set_major_formatter("{x:,.6g}")
    return x.astype(float)


def _spans_decades(points: pd.DataFrame) -> bool:
    """Whether a panel's errors need a logarithmic axis. The figure's others then get one too."""
    errors = points["mean_bits"].clip(upper=2 * _scale_bits(points))
    return bool(points["y"].iloc[0] != "estimate" and 0 < 9 * errors.min() < errors.max())


def _scale_bits(points: pd.DataFrame) -> float:
    return float(max(points["truth_bits"].max(), 0.5))


def _set_y_axis(axes: Axes, points: pd.DataFrame, is_log: bool) -> tuple[float, float]:
    """It follows the truth, so that a run that blows up flattens no other."""
    first, values, truth = points.iloc[0], points["mean_bits"].dropna(), _scale_bits(points)
    highest = min(points["highest_bits"].max(), 3 * truth) if (values > 0).any() else 1
    if first["y"] == "estimate" and first["quantity"] != "sliced_mi":
        high = float(np.clip(1.05 * values.max() if len(values) else 0, 1.1 * truth, 1.5 * truth))
        axes.set_ylim(-0.1 * truth, high)
    elif is_log and first["y"] != "estimate" and values.min() > 0:
        lowest = min(max(points["lowest_bits"].min(), values.min() / 30), truth)
        axes.set(yscale="log", ylim=(lowest / 1.3, highest * 1.3))
        tick_plainly(axes.yaxis)
    else:
        axes.set_ylim(0, 1.1 * highest)
    return axes.get_ylim()
