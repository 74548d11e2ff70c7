"""Splitting an error into what the bound loses and what the critic failed to learn."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mibench.reports.figures.layout import characters_across, legend_below, new_figure, panel_grid
from mibench.reports.figures.style import Look, plain
from mibench.reports.labels import is_oracle, truth_axis_name

TRAINING_SETTINGS = {
    *("critic", "width", "hidden_layers", "embedding", "learning_rate", "standardize"),
    *("max_steps", "patience", "decay", "precision"),
}
"""They shape a trained critic, and mean nothing to the oracle."""


def shortfall(results: pd.DataFrame) -> pd.DataFrame:
    """For one experiment: each trained estimator beside its bound with the oracle critic.

    The two saw the same data, and only seeds at which both are `ok` count.
    """
    ok = results[results["status"] == "ok"]
    of_bound = [
        column
        for column in ok.columns
        if column.startswith("estimator.") and column.partition(".")[2] not in TRAINING_SETTINGS
    ]
    keys = ["estimator_name", "seed", "level", *of_bound]
    oracles = ok.loc[is_oracle(ok), [*keys, "estimate_bits"]].drop_duplicates(keys)
    both = ok[~is_oracle(ok)].merge(
        oracles.rename(columns={"estimate_bits": "oracle_bits"}), on=keys
    )
    means = both.groupby(["estimator", "truth_bits", "truth_kind"])[
        ["oracle_bits", "estimate_bits"]
    ].mean()
    table = means.reset_index()
    return table.assign(
        bound_loss_bits=table["truth_bits"] - table["oracle_bits"],
        critic_loss_bits=table["oracle_bits"] - table["estimate_bits"],
    )


def shortfall_figure(losses: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """A bar is cut at twice the largest truth, so that a run that blows up flattens no other."""
    most = max(1.0, 2 * losses["truth_bits"].max())
    panels = list(losses.groupby("estimator", sort=False))
    rows, columns = panel_grid(len(panels))
    figure = new_figure(max(2.7 * columns, 4.5), 2.2 * rows + 0.3)
    for index, (estimator, own) in enumerate(panels):
        axes = figure.add_subplot(
            rows, columns, index + 1, sharey=figure.axes[0] if index else None
        )
        places, colour = np.arange(len(own)), looks[str(estimator)].colour
        bound, critic = own["bound_loss_bits"], own["critic_loss_bits"]
        axes.bar(places - 0.2, bound.clip(-most, most), 0.4, color="white", ec=colour, hatch="////")
        axes.bar(places + 0.2, critic.clip(-most, most), 0.4, color=colour, ec=colour)
        axes.axhline(0, color="black", lw=1)
        axes.set_xticks(places, [f"{bits:.3g}" for bits in own["truth_bits"]])
        is_cut = max(bound.abs().max(), critic.abs().max()) > most
        axes.set(
            title=plain(estimator, characters_across(figure, 0.8 / columns))
            + (f"\n(cut at {most:.3g} bits)" if is_cut else ""),
            xlabel=truth_axis_name(own),
        )
        axes.set(ylabel="Lost (bits)" if index % columns == 0 else "")
    legend = [
        Patch(fc="white", ec="0.4", hatch="////", label="By the bound"),
        Patch(color="0.4", label="By the critic"),
    ]
    legend_below(figure, legend, [str(patch.get_label()) for patch in legend])
    return figure
