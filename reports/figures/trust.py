"""Pictures of how far an estimate can be trusted: with more rows, and where the MI is known."""

import pandas as pd
from matplotlib.figure import Figure

from mibench.reports.figures.layout import legend_below, new_figure
from mibench.reports.figures.style import PALETTE, assign_looks, plain


def growth_figure(table: pd.DataFrame) -> Figure:
    figure = new_figure(6, 3.6)
    axes = figure.add_subplot(xscale="log", xlabel="Rows used", ylabel="MI (bits)")
    axes.plot(table["bits"], "o-", color=PALETTE[0], label=plain(table.attrs["estimator"]))
    low, high, name = table["interval_low_bits"], table["interval_high_bits"], "95% interval"
    if table.attrs["is_lower_bound"]:
        high, name = table["bits"], "Down to the interval's lower end; the truth may be higher"
    if low.notna().any():
        axes.fill_between(table.index, low, high, color=PALETTE[0], alpha=0.2, lw=0, label=name)
    axes.set_xticks(table.index, [f"{rows:,}" for rows in table.index])
    axes.set_xticks([], minor=True)
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    axes.set_title("If the curve still rises, more rows would show more")
    legend_below(figure, *axes.get_legend_handles_labels())
    return figure


def advice_figure(table: pd.DataFrame) -> Figure:
    figure, truths = new_figure(6, 4.4), table.attrs["truth_bits"]
    axes = figure.add_subplot(xlabel="True MI (bits)", ylabel="Estimate (bits)")
    axes.plot(truths, truths, color="black", lw=1, label="Exact")
    top, looks = 1.5 * truths[-1], assign_looks(table.index)
    for name, bits in table.filter(regex="^at ").iterrows():
        colour, marker = looks[str(name)]
        label = plain(f"{name} (off the scale)" if bits.min() > top else str(name), 40)
        axes.plot(truths, bits, color=colour, marker=marker, label=label)
    if (own := table.attrs["estimate_bits"]) is not None and own < top:
        axes.axhline(own, color="0.4", ls=":", label="auto on your own pairs")
    axes.set_ylim(-0.05 * top, top)
    axes.set_title("What each estimator recovers from your rows")
    legend_below(figure, *axes.get_legend_handles_labels())
    return figure
