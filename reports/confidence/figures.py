"""Risk–coverage curves, reliability diagrams, and the scores of right and wrong predictions."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mibench.core.types import Array
from mibench.evaluations.confidence.assessment import Assessment
from mibench.reports.figures.style import PALETTE, Look, plain

POINTS = 500


def risk_figure(done: Assessment, looks: Mapping[str, Look]) -> Figure:
    figure = Figure(figsize=(8, 4))
    axes = figure.add_subplot()
    error, shown = 1 - done.is_right.mean(), np.linspace(0, 1, POINTS + 1)[1:]
    for index, each in enumerate(done.findings.values()):
        (colour, marker), risk = looks[each.spec], np.interp(shown, *each.ranking.risk_coverage())
        every = (index * 7 % 70, 70)  # Staggered, since curves often lie on one another.
        axes.plot(shown, risk, c=colour, marker=marker, markevery=every, label=plain(each.spec))
    best = np.maximum(0, 1 - (1 - error) / shown)
    axes.plot(shown, best, color="black", lw=1, ls="--", label="The best possible")
    axes.set(xlabel="Coverage: predictions kept", ylabel="Risk: errors among them", xlim=(0, 1))
    axes.set_ylim(0, 1.15 * error or 0.01)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right center", frameon=False)
    return figure


def reliability_figure(done: Assessment, looks: Mapping[str, Look]) -> Figure:
    judged = {each.spec: each.bins for each in done.findings.values() if each.bins}
    figure, panels = _grid(list(judged), height=2.7)
    for axes, (spec, bins) in zip(panels, judged.items(), strict=True):
        rows, expected, observed = (each[bins.rows > 0] for each in bins)
        areas = 8 + 200 * np.sqrt(rows / rows.sum())
        axes.plot([0, 1], [0, 1], color="black", lw=1)
        axes.scatter(expected / rows, observed / rows, areas, looks[spec].colour, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Probability", aspect="equal")
        axes.set_title(f"{plain(spec, 24)}\nECE {bins.error():.2%}", pad=10)
    panels[0].set_ylabel("Share that is right")
    return figure


def distribution_figure(done: Assessment) -> Figure:
    findings = list(done.findings.values())
    figure, panels = _grid([each.spec for each in findings], height=2)
    kinds = (("Right", done.is_right, PALETTE[0]), ("Wrong", ~done.is_right, PALETTE[3]))
    for axes, each in zip(panels, findings, strict=True):
        values = _without_far_tails(each.confidence)
        edges = np.histogram_bin_edges(values, 30)
        for label, rows, colour in kinds:
            shares = np.histogram(values[rows], edges)[0] / max(1, rows.sum())
            axes.stairs(shares, edges, fill=True, color=colour, alpha=0.55, label=label)
        axes.set(xlabel="Score")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[0].set_ylabel("Share of each kind")
    handles, _ = panels[0].get_legend_handles_labels()
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _grid(titles: list[str], height: float) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), 5)
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(max(2.2 * columns, 3.2), height * rows + 0.4))
    places = enumerate(titles, start=1)
    return figure, [figure.add_subplot(rows, columns, i, title=plain(t, 24)) for i, t in places]


def _without_far_tails(values: Array) -> Array:
    """Rounded, so that values which are equal but for rounding make one bar."""
    return np.asarray(values.clip(*np.quantile(values, [0.001, 0.999])).round(9))
