"""The section of a report on one task under one protocol."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mibench.core.seeds import digest
from mibench.evaluations.storage.store import Preview, Store
from mibench.reports.figures.comparisons import MEASURES, error_figure
from mibench.reports.figures.pairs import pairs_figure
from mibench.reports.figures.shortfall import shortfall, shortfall_figure
from mibench.reports.figures.staircase import staircase_figure
from mibench.reports.figures.style import Look
from mibench.reports.labels import protocol_text, truth_heading
from mibench.reports.pages.assets import Assets, file_stem
from mibench.reports.tables.accuracy import accuracy, pair_errors
from mibench.reports.tables.errors import BETWEEN

MOST_ESTIMATORS_DRAWN = 32
ACROSS_SEEDS = "Bias, variance and MSE are those of the reported estimate, across seeds."
_BATCHES = " Batch variance is that of single batches within a run, and is no part of the MSE."


def panel_count(rows: pd.DataFrame) -> int:
    """Roughly the work of drawing the section."""
    drawn = min(rows["estimator"].nunique(), MOST_ESTIMATORS_DRAWN)
    return 6 + (drawn if rows["protocol"].iloc[0] == "stream" else drawn // 8)


def experiment_section(
    rows: pd.DataFrame,
    pairs: Preview | None,
    store: Store,
    assets: Assets,
    looks: Mapping[str, Look],
) -> dict[str, Any]:
    first, estimators = rows.iloc[0], rows["estimator"].unique()
    stem = f"{file_stem(first['task_spec'])}-{first['protocol']}-{first['size']}"
    stem += f"-{digest(first['task_spec'])[:4]}"
    drawn = rows[rows["estimator"].isin(estimators[:MOST_ESTIMATORS_DRAWN])]
    warned = drawn.explode("warnings").dropna(subset="warnings")
    return {
        "id": stem,
        "task": first["task"],
        "protocol": protocol_text(first["protocol"], first["size"]),
        "seeds": rows["seed"].nunique(),
        "undrawn": max(0, len(estimators) - MOST_ESTIMATORS_DRAWN),
        "is_ceiling": first["truth_kind"] == "ceiling",
        "floors": rows.groupby("truth_bits")["floor_bits"].first().dropna().to_dict(),
        "figures": [
            assets.figure(f"{stem}-{kind}", figure, caption)
            for kind, figure, caption in _figures(drawn, pairs, store, looks)
        ],
        "warnings": warned.groupby(["estimator", "warnings"])["truth_bits"].unique().to_dict(),
        "tables": {
            title: assets.table(f"{stem}-{kind}", table, caption)
            for kind, title, table, caption in _tables(rows)
            if len(table)
        },
    }


def level_columns(levels: pd.DataFrame) -> list[str]:
    """Those of `accuracy` that say something here."""
    columns = ["estimator", "quantity", "truth_bits", "truth_kind", "floor_bits", "estimate_bits"]
    columns += MEASURES
    if (levels["quantity"] == "shannon_mi").all():
        columns.remove("quantity")
    empty = [key for key in ("floor_bits", "batch_variance_bits2") if levels[key].isna().all()]
    return [*(column for column in columns if column not in empty), "ok", "failed"]


def levels_caption(levels: pd.DataFrame) -> str:
    return f"{_measures_caption(levels)} OK and Failed count seeds."


def _measures_caption(levels: pd.DataFrame) -> str:
    caption = f"{ACROSS_SEEDS} {BETWEEN}" if levels["floor_bits"].notna().any() else ACROSS_SEEDS
    return caption + _BATCHES if levels["batch_variance_bits2"].notna().any() else caption


def _figures(
    rows: pd.DataFrame, pairs: Preview | None, store: Store, looks: Mapping[str, Look]
) -> Iterator[tuple[str, Figure, str]]:
    first, levels = rows.iloc[0], accuracy(rows)
    if len(traced := rows.dropna(subset="steps")):
        caption = f"Estimates during training, against the {truth_heading(rows).lower()}."
        yield "staircase", staircase_figure(traced, store.trace_nats, looks), caption
    with_errors = levels.dropna(subset="bias_bits")["estimator"]
    if len(scored := levels[levels["estimator"].isin(with_errors)]):
        caption = _measures_caption(scored)
        if scored["bias_margin_bits"].notna().any():
            caption += " Bars are 95% t intervals for the bias."
        if (levels["quantity"] != "shannon_mi").any():
            caption += " Estimators of other quantities than Shannon MI are in the table alone."
        yield "errors", error_figure(scored, looks), caption
    if len(losses := shortfall(rows)):
        caption = "Each estimate's error, split into the bound's part and the critic's part."
        yield "shortfall", shortfall_figure(losses, looks), caption
    if pairs:
        caption = f"Sample pairs at {rows['truth_bits'].iloc[-1]:.3g} bits"
        caption += ", before the encoder." if _is_before_encoder(first) else "."
        if 3 in (pairs[0].ndim, pairs[1].ndim):
            caption += " A vector shows its first coordinates."
        yield "pairs", pairs_figure(*pairs), caption


def _is_before_encoder(row: "pd.Series[Any]") -> bool:
    """A pairing task shows its examples, and a task with an exact MI shows their features."""
    return bool(row["truth_kind"] == "ceiling" and pd.notna(row.get("task.encoder")))


def _tables(rows: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame, str]]:
    """Each table's kind, title, content and caption."""
    levels, title = accuracy(rows), "Estimate, bias, variance and MSE for each level"
    yield "levels", title, levels[level_columns(levels)], levels_caption(levels)
    title = "What the bound loses, and what the critic failed to learn"
    yield "shortfall", title, shortfall(rows), "A negative loss means an overestimate."
    caption = "For a quantity other than Shannon MI, the RMSE is a distance and not an error."
    yield "by-pair", "Values for single pairs, against the true ones", pair_errors(rows), caption
