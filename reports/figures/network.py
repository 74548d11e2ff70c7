"""The picture of a network, with wider lines for more information."""

import math
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from mibench.core.types import Array
from mibench.reports.figures.layout import legend_below, new_figure
from mibench.reports.figures.style import PALETTE, short_names

BEND = 0.15
"""Arrows are curved, so that those of two opposite edges lie apart."""


def network_figure(table: pd.DataFrame) -> Figure:
    nodes, is_directed = table.attrs["nodes"], "lag" in table
    places = _places(nx.from_pandas_edgelist(table), nodes)
    size = float(np.clip(2.1 * np.sqrt(len(nodes)), 4.5, 16))
    figure, boxes, most = new_figure(size + 1, size), {}, max([1e-3, *table["bits"].dropna()])
    axes = figure.subplots(
        subplot_kw={
            "xlim": (-1.3, 1.3),
            "ylim": (min(-1, *(y for _, y in places.values())) - 0.15, 1.15),
        }
    )
    for node, name in zip(nodes, short_names(nodes, 20), strict=True):
        box = {"boxstyle": "round,pad=0.35", "fc": "0.95", "ec": "0.4"}
        x, y = places[node]
        label = axes.text(x, y, name, ha="center", va="center", bbox=box, zorder=3)
        boxes[node] = label.get_bbox_patch()
    for (source, target), own in table.groupby(["source", "target"], sort=False):
        start, end = places[source], places[target]
        arrow = FancyArrowPatch(
            tuple(start),
            tuple(end),
            patchA=boxes[source],
            patchB=boxes[target],
            arrowstyle="-|>" if is_directed else "-",
            connectionstyle=f"arc3,rad={BEND if is_directed else 0}",
            mutation_scale=16,
            lw=_width(own["bits"].max() / most),
            color=PALETTE[0],
            zorder=4,
        )
        axes.add_patch(arrow)
        if is_directed:
            x, y = (start + end) / 2 + BEND / 2 * (end - start)[::-1] * [1, -1]
            lags, box = ", ".join(map(str, sorted(own["lag"]))), {"fc": "white", "ec": "none"}
            axes.text(x, y, lags, ha="center", va="center", bbox=box | {"pad": 1}, zorder=5)
    title = "Direct dependences" if len(table) else "No direct dependence was found"
    if is_directed and len(table):
        title += ", with their lags in steps"
        if "step" in table.attrs:
            title += f" of {table.attrs['step']}"
    axes.set_title(title)
    axes.set_axis_off()
    if len(table):
        lines = [Line2D([], [], color=PALETTE[0], lw=_width(share)) for share in (0.1, 1)]
        legend_below(figure, lines, [f"{share * most:.2g} bits" for share in (0.1, 1)])
    return figure


def _places(graph: Any, nodes: list[Any]) -> dict[Any, Array]:
    """Nodes with edges fill the square from −1 to 1, and the others stand in rows below it."""
    joined, places = list(graph), {}
    if joined:
        steps = pd.DataFrame(nx.floyd_warshall_numpy(graph), joined, joined).replace(np.inf, np.nan)
        # Separate parts are placed as if they were one step further apart than any other nodes.
        places = nx.kamada_kawai_layout(graph, steps.fillna(steps.max().max() + 1).to_dict())
    alone, across = [node for node in nodes if node not in graph], math.isqrt(len(nodes)) + 1
    top = min((y for _, y in places.values()), default=1.0) - 0.35
    for index, node in enumerate(alone):
        row, column = divmod(index, across)
        count = min(across, len(alone) - row * across)
        places[node] = np.array([2.4 * (column - (count - 1) / 2), -0.7 * row]) / across + [0, top]
    return places


def _width(share: float) -> float:
    return 0.6 + 3.4 * float(np.sqrt(np.fmax(share, 0)))
