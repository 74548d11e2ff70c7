"""The report of a store: one HTML page that needs no other file."""

import logging
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

import pandas as pd

from mibench.core.errors import MibenchError
from mibench.evaluations.storage.frames import require_records, to_frame
from mibench.evaluations.storage.naming import Naming, checked_names
from mibench.evaluations.storage.store import Store
from mibench.evaluations.studies.results import store_of
from mibench.reports.figures.comparisons import time_figure
from mibench.reports.figures.layout import COLUMN_INCHES
from mibench.reports.figures.style import assign_looks, figure_style
from mibench.reports.labels import EXPERIMENT, shorten_estimators
from mibench.reports.pages import conclusion
from mibench.reports.pages.assets import Assets, ShownFigure, ShownTable
from mibench.reports.pages.experiments import (
    MOST_ESTIMATORS_DRAWN,
    experiment_section,
    level_columns,
    levels_caption,
    panel_count,
)
from mibench.reports.pages.report import Report
from mibench.reports.pages.standings import contest_section, task_sections
from mibench.reports.pages.studies import study_section
from mibench.reports.presentation import Presentation, most_tested
from mibench.reports.tables import published, rejections
from mibench.reports.tables.accuracy import accuracy, floor_table, leaders, run_times, status_counts
from mibench.reports.tables.curves import curve_points
from mibench.reports.tables.shipped_lines import with_shipped_lines

logger = logging.getLogger(__name__)

MOST_PANELS = 64
"""Sections on single tasks stop at this many panels, to keep the report quick and short."""


def write_report(
    folder: str | PathLike[str],
    everything: bool = False,
    names: Mapping[str, str] | None = None,
    columns: int | None = None,
    keep_figures: bool = False,
    own_rows: bool = False,
) -> Report:
    """Write `report/index.html` in a store, with its figures and tables as files beside it.

    `keep_figures` is as in `Assets`, and the other arguments are those of `mibench.report`.
    """
    if columns not in (None, *COLUMN_INCHES):
        raise MibenchError(f"columns is 1 or 2, not {columns!r}")
    chosen, store = checked_names({} if names is None else names), store_of(folder, own_rows)
    assets = Assets(store.folder / "report", keep_figures)
    with figure_style(columns):
        assets.page("page.html", _Page(store, assets, chosen).content(everything))
    return assets.report


