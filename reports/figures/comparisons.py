"""Figures that set estimators side by side: their errors and their run time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mibench.reports.figures.layout import characters_across, is_narrow, legend_below, new_figure
from mibench.reports.figures.style import Look, plain, tick_plainly
from mibench.reports.labels import truth_axis_name

MEASURES = {
    "bias_bits": "Bias (bits)",
    "variance_bits2": "Variance (bits²)",
    "mse_bits2": "MSE (bits²)",
    "batch_variance_bits2": "Batch variance (bits²)",
}
_BARS: dict[str, Any] = {"fmt": "none", "elinewidth": 1, "capsize": 2}


def error_figure(levels: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """Bias, variance and MSE: against the truth for a staircase, and else by estimator."""
    measures = [column for column in MEASURES if levels[column].notna().any()]
    estimators = list(levels["estimator"].unique())
    is_staircase = levels["truth_bits"].nunique() > 1
    columns = len(measures) if not is_narrow() else 2 if is_staircase else 1
    rows = -(-len(measures) // columns)
    height = (2 if is_narrow() else 2.7) if is_staircase else 0.7 + 0.3 * len(estimators)
    figure = new_figure(10.8, rows * height)
    draw = _by_level if is_staircase else _by_estimator
    for index, column in enumerate(measures):
        axes = figure.add_subplot(rows, columns, index + 1)
        draw(axes, levels, column, looks)
        if not is_staircase:
            names = [plain(name, characters_across(figure, 0.36)) for name in estimators]
            axes.set_yticks(range(len(names)), names if index % columns == 0 else [""] * len(names))
    if is_staircase:
        styles = [looks[name] for name in estimators]
        handles = [Line2D([], [], color=colour, marker=marker) for colour, marker in styles]
        legend_below(figure, handles, [plain(name) for name in estimators])
    return figure


def time_figure(times: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """A bar for each estimator's median, and a dot for each experiment."""
    order = list(times.groupby("estimator")["seconds"].median().sort_values().index)
    figure = new_figure(7, 0.9 + 0.3 * len(order))
    axes = figure.add_subplot()
    colours = {name: look.colour for name, look in looks.items()}
    sns.barplot(
        times,
        x="seconds",
        y="estimator",
        hue="estimator",
        order=order,
        palette=colours,
        saturation=1,
        estimator="median",
        errorbar=None,
        legend=False,
        ax=axes,
    )
    axes.plot(times["seconds"], times["estimator"].map(order.index), ".", color="0.2")
    axes.set_yticks(
        range(len(order)), [plain(name, characters_across(figure, 0.4)) for name in order]
    )
    axes.set(xlabel="Seconds for a job", ylabel="")
    return figure


def _by_level(axes: Axes, levels: pd.DataFrame, column: str, looks: Mapping[str, Look]) -> None:
    for name, own in levels.sort_values("truth_bits").groupby("estimator"):
        colour, marker = looks[str(name)]
        axes.plot(own["truth_bits"], own[column], color=colour, marker=marker)
        if column == "bias_bits" and own["bias_margin_bits"].notna().any():
            axes.errorbar(
                own["truth_bits"], own[column], own["bias_margin_bits"], color=colour, **_BARS
            )
    axes.set(xlabel=truth_axis_name(levels), ylabel=MEASURES[column], yscale=_scale(levels, column))
    if axes.get_yscale() == "log":
        axes.set_yscale("log", nonpositive="mask")  # Else a line to 0 plunges off the axes.
        tick_plainly(axes.yaxis, most=7)
    truths = np.unique(levels["truth_bits"])
    if len(truths) <= 6 and np.diff(truths).min() > np.ptp(truths) / 10:  # Labels have room.
        axes.set_xticks(truths, [f"{bits:.3g}" for bits in truths])
    if column == "bias_bits":
        axes.axhline(0, color="black", lw=1, zorder=1)


def _by_estimator(axes: Axes, levels: pd.DataFrame, column: str, looks: Mapping[str, Look]) -> None:
    names = list(levels["estimator"].unique())
    for name, own in levels.groupby("estimator"):
        colour, marker = looks[str(name)]
        places = np.full(len(own), names.index(name))
        axes.plot(own[column], places, marker, color=colour)
        if column == "bias_bits" and own["bias_margin_bits"].notna().any():
            axes.errorbar(own[column], places, xerr=own["bias_margin_bits"], color=colour, **_BARS)
    axes.set(xlabel=MEASURES[column], xscale=_scale(levels, column), ylim=(len(names) - 0.5, -0.5))
    if axes.get_xscale() == "log":
        tick_plainly(axes.xaxis, most=4)
    if column == "bias_bits":
        axes.axvline(0, color="black", lw=1, zorder=1)


def _scale(levels: pd.DataFrame, column: str) -> str:
    """Logarithmic where one large value would flatten the rest."""
    values = levels[column].dropna()
    if column == "bias_bits":
        return "symlog" if values.abs().max() > 2 * levels["truth_bits"].max() + 2 else "linear"
    positive = values[values > 0]
    return "log" if len(positive) and positive.max() > 20 * positive.min() else "linear"
