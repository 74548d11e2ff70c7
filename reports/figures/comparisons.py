"""Figures that set estimators side by side: their errors and their run time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mibench.reports.figures.style import Look, plain

MEASURES = {
    "bias_bits": "Bias (bits)",
    "variance_bits2": "Variance (bits²)",
    "mse_bits2": "MSE (bits²)",
}


def error_figure(levels: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """Bias, variance and MSE: against the truth for a staircase, and else by estimator."""
    measures = [column for column in MEASURES if levels[column].notna().any()]
    estimators = list(levels["estimator"].unique())
    is_staircase = levels["truth_bits"].nunique() > 1
    height = 3 + 0.2 * (len(estimators) // 4) if is_staircase else 0.9 + 0.3 * len(estimators)
    figure = Figure(figsize=(10.8, height))
    panels = figure.subplots(1, len(measures), squeeze=False, sharey=not is_staircase)[0]
    draw = _by_level if is_staircase else _by_estimator
    for axes, column in zip(panels, measures, strict=True):
        draw(axes, levels, column, looks)
    if is_staircase:
        legend = [
            Line2D([], [], color=looks[name].colour, marker=looks[name].marker)
            for name in estimators
        ]
        names = [plain(name) for name in estimators]
        figure.legend(legend, names, loc="outside lower center", ncols=4, frameon=False)
    return figure


def time_figure(times: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """A bar for each estimator's median, and a dot for each experiment."""
    order = list(times.groupby("estimator")["seconds"].median().sort_values().index)
    figure = Figure(figsize=(7, 0.9 + 0.3 * len(order)))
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
    axes.set_yticks(range(len(order)), [plain(name, 48) for name in order])
    axes.set(xlabel="Seconds for a job (bar: median; dots: tasks)", ylabel="")
    return figure


def _by_level(axes: Axes, levels: pd.DataFrame, column: str, looks: Mapping[str, Look]) -> None:
    for name, own in levels.sort_values("truth_bits").groupby("estimator"):
        colour, marker = looks[str(name)]
        axes.plot(own["truth_bits"], own[column], color=colour, marker=marker)
    axes.set(xlabel="True MI (bits)", ylabel=MEASURES[column], yscale=_scale(levels, column))
    if levels["truth_bits"].nunique() <= 6:
        truths = levels["truth_bits"].unique()
        axes.set_xticks(truths, [f"{bits:.3g}" for bits in truths])
    if column == "bias_bits":
        axes.axhline(0, color="black", lw=1, zorder=1)


def _by_estimator(axes: Axes, levels: pd.DataFrame, column: str, looks: Mapping[str, Look]) -> None:
    names = list(levels["estimator"].unique())
    for name, own in levels.groupby("estimator"):
        colour, marker = looks[str(name)]
        axes.plot(own[column], np.full(len(own), names.index(name)), marker, color=colour, ms=7)
    axes.set_yticks(range(len(names)), [plain(name, 48) for name in names])
    axes.set(xlabel=MEASURES[column], xscale=_scale(levels, column), ylim=(len(names) - 0.5, -0.5))
    if column == "bias_bits":
        axes.axvline(0, color="black", lw=1, zorder=1)


def _scale(levels: pd.DataFrame, column: str) -> str:
    """Logarithmic where one large value would flatten the rest."""
    values = levels[column].dropna()
    if column == "bias_bits":
        return "symlog" if values.abs().max() > 2 * levels["truth_bits"].max() + 2 else "linear"
    positive = values[values > 0]
    return "log" if len(positive) and positive.max() > 20 * positive.min() else "linear"
