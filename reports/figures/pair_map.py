"""The picture of one pair of columns: its rows, and where they crowd more than chance has it."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure

from mibench.analysis.questions.pair_map import BinnedColumn, PairMap
from mibench.core.types import Array
from mibench.reports.figures.layout import new_figure
from mibench.reports.figures.style import plain

MOST_POINTS = 3000
MOST_NAMED_CLASSES = 20
TICK_SHARES = np.array([0.02, 0.25, 0.5, 0.75, 0.98])
LARGEST_RATIO = 4


def pair_figure(pair: PairMap) -> Figure:
    """Both axes are ranks, so that independent columns would fill the square evenly."""
    figure, rng = new_figure(6.4, 5.2), np.random.default_rng(0)
    axes, sides = figure.subplots(), (pair.x, pair.y)
    edges = [np.append(0, np.bincount(side.bins).cumsum()) / len(side.bins) for side in sides]
    colours = ListedColormap(colormaps["RdBu_r"](np.linspace(0.17, 0.83, 65)))
    scale = LogNorm(1 / LARGEST_RATIO, LARGEST_RATIO)
    ratios = pair.ratios.T.clip(1 / LARGEST_RATIO)
    mesh = axes.pcolormesh(*edges, ratios, cmap=colours, norm=scale, rasterized=True)
    x, y = (_places(side, rng) for side in sides)
    drawn = rng.permutation(len(x))[:MOST_POINTS]
    size = np.clip(3000 / len(drawn), 1.5, 12)
    axes.scatter(x[drawn], y[drawn], size, "black", alpha=0.6, linewidths=0)
    bar = figure.colorbar(mesh, ax=axes, extend="both", shrink=0.8)
    bar.set_label("Rows, relative to independent columns")
    bar.set_ticks([0.25, 0.5, 1, 2, 4], labels=["¼ ×", "½ ×", "1 ×", "2 ×", "4 ×"])
    bar.minorticks_off()
    _mark(axes.xaxis, pair.x, x)
    _mark(axes.yaxis, pair.y, y)
    if pair.x.is_labels and len(edges[0]) > 6:
        axes.tick_params(axis="x", labelrotation=90)
    axes.grid(visible=False)
    axes.set_title(f"Where {plain(pair.y.name, 25)} depends on {plain(pair.x.name, 25)}")
    return figure


def _places(side: BinnedColumn, rng: np.random.Generator) -> Array:
    """From 0 to 1. Tied rows are spread over their stretch."""
    order = np.lexsort((rng.random(len(side.bins)), side.ranks, side.bins))
    return np.asarray((order.argsort() + 0.5) / len(order))


def _mark(axis: Axis, side: BinnedColumn, places: Array) -> None:
    """Each tick stands in the middle of the rows that have its value."""
    counts = np.bincount(side.ranks)
    if side.is_labels:
        marked = np.argsort(-counts, kind="stable")[:MOST_NAMED_CLASSES]
        marked = marked[counts[marked] > len(places) / 50]
    else:
        marked = np.unique(np.sort(side.ranks)[(TICK_SHARES * len(places)).astype(int)])
    values = side.values[np.unique(side.ranks, return_index=True)[1][marked]]
    axis.set_ticks((np.bincount(side.ranks, places) / counts)[marked], list(map(_text, values)))
    axis.set_label_text(plain(side.name, 40) + ("" if side.is_labels else " (spaced by rank)"))


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")[:16]
    if isinstance(value, np.timedelta64 | pd.Timedelta):
        return str(pd.Timedelta(value).round("s")).removeprefix("0 days ").removesuffix(" 00:00:00")
    return plain(str(value), 16)