class _Page:
    def __init__(self, store: Store, assets: Assets, names: dict[str, str]) -> None:
        records = list(map(store.shareable, require_records(store)))
        self.store, self.assets, self.whole = store, assets, most_tested(to_frame(records, store))
        self.tasks = {record.job.task.key: record.job.task for record in records}
        self.shown = Presentation(self.whole, store.naming().updated(Naming(names)))
        self.shown.names.require_matches(names)
        self.results = self.shown.results
        short_specs = shorten_estimators(self.whole)[0]["estimator"]
        specs = short_specs.groupby(self.results["estimator"]).first()
        self.looks = assign_looks(specs.index, {str(name): spec for name, spec in specs.items()})

    def content(self, everything: bool) -> dict[str, Any]:
        # An earlier report may have left a user's own rows in these files.
        self.assets.remove("figures/*-pairs.*", "tables/failures.*")
        warnings = self.whole["warnings"].map("; ".join)
        self.assets.csv("results", self.whole.assign(warnings=warnings))
        results, levels = self.results, accuracy(self.results)
        contests, kinds = list(self.shown.contests()), self.shown.kinds
        experiments = list(self._experiments(everything))
        undrawn = results.groupby(EXPERIMENT).ngroups - len(experiments)
        if undrawn:
            logger.info("%d tasks are in the tables alone; --all draws each", undrawn)
        return {
            "title": self.store.folder.resolve().name,
            "verdicts": conclusion.verdicts(contests, levels),
            "caveats": " ".join(conclusion.caveats(results)),
            "jobs": results["job_key"].nunique(),
            "statuses": results["status"].value_counts().to_dict(),
            "shared": self.shown.shared,
            "standings": [
                contest_section(each, kinds, self.assets, self.looks) for each in contests
            ],
            "rejections": self._rejections(),
            "by_task": list(task_sections(results, self.assets)),
            "studies": list(self._studies()),
            "leaders": self.assets.table(
                "leaders",
                leaders(levels),
                "Means over the levels. An estimator that failed at any level is not ranked.",
            ),
            "floors": self._floors(levels),
            "published": self._published(),
            "experiments": experiments,
            "undrawn": undrawn,
            "levels": undrawn
            and self.assets.table(
                "levels",
                levels[[*EXPERIMENT, *level_columns(levels)]],
                levels_caption(levels),
            ),
            "failures": self._failures(),
            "times": self._times(),
            "specs": self.assets.table(
                "names", self.shown.specs(), "Specs leave out default settings.", key_columns=1
            ),
        }

    def _studies(self) -> Iterator[dict[str, Any]]:
        for stored in self.store.plots():
            plot, shipped = with_shipped_lines(stored, self.whole)
            results = pd.concat([self.whole, shipped], ignore_index=True)
            parts = (curve_points(results, series, self.shown.names) for series in plot.series)
            if kept := [part.astype({"x": object}) for part in parts if len(part)]:
                points = pd.concat(kept, ignore_index=True)
                yield study_section(plot, points, self.assets, self.looks, not shipped.empty)
            else:
                logger.warning("%r is not drawn: no stored job has its measure", plot.title)

    def _rejections(self) -> list[ShownTable]:
        summaries = {
            "rejections": rejections.by_estimator(self.results),
            "rejections-by-task": rejections.by_task(self.results),
        }
        return [
            self.assets.table(name, rejections.rejections_table(own), rejections.CAPTION, own)
            for name, own in summaries.items()
            if len(own)
        ]

    def _floors(self, levels: pd.DataFrame) -> ShownTable | None:
        caption = "Each task's last level. Oracles and other quantities never count as closest."
        return (
            self.assets.table("floors", table, caption)
            if len(table := floor_table(levels))
            else None
        )

    def _published(self) -> tuple[str, ShownTable] | None:
        if not len(table := published.compare(self.whole)):
            return None
        shown = table.assign(
            task=self.shown.names.of("task", table["task"]),
            estimator=self.shown.names.of("estimator", table["estimator"]),
            agrees=table["agrees"].map({True: "yes", False: "no"}),
        )
        caption = "Their values are from one seed, at github.com/kyungeun-lee/mibenchmark."
        return published.verdict(table), self.assets.table("published", shown, caption)

    def _experiments(self, everything: bool) -> Iterator[dict[str, Any]]:
        panels = 0
        for _, rows in self.results.groupby(EXPERIMENT, sort=False):
            panels += panel_count(rows)
            if panels > MOST_PANELS and not everything:
                return
            task = self.tasks[rows["task_key"].iloc[0]]
            pairs = self.store.preview(task.key) if self.store.may_preview(task) else None
            yield experiment_section(rows, pairs, self.store, self.assets, self.looks)

    def _failures(self) -> list[ShownTable]:
        caption = "How many estimates ended with each status, over all tasks and seeds."
        tables = [self.assets.table("statuses", status_counts(self.results), caption)]
        if len(failed := self.results[self.results["status"] != "ok"]):
            keys = [*EXPERIMENT, "estimator", "status", "reason"]
            reasons = failed.groupby(keys, sort=False)["level"].count().reset_index(name="levels")
            tables.append(self.assets.table("failures", reasons, "Why each estimate is missing."))
        return tables

    def _times(self) -> tuple[ShownFigure, ShownTable] | None:
        if not len(times := run_times(self.results)):
            return None
        caption = "A bar is the median over tasks, and a dot is one task. "
        caption += "Estimators that shared a training each show its whole time."
        estimators = times["estimator"].unique()
        if len(estimators) > MOST_ESTIMATORS_DRAWN:
            caption += f" The first {MOST_ESTIMATORS_DRAWN} of {len(estimators)} are drawn."
        drawn = times[times["estimator"].isin(estimators[:MOST_ESTIMATORS_DRAWN])]
        return (
            self.assets.figure("run-time", time_figure(drawn, self.looks), caption),
            self.assets.table("run-time", times, "Medians over seeds, for jobs that did not fail."),
        )
