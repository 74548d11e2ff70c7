"""Pictures of answers about users' data: ranked bars, a heat map, and curves by lag or layer."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mibench.analysis.survey import FALSE_DISCOVERY_RATE
from mibench.core.files import write_whole
from mibench.reports.figures.layout import legend_below, new_figure
from mibench.reports.figures.style import PALETTE, figure_style, plain
from mibench.reports.labels import QUANTITY_NAMES

MOST_BARS = 30
MOST_ANNOTATED = 14
MOST_NAMED = 60
LONGEST_NAME = 30

_FOUND, _NOT_FOUND = PALETTE[0], "0.72"
_DISCOVERY = f"Significant (q ≤ {FALSE_DISCOVERY_RATE})"


def save(draw: Callable[[pd.DataFrame], Figure], table: pd.DataFrame, path: Path) -> None:
    with figure_style():
        draw(table).savefig(content := io.BytesIO(), format=path.suffix[1:].lower())
    write_whole(path, content.getvalue())


def ranking_figure(table: pd.DataFrame) -> Figure:
    """A ranking, or a selection, which has no `q_value`."""
    drawn = table.dropna(subset="bits")[:MOST_BARS]
    figure = new_figure(6.4, 1.1 + 0.24 * len(drawn))
    axes, is_ranking = figure.subplots(), "q_value" in table
    is_tested = is_ranking and drawn["q_value"].notna().any()
    is_found = drawn["q_value"] <= FALSE_DISCOVERY_RATE if is_tested else [True] * len(drawn)
    axes.barh(range(len(drawn)), drawn["bits"], color=np.where(is_found, _FOUND, _NOT_FOUND))
    axes.set_yticks(range(len(drawn)), _names(drawn.index))
    axes.set(
        xlabel=f"{'Information about the target' if is_ranking else 'Information added'} (bits)",
        ylim=(len(drawn) - 0.4, -0.6),
        title=f"The best {len(drawn)} of {len(table):,} columns" * (len(drawn) < len(table)),
    )
    axes.grid(axis="y", visible=False)
    axes.axvline(0, color="black", lw=0.8)
    if is_tested:
        handles = [Patch(color=_FOUND), Patch(color=_NOT_FOUND)]
        legend_below(figure, handles, [_DISCOVERY, "Not significant"])
    return figure


def pairs_figure(table: pd.DataFrame) -> Figure:
    side = float(np.clip(2.2 + 0.42 * len(table), 4, 11))
    figure, is_bits = new_figure(side + 1, side), table.attrs["scale"] == "bits"
    names = _names(table.index) if len(table) <= MOST_NAMED else False
    axes = sns.heatmap(
        table.to_numpy(),
        ax=figure.subplots(),
        vmin=0,
        vmax=max(0.1, table.max().max()) if is_bits else 1,
        cmap="Blues",
        annot=len(table) <= MOST_ANNOTATED,
        fmt="z.2f",
        xticklabels=names,
        yticklabels=names,
        cbar_kws={"label": "MI (bits)" if is_bits else "MI as a correlation", "shrink": 0.7},
        rasterized=len(table) > MOST_NAMED,
    )
    axes.set_facecolor("0.85")
    axes.grid(visible=False)
    axes.tick_params(axis="x", labelrotation=90)
    axes.tick_params(axis="y", labelrotation=0)
    return figure


def lags_figure(table: pd.DataFrame) -> Figure:
    figure, table = new_figure(6.4, 3.4), table.sort_index()
    axes, lags = figure.subplots(), table.index.to_numpy()
    axes.plot(
        lags, table["bits"], color=_FOUND, marker="o", mfc="white", mec=_FOUND, label="Estimate"
    )
    axes.axhline(0, color="black", lw=0.8)
    if table["p_value"].notna().any():
        band = np.repeat(table[["null_low_bits", "null_high_bits"]].to_numpy(), 2, axis=0)
        edges = (lags[:, None] + [-0.5, 0.5]).ravel()
        axes.fill_between(edges, *band.T, color="0.85", lw=0, label="Null band (95%)")
        found = table["bits"][table["q_value"] <= FALSE_DISCOVERY_RATE]
        axes.plot(found.index, found, "o", color=_FOUND, label=_DISCOVERY)
        legend_below(figure, *axes.get_legend_handles_labels())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(
        xlabel="Lag (steps by which the source comes first)",
        ylabel="Bits",
        title=plain(table.attrs["title"], 70),
    )
    return figure


def layers_figure(table: pd.DataFrame) -> Figure:
    figure = new_figure(float(np.clip(2.5 + 0.45 * len(table), 5, 14)), 3.8)
    axes, places = figure.subplots(), np.arange(len(table))
    axes.vlines(places, table["interval_low_bits"], table["interval_high_bits"], color=_FOUND)
    axes.plot(places, table["bits"], "o-", color=_FOUND)
    axes.axhline(0, color="black", lw=0.8)
    axes.set_xticks(places, _names(table.index), rotation=35, ha="right", rotation_mode="anchor")
    axes.set(
        ylabel=f"{QUANTITY_NAMES[table.attrs['quantity']]} (bits)",
        title=plain(
            f"Information about the labels, by {table.attrs['estimator']}, with 95% intervals", 70
        ),
    )
    return figure


def _names(labels: Iterable[object]) -> list[str]:
    """Long names lose their middle, since their ends tell them apart."""
    half = LONGEST_NAME // 2
    names = (str(label) for label in labels)
    short = (
        f"{name[:half]}…{name[-half:]}" if len(name) > LONGEST_NAME else name for name in names
    )
    return [plain(name, LONGEST_NAME + 1) for name in short]
