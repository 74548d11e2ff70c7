"""The figures of a leaderboard: accuracy against time, and the critical-difference diagram."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mibench.reports.figures.layout import characters_across, is_narrow, legend_below, new_figure
from mibench.reports.figures.style import Look, plain, tick_plainly


def standings_figure(ranked: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """Each estimator's score against its time. The legend is in the order of the ranking."""
    figure = new_figure(7.5, 4.2)
    axes = figure.add_subplot(xscale="log", ylim=(-3, 103))
    times = ranked["seconds"].clip(lower=1e-3)
    for row, seconds in zip(ranked.to_dict("records"), times, strict=True):
        colour, marker = looks[row["estimator"]]
        ends = row["score_low"], row["score_high"]
        axes.plot([seconds] * 2, ends, color=colour, lw=1, alpha=0.5)
        label = plain(f"{row['estimator']} ({row['score']:.0f})", 40)
        axes.plot(seconds, row["score"], color=colour, marker=marker, ms=7, ls="", label=label)
    axes.set(xlabel="Processor seconds for an estimate", ylabel="Score (100 is exact)")
    axes.set_xlim(times.min() / 2, times.max() * 2)
    tick_plainly(axes.xaxis)
    legend_below(figure, *axes.get_legend_handles_labels())
    return figure


def critical_difference_figure(
    ranks: "pd.Series[float]", groups: Sequence[tuple[int, int]]
) -> Figure:
    """Estimators on an axis of mean rank, where a bar joins those that no test tells apart.

    Args:
        ranks: The mean rank of each estimator, best first.
        groups: The first and the last position in `ranks` of each bar.
    """
    count, left = len(ranks), math.ceil(len(ranks) / 2)
    figure = new_figure(7.5, 1)
    width = characters_across(figure, 0.3 if is_narrow() else 0.27)
    labels = [plain(f"{name} ({rank:.1f})", width) for name, rank in ranks.items()]
    # Depths below the axis are in lines of text.
    bars_depth, step = 0.5 * len(groups) + 0.4, 0.2 + max(x.count("\n") + 1 for x in labels)
    depth = bars_depth + step * left
    figure.set_figheight(figure.get_figheight() * (0.65 + 0.18 * depth))
    edges = 1 - 0.03 * (count - 1), count + 0.03 * (count - 1)
    axes = figure.add_subplot(xlim=edges, ylim=(depth, 0))
    _keep_top_axis(axes, count)
    for place, (label, rank) in enumerate(zip(labels, ranks, strict=True)):
        is_left = place < left
        y = bars_depth + step * (0.5 + (place if is_left else count - 1 - place))
        edge = edges[0] if is_left else edges[1]
        axes.plot([rank, rank, edge], [0, y, y], color="0.35", lw=0.7, clip_on=False)
        offset, side = ((-3, 0), "right") if is_left else ((3, 0), "left")
        text: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center"}
        axes.annotate(label, (edge, y), offset, annotation_clip=False, **text)
    for index, ends in enumerate(groups):
        bar: dict[str, Any] = {"lw": 2.5, "solid_capstyle": "projecting", "clip_on": False}
        axes.plot(ranks.iloc[list(ends)], [0.5 * (index + 1)] * 2, color="black", **bar)
    return figure


def _keep_top_axis(axes: Axes, count: int) -> None:
    axes.grid(False)
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.spines["top"].set(color="black", bounds=(1, count))
    every = math.ceil(count / (6 if is_narrow() else 12))
    axes.set(xticks=range(1, count + 1, every), yticks=[], xlabel="Mean rank (1 is best)")
    axes.xaxis.set_label_position("top")
    axes.tick_params(top=True, labeltop=True, labelbottom=False, length=3, width=0.7)
