"""The report of a store: one HTML page that needs no other file."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from mibench.core.files import atomic_write
from mibench.core.seeds import digest
from mibench.evaluations.frames import load_frame
from mibench.evaluations.store import Store
from mibench.reports.accuracy import accuracy, leaders, pair_errors, run_times, status_counts
from mibench.reports.assets import Assets, ShownFigure, ShownTable, file_stem
from mibench.reports.comparisons import MEASURES, error_figure, time_figure
from mibench.reports.labels import EXPERIMENT, protocol_text, shorten_estimators
from mibench.reports.pairs import pairs_figure
from mibench.reports.shortfall import shortfall, shortfall_figure
from mibench.reports.staircase import staircase_figure
from mibench.reports.style import assign_looks, figure_style

HEADINGS = {
    "task": "Task",
    "protocol": "Protocol",
    "estimator": "Estimator",
    "quantity": "Quantity",
    "truth_bits": "Truth (bits)",
    "estimate_bits": "Estimate (bits)",
    **MEASURES,
    "pair_rmse_bits": "RMSE by pair (bits)",
    "pair_rank_correlation": "Rank correlation",
    "oracle_bits": "With oracle (bits)",
    "bound_loss_bits": "Lost by bound (bits)",
    "critic_loss_bits": "Lost by critic (bits)",
    "ok": "OK",
    "failed": "Failed",
    "diverged": "Diverged",
    "skipped": "Skipped",
    "error": "Error",
    "status": "Status",
    "reason": "Reason",
    "levels": "Levels",
    "device": "Device",
    "seconds": "Seconds",
}


def write_report(folder: str | PathLike[str]) -> Path:
    """Write `report/index.html` in a store, with its figures and tables as files beside it."""
    store = Store(folder)
    with figure_style():
        content = _Report(store).content()
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    path = store.folder / "report" / "index.html"
    with atomic_write(path) as file:
        file.write(templates.get_template("page.html").render(content).encode())
    return path


class _Report:
    def __init__(self, store: Store) -> None:
        everything = load_frame(store)
        self.store = store
        self.assets = Assets(store.folder / "report")
        self.assets.csv(
            "results", everything.assign(warnings=everything["warnings"].map("; ".join))
        )
        self.results, self.shared = shorten_estimators(everything)
        self.looks = assign_looks(self.results["estimator"])

    def content(self) -> dict[str, Any]:
        results = self.results
        return {
            "title": self.store.folder.resolve().name,
            "jobs": results["job_key"].nunique(),
            "statuses": results["status"].value_counts().to_dict(),
            "shared": self.shared,
            "leaders": self.assets.table(
                "leaders",
                leaders(accuracy(results)),
                "Means over the levels. An estimator that failed at any level is not ranked.",
            ),
            "experiments": [
                self._experiment(rows) for _, rows in results.groupby(EXPERIMENT, sort=False)
            ],
            "failures": self._failures(),
            "times": self._times(),
        }

    def _experiment(self, rows: pd.DataFrame) -> dict[str, Any]:
        first = rows.iloc[0]
        stem = f"{file_stem(first['task'])}-{first['protocol']}-{first['size']}"
        stem += f"-{digest(first['task'])[:4]}"
        levels, losses = accuracy(rows), shortfall(rows)
        warned = rows.explode("warnings").dropna(subset="warnings")
        return {
            "id": stem,
            "task": first["task"],
            "protocol": protocol_text(first["protocol"], first["size"]),
            "seeds": rows["seed"].nunique(),
            "is_ceiling": first["truth_kind"] == "ceiling",
            "figures": [
                self.assets.figure(f"{stem}-{kind}", figure, caption)
                for kind, figure, caption in self._figures(rows, levels, losses)
            ],
            "warnings": warned.groupby(["estimator", "warnings"])["truth_bits"].unique().to_dict(),
            "tables": {
                title: self._table(f"{stem}-{kind}", table, caption)
                for kind, title, table, caption in _tables(rows, levels, losses)
                if len(table)
            },
        }

    def _figures(
        self, rows: pd.DataFrame, levels: pd.DataFrame, losses: pd.DataFrame
    ) -> Iterator[tuple[str, Figure, str]]:
        first = rows.iloc[0]
        if len(traced := rows.dropna(subset="steps")):
            figure = staircase_figure(traced, self.store.trace_nats, self.looks)
            yield (
                "staircase",
                figure,
                "Estimates from each batch during training, against the truth.",
            )
        with_errors = levels.dropna(subset="bias_bits")["estimator"]
        if len(scored := levels[levels["estimator"].isin(with_errors)]):
            unit = "one batch" if first["protocol"] == "stream" else "one sample"
            caption = f"Bias, variance and mean squared error of the estimate from {unit}."
            if (levels["quantity"] != "shannon_mi").any():
                caption += " Estimators of other quantities than Shannon MI are in the table alone."
            yield "errors", error_figure(scored, self.looks), caption
        if len(losses):
            caption = "What each estimate lacks of the truth, split by means of the oracle critic."
            yield "shortfall", shortfall_figure(losses, self.looks), caption
        if pairs := self.store.preview(first["task_key"]):
            caption = f"Sample pairs at {rows['truth_bits'].iloc[-1]:.3g} bits."
            caption += " A vector has a row for each source." * (
                3 in (pairs[0].ndim, pairs[1].ndim)
            )
            yield "pairs", pairs_figure(*pairs), caption

    def _failures(self) -> list[ShownTable]:
        counts = status_counts(self.results)
        tables = [self._table("statuses", counts, "Levels by status, over all tasks and seeds.")]
        if len(failed := self.results[self.results["status"] != "ok"]):
            keys = [*EXPERIMENT, "estimator", "status", "reason"]
            reasons = failed.groupby(keys, sort=False)["level"].count().reset_index(name="levels")
            tables.append(self._table("failures", reasons, "Why each level is missing."))
        return tables

    def _times(self) -> tuple[ShownFigure, ShownTable] | None:
        if not len(times := run_times(self.results)):
            return None
        caption = "Estimators that shared a training each show its whole time."
        return (
            self.assets.figure("run-time", time_figure(times, self.looks), caption),
            self._table("run-time", times, "Medians over seeds, for jobs that did not fail."),
        )

    def _table(self, name: str, table: pd.DataFrame, caption: str) -> ShownTable:
        if "size" in table:
            protocols = list(map(protocol_text, table["protocol"], table["size"]))
            table = table.assign(protocol=protocols).drop(columns="size")
        return self.assets.table(name, table.rename(columns=HEADINGS), caption)


def _tables(
    rows: pd.DataFrame, levels: pd.DataFrame, losses: pd.DataFrame
) -> Iterator[tuple[str, str, pd.DataFrame, str]]:
    """Each table's kind, title, content and caption."""
    columns = ["estimator", "quantity", "truth_bits", "estimate_bits", *MEASURES, "ok", "failed"]
    if (levels["quantity"] == "shannon_mi").all():
        columns.remove("quantity")
    title = "Estimate, bias, variance and MSE for each level"
    yield "levels", title, levels[columns], "OK and Failed count seeds."
    caption = "A negative loss is an overshoot."
    yield "shortfall", "What the bound loses, and what the critic failed to learn", losses, caption
    caption = "For a quantity other than Shannon MI, the RMSE is a distance and not an error."
    yield "by-pair", "Values for single pairs, against the true ones", pair_errors(rows), caption
