"""Per-batch estimates against the truth, with a panel for each estimator."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mibench.core.types import Array
from mibench.core.units import NATS_PER_BIT
from mibench.reports.figures.layout import characters_across, legend_below, new_figure, panel_grid
from mibench.reports.figures.style import FLOOR_LINE, TRUTH_LINE, Look, plain
from mibench.reports.labels import truth_heading

SMOOTHING_SPAN = 200
MOST_SEEDS_DRAWN = 5
MOST_POINTS_DRAWN = 2000


def staircase_figure(
    results: pd.DataFrame, trace_nats: Callable[[str], Array], looks: Mapping[str, Look]
) -> Figure:
    """The y axis follows the truth, so that a run that blows up flattens no other."""
    panels = list(results.groupby("estimator", sort=False))
    rows, columns = panel_grid(len(panels))
    figure = new_figure(max(2.7 * columns, 5.5), 2.3 * rows + 0.4)
    levels = results.drop_duplicates("level")
    edges = np.concatenate([[0], np.cumsum(levels["steps"].to_numpy(int))])
    has_floor = bool(levels["floor_bits"].notna().all())
    top = max(1.4 * levels["truth_bits"].max(), levels["truth_bits"].max() + 0.5)
    for index, (estimator, own) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set(
            xlim=(0, edges[-1]),
            ylim=(-0.1 * top, top),
            title=plain(estimator, characters_across(figure, 0.8 / columns)),
        )
        axes.set(xlabel="Step" if index + columns >= len(panels) else "")
        axes.set(ylabel="MI (bits)" if index % columns == 0 else "")
        axes.locator_params("x", nbins=3)
        axes.locator_params("y", steps=[1, 2, 5, 10])
        colour, jobs = looks[str(estimator)].colour, own["job_key"].unique()[:MOST_SEEDS_DRAWN]
        if own["evaluation_pairs"].any():
            ends = edges[1:][own["level"]]
            axes.plot(ends, own["estimate_bits"], "o", color=colour, clip_on=False, zorder=4)
        else:
            traces = [trace_nats(key) / NATS_PER_BIT for key in jobs]
            _draw_traces(
                axes, traces, np.clip(np.diff(edges).min() / 10, 1, SMOOTHING_SPAN), colour
            )
        axes.stairs(levels["truth_bits"], edges, baseline=None, **TRUTH_LINE)
        if has_floor:
            axes.stairs(levels["floor_bits"], edges, baseline=None, **FLOOR_LINE)
        _note_trouble(axes, own)
    legend = [
        Line2D([], [], label=truth_heading(levels), **TRUTH_LINE),
        *([Line2D([], [], **FLOOR_LINE)] if has_floor else []),
    ]
    is_read = results.groupby("estimator")["evaluation_pairs"].any()
    if not is_read.all():
        legend.append(Line2D([], [], color="0.4", lw=1.5, label="Smoothed, by seed"))
        legend.append(Line2D([], [], color="0.85", lw=5, label="Each batch, first seed"))
    if is_read.any():
        legend.append(Line2D([], [], color="0.4", marker="o", ls="", label="On fresh pairs"))
    legend_below(figure, legend, [str(line.get_label()) for line in legend])
    return figure


def _draw_traces(axes: Axes, traces: list[Array], span: float, colour: str) -> None:
    low, high = axes.get_ylim()
    steps = np.arange(1, len(traces[0]) + 1)
    stride = math.ceil(len(steps) / MOST_POINTS_DRAWN)
    for index, trace in enumerate(traces):
        # One huge batch would otherwise hold the smoothed line off the panel for many steps.
        bounded = np.clip(trace, low - 100, high + 100)
        if index == 0:
            axes.plot(steps, bounded, color=colour, alpha=0.25, lw=0.5, rasterized=True)
        smooth = pd.Series(bounded).ewm(span=span).mean().where(np.isfinite(trace)).to_numpy()
        axes.plot(steps[::stride], smooth[::stride], color=colour, lw=1.2)


def _note_trouble(axes: Axes, results: pd.DataFrame) -> None:
    low, high = axes.get_ylim()
    estimates = results["estimate_bits"].dropna()
    notes = []
    if diverged := results.loc[results["status"] == "diverged", "seed"].nunique():
        notes.append(f"diverged in {diverged} of {results['seed'].nunique()} seeds")
    if len(outside := estimates[~estimates.between(low, high)]):
        notes.append(f"off scale, to {outside.iloc[outside.abs().argmax()]:.4g} bits")
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    axes.text(0.03, 0.96, "\n".join(notes), transform=axes.transAxes, va="top", bbox=box)
