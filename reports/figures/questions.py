"""Pictures of answers about users' data: ranked bars, a heat map, and curves by lag or layer."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mibench.analysis.questions.pair_map import PairMap
from mibench.analysis.survey import FALSE_DISCOVERY_RATE, INTERVAL
from mibench.core.errors import MibenchError
from mibench.core.files import write_whole
from mibench.reports.figures.layout import legend_below, new_figure
from mibench.reports.figures.network import network_figure
from mibench.reports.figures.pair_map import pair_figure
from mibench.reports.figures.style import PALETTE, figure_style, plain, short_names
from mibench.reports.figures.trust import advice_figure, growth_figure
from mibench.reports.labels import QUANTITY_NAMES

MOST_BARS = 30
MOST_ANNOTATED = 14
MOST_NAMED = 60

_FOUND, _NOT_FOUND, _UNTESTED = PALETTE[0], "0.72", PALETTE[1]
_DISCOVERY = f"Significant (q ≤ {FALSE_DISCOVERY_RATE})"


def picture(answer: object, path: Path | None) -> Figure:
    """The figure that suits an answer. It is also saved, if there is a path."""
    question = answer.attrs.get("question", "") if isinstance(answer, pd.DataFrame) else ""
    draw: Callable[[Any], Figure] | None = {
        "rank": ranking_figure,
        "pairwise": pairs_figure,
        "strongest_pairs": strongest_figure,
        "lags": lags_figure,
        "network": network_figure,
        "probe": layers_figure,
        "growth": growth_figure,
        "advise": advice_figure,
    }.get(question, pair_figure if isinstance(answer, PairMap) else None)
    if draw is None:
        raise MibenchError(
            "plot takes two variables, a fitted MISelector, or the table that rank, pairwise, "
            "strongest_pairs, lags, network, probe or advise returned"
        )
    with figure_style():
        try:
            figure = draw(answer)
        except KeyError as error:
            raise MibenchError(f"plot needs the table's column {error}") from None
        if path:
            figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower())
            write_whole(path, content.getvalue())
    return figure


def ranking_figure(table: pd.DataFrame) -> Figure:
    """A ranking, or a selection, which has no `q_value`."""
    measure = "Information" if "q_value" in table else "Added information"
    label = f"{measure} about {plain(table.attrs['target'], 50)} (bits)"
    return _bars(table, short_names(table.index), label, f"{len(table):,} columns")


def strongest_figure(table: pd.DataFrame) -> Figure:
    names = map(" – ".join, zip(short_names(table["a"]), short_names(table["b"]), strict=True))
    return _bars(table, list(names), "MI (bits)", f"{table.attrs['pairs']:,} pairs", True)


def _bars(
    table: pd.DataFrame, names: list[str], label: str, whole: str, is_part: bool = False
) -> Figure:
    drawn = table.assign(name=names).dropna(subset="bits")[:MOST_BARS]
    figure, places = new_figure(6.4, 1.3 + 0.24 * len(drawn)), range(len(drawn))
    axes, legend = figure.subplots(), dict[str, Artist]()
    colours = np.full(len(drawn), _FOUND, object)
    if "q_value" in drawn and drawn["q_value"].notna().any():
        colours[~_is_significant(drawn)] = _NOT_FOUND
        legend = {_DISCOVERY: Patch(color=_FOUND), "Not significant": Patch(color=_NOT_FOUND)}
        if (is_untested := drawn["q_value"].isna()).any():
            colours[is_untested], legend["Not tested"] = _UNTESTED, Patch(color=_UNTESTED)
    axes.barh(places, drawn["bits"], color=colours.tolist())
    if INTERVAL[0] in drawn and drawn[INTERVAL[0]].notna().any():
        low, high = drawn[INTERVAL].to_numpy().T
        legend["95% interval"] = axes.hlines(places, low, high, "black", lw=1)
    axes.set_yticks(places, drawn["name"])
    axes.set(xlabel=label, ylim=(len(drawn) - 0.4, -0.6))
    if is_part or len(drawn) < len(table):
        axes.set_title(f"The best {len(drawn)} of {whole}")
    axes.grid(axis="y", visible=False)
    axes.axvline(0, color="black", lw=0.8)
    if legend:
        legend_below(figure, list(legend.values()), list(legend))
    return figure


def _is_significant(table: pd.DataFrame) -> "pd.Series[bool]":
    """A test with a condition or in time has other statistics, so the value must stand out too."""
    is_in_band = table["bits"] <= table.get("null_high_bits", 0.0)
    return (table["q_value"] <= FALSE_DISCOVERY_RATE) & ~is_in_band & (table["bits"] > 0)


def pairs_figure(table: pd.DataFrame) -> Figure:
    height, width = np.clip(2.2 + 0.42 * np.array(table.shape), 4, 11).tolist()
    figure, is_bits = new_figure(width + 1, height), table.attrs["scale"] == "bits"
    rows, columns = (short_names(each) if len(each) <= MOST_NAMED else False for each in table.axes)
    axes = sns.heatmap(
        table.to_numpy(),
        ax=figure.subplots(),
        vmin=0,
        vmax=max(0.1, table.max().max()) if is_bits else 1,
        cmap="Blues",
        annot=max(table.shape) <= MOST_ANNOTATED,
        fmt="z.2f",
        xticklabels=columns,
        yticklabels=rows,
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
        found = table["bits"][_is_significant(table)]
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
    axes.set_xticks(
        places, short_names(table.index), rotation=35, ha="right", rotation_mode="anchor"
    )
    axes.set(
        ylabel=f"{QUANTITY_NAMES[table.attrs['quantity']]} (bits)",
        title="Information about the labels, with 95% intervals",
    )
    return figure
