"""The sections of a report that compare estimators over many tasks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from mibench.reports.figures.standings import critical_difference_figure, standings_figure
from mibench.reports.figures.style import Look, assign_looks
from mibench.reports.labels import QUANTITY_NAMES
from mibench.reports.pages.assets import Assets, ShownTable, file_stem
from mibench.reports.tables import leaderboard, significance
from mibench.reports.tables.by_task import SOME_FAILED, cell_statistics, task_table
from mibench.reports.tables.contests import Contest
from mibench.reports.tables.errors import BETWEEN, MEASURE

MOST_DRAWN = 24
MOST_COMPARED = 40
"""With more estimators than this, no paired tests are run, and a table by task shows the first."""

_MEASURE_CAPTIONS = {
    "estimate": "Mean estimate in bits ± a 95% t interval over seeds (none for a single seed).",
    "error": "Mean absolute error in bits ± a 95% t interval over seeds (none for a single seed).",
}
_BOLD_CAPTIONS = {"estimate": "the mean nearest the reference value", "error": "the least error"}


def contest_section(
    contest: Contest, kinds: Mapping[str, str], assets: Assets, looks: Mapping[str, Look]
) -> dict[str, Any]:
    stem, ranked = f"leaderboard-{contest.key}", leaderboard.ranking(contest.rows)
    caption = (
        f"{leaderboard.SCORE} {MEASURE} Within is the share of levels {leaderboard.RULE}, with a "
        "95% Wilson interval that counts each task once. Mean error and time are for one level, "
        "and leave out failures and skips. ± gives a 95% t interval over seeds."
    )
    caption = " ".join([caption, *leaderboard.notes(contest)])
    numbers = ranked.rename(columns=lambda key: re.sub("^error", "error_bits", key))
    table = assets.table(stem, leaderboard.ranking_table(ranked), caption, numbers)
    drawn, figure = ranked.dropna(subset="error")[:MOST_DRAWN], None
    if len(drawn := drawn.dropna(subset="seconds")):
        caption = "The score against processor seconds. Bars are the table's 95% intervals."
        figure = assets.figure(stem, standings_figure(drawn, _looks(drawn, looks)), caption)
    errors, by_kind = significance.relative_errors(contest.rows), None
    if len(best := significance.best_by_kind(errors, kinds)):
        caption = f"The least mean relative error on each kind of data. {MEASURE}"
        by_kind = assets.table(
            f"kinds-{contest.key}", significance.kinds_table(best), caption, best
        )
    return {
        "title": contest.title,
        "table": table,
        "figure": figure,
        "tests": len(ranked) <= MOST_COMPARED and _tests(errors, contest.key, assets),
        "most_compared": MOST_COMPARED,
        "by_kind": by_kind,
        "breakdowns": {
            name: assets.table(
                f"scores-by-{file_stem(name)}-{contest.key}",
                leaderboard.breakdown_table(scores),
                f"The score out of 100 on each group of tasks, by {name}.",
                scores,
            )
            for name, scores in leaderboard.breakdowns(contest.rows, kinds).items()
        },
        "by_task": contest.study
        and _by_task(contest.rows, _local_first(contest, ranked), contest.key, assets),
        "coverage": not contest.study and _coverage(contest.rows, assets),
    }


def _looks(ranked: pd.DataFrame, of_page: Mapping[str, Look]) -> Mapping[str, Look]:
    """Shipped estimators have no look on the page yet."""
    names = ranked["estimator"]
    return of_page if names.isin(of_page).all() else assign_looks(names)


def _local_first(contest: Contest, ranked: pd.DataFrame) -> list[str]:
    """The store's own estimators, and then the shipped ones, each best first."""
    is_shipped = contest.rows.groupby("estimator")["is_shipped"].any().to_dict()
    return sorted(ranked["estimator"], key=is_shipped.__getitem__)


def task_sections(results: pd.DataFrame, assets: Assets) -> Iterator[dict[str, Any]]:
    """The tables of estimators by tasks. Protocols and quantities each have their own."""
    by_quantity = results.sort_values("quantity", key=lambda q: q != "shannon_mi", kind="stable")
    for (protocol, quantity), rows in by_quantity.groupby(["protocol", "quantity"], sort=False):
        key = f"{protocol}-{quantity}".removesuffix("-shannon_mi").replace("_", "-")
        data = "streams" if protocol == "stream" else "fixed samples"
        yield {
            "title": f"{QUANTITY_NAMES[str(quantity)]} from {data}",
            "tables": _by_task(rows, list(rows["estimator"].unique()), key, assets),
        }


def _by_task(
    rows: pd.DataFrame, estimators: list[str], key: str, assets: Assets
) -> list[ShownTable]:
    """The estimates, and for Shannon MI also the errors."""
    measures: Sequence[Literal["estimate", "error"]] = ("estimate", "error")
    is_shannon = rows["quantity"].iloc[0] == "shannon_mi"
    shown, tables = estimators[:MOST_COMPARED], []
    for measure in measures if is_shannon else measures[:1]:
        cells = cell_statistics(rows, measure)
        table = task_table(cells, shown, with_truth=is_shannon)
        caption = _MEASURE_CAPTIONS[measure]
        if table.bold:
            caption += f" Bold marks {_BOLD_CAPTIONS[measure]}, among estimators with no failed "
            caption += "seed and no oracle. It is not a test of significance."
        if not is_shannon:
            caption += " This quantity is not Shannon MI, so no value is marked as the best."
        if is_shannon and (cells["truth_kind"] == "ceiling").any():
            caption += " ≤ marks a ceiling, which the true MI may be below. " + BETWEEN
        if ((cells["ok"] > 0) & cells[["diverged", "error", "skipped"]].any(axis=1)).any():
            caption += f" {SOME_FAILED} Some seeds gave no value, and are left out of the mean."
        if len(cells) < len(table.text) * len(estimators):
            caption += " A dash marks what was not run."
        if len(shown) < len(estimators):
            caption += f" The CSV has all {len(estimators)} estimators."
        name = f"{measure}s-{key}"
        tables.append(assets.table(name, table.text, caption, cells, table.bold, table.key_columns))
    return tables


def _tests(errors: pd.DataFrame, key: str, assets: Assets) -> dict[str, Any]:
    tests, ranks = significance.paired_tests(errors), significance.mean_ranks(errors)
    groups = significance.similar_groups(list(ranks.index), tests)
    tasks = len(significance.task_errors(errors))
    summary = (
        f"Pairs of estimators that differ at the {significance.ALPHA:.0%} level, after Holm's "
        f"correction: {tests['is_significant'].sum()} of {len(tests)}."
    )
    if tasks < (needed := significance.tasks_needed(len(tests))):
        summary += f" With {tasks} tasks none can: that takes at least {needed}."
    method = f"Wilcoxon signed-rank tests over {tasks} tasks, with Holm's correction"
    diagram = (
        "Critical-difference diagram: each estimator's mean rank by relative error. A bar joins "
        f"estimators that do not differ significantly ({method}). {MEASURE}"
    )
    caption = (
        f"Two-sided {method}. A task's relative errors are first averaged over the seeds that both "
        f"estimators ran. A negative difference favours the first. {MEASURE}"
    )
    assets.csv(f"mean-ranks-{key}", ranks.reset_index(name="mean_rank"))
    figure = critical_difference_figure(ranks, groups)
    return {
        "summary": summary,
        "figure": assets.figure(f"critical-difference-{key}", figure, diagram),
        "ranks": f"mean-ranks-{key}",
        "table": assets.table(f"tests-{key}", significance.tests_table(tests), caption, tests),
    }


def _coverage(rows: pd.DataFrame, assets: Assets) -> object:
    if rows["protocol"].iloc[0] != "sample" or not len(counts := leaderboard.coverage(rows)):
        return None
    caption = (
        "How many 95% intervals hold the truth, by family of tasks. One that lies above it claims "
        "too much. That of a lower bound holds if its lower end does. One for an estimator's own "
        "mean leaves out the bias. Any value between a floor and its ceiling may be true."
    )
    return assets.table("coverage", leaderboard.coverage_table(counts), caption, counts)
