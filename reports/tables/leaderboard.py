"""Estimators of Shannon MI ranked over many tasks, and how often their intervals hold."""

from typing import Any

import numpy as np
import pandas as pd

from mibench.core.results import FAILED
from mibench.core.units import to_bits
from mibench.reports.labels import EXPERIMENT, quoted
from mibench.reports.tables.contests import Contest
from mibench.reports.tables.formats import MISSING
from mibench.reports.tables.intervals import t_margin, wilson
from mibench.reports.tables.significance import relative_error

RULE = "within max(0.05 nats, 10%) of the truth"
_SHARES, _MEANS = ["within", "failed", "skipped"], ["error", "seconds"]
_ORDER = ["within", "relative_error", "error"]


def tolerance_bits(truth_bits: Any) -> Any:
    return np.maximum(to_bits(0.05), 0.1 * truth_bits)


def ranking(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each estimator, best first. Each task counts once, however many seeds it has.

    The order is by `within`, the share of levels within tolerance, where a failure or a skip is a
    miss. Ties are broken by `relative_error`, which also counts them. `error` is the mean absolute
    error in bits of the levels that have a value.

    Shares have a 95% Wilson interval (`…_low`, `…_high`) that counts each task as one trial.
    `…_margin` is half the width of that interval, or for a mean, of a t interval over seeds.
    """
    error = (rows["estimate_bits"] - rows["truth_bits"]).abs()
    measured = rows[[*EXPERIMENT, "estimator", "seed"]].assign(
        error=error,
        relative_error=relative_error(rows),
        within=error <= tolerance_bits(rows["truth_bits"]),
        failed=rows["status"].isin(FAILED),
        skipped=rows["status"] == "skipped",
        seconds=rows["seconds"].where(rows["status"] == "ok"),
    )
    jobs = measured.groupby(["estimator", *EXPERIMENT, "seed"]).mean()
    table = jobs.groupby(["estimator", *EXPERIMENT]).mean().groupby("estimator").mean().round(12)
    for share in _SHARES:
        low, high = wilson(table[share], rows["task"].nunique())
        table[f"{share}_low"], table[f"{share}_high"] = low, high
        table[f"{share}_margin"] = (high - low) / 2

    # A seed that ran on only some tasks has a mean that is not comparable with the others'.
    by_seed = jobs[_MEANS].groupby(["estimator", "seed"])
    on_all_tasks = by_seed.size() == len(rows.drop_duplicates(EXPERIMENT))
    seeds = by_seed.mean()[on_all_tasks].groupby("estimator")
    table = table.join(t_margin(seeds.std(), seeds.count()).add_suffix("_margin"))
    table["seeds"] = jobs.groupby(["estimator", *EXPERIMENT]).size().groupby("estimator").min()

    table = table.sort_values(_ORDER, ascending=[False, True, True]).reset_index()
    is_tied = table.duplicated(_ORDER)
    table["rank"] = pd.Series(table.index + 1).mask(is_tied).ffill().astype(int)
    return table


def ranking_table(ranked: pd.DataFrame) -> pd.DataFrame:
    """The same as text."""

    def mean(key: str, digits: int) -> list[str]:
        return [
            " ± ".join(_number(each, digits) for each in pair if pd.notna(each)) or MISSING
            for pair in zip(ranked[key], ranked[f"{key}_margin"], strict=True)
        ]

    within = 100 * ranked[["within", "within_low", "within_high"]].to_numpy()
    return pd.DataFrame(
        {
            "Estimator": ranked["estimator"],
            "Rank": ranked["rank"],
            "Within (%)": ["{:.0f} ({:.0f}–{:.0f})".format(*share) for share in within],
            "Mean error (bits)": mean("error", 3 if ranked["error"].min() < 0.1 else 2),
            "Failed (%)": list(map(_percent, ranked["failed"])),
            "Skipped (%)": list(map(_percent, ranked["skipped"])),
            "Seconds a level": mean("seconds", 3 if ranked["seconds"].min() < 0.05 else 2),
            "Seeds": ranked["seeds"],
        }
    )


def own_ranks(contest: Contest) -> list[str]:
    """A sentence for each of the store's estimators in a contest with shipped results."""
    ranked, rows = ranking(contest.rows), contest.rows
    local = ranked[ranked["estimator"].isin(rows.loc[~rows["is_shipped"], "estimator"])]
    return [
        f"On {contest.title}, {quoted(name)} has rank {rank} of {len(ranked)}, with "
        f"{within:.0%} of its levels {RULE}."
        for name, rank, within in local[["estimator", "rank", "within"]].itertuples(index=False)
    ]


def notes(contest: Contest) -> list[str]:
    """What a reader must know about the results behind a leaderboard."""
    rows, sentences = contest.rows, []
    if ceilings := rows.loc[rows["truth_kind"] == "ceiling", "task"].nunique():
        sentences.append(f"On {ceilings} of the tasks, the reference value is only a ceiling.")
    if contest.left_out:
        names = "; ".join(contest.left_out[:10]) + "; and others" * (len(contest.left_out) > 10)
        sentences.append(f"Not ranked, because they were not run on every task: {names}.")
    if contest.study:
        local = "; ".join(rows.loc[~rows["is_shipped"], "estimator"].unique())
        versions = " and ".join(rows["mibench_version"].dropna().unique())
        sentences.append(
            f"Run here: {local}. The other results ship with the package. They were measured with "
            f"mibench {versions} on another machine, so their seconds are only a guide."
        )
    return sentences


def _number(value: float, digits: int) -> str:
    return f"{value:.{digits}f}" if value < 1e4 else f"{value:.1e}"


def _percent(share: float) -> str:
    """A rare failure is not rounded away."""
    return "< 1" if 0 < share < 0.01 else f"{100 * share:.0f}"


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    """For each estimator and family of tasks: how many intervals there are, how many hold the
    truth, and how many lie wholly above it. Levels with no MI are a family of their own."""
    given = rows.dropna(subset="interval_low_bits")
    low, high, truth = (given[f"{key}_bits"] for key in ("interval_low", "interval_high", "truth"))
    marked = given.assign(
        family=given["task_name"].mask(truth == 0, "independent"),
        covering=(low <= truth + 1e-9) & (truth - 1e-9 <= high),
        above=low > truth + 1e-9,
    )
    groups = marked.groupby(["estimator", "interval_covers", "family"])
    counts = groups[["covering", "above"]].sum().assign(intervals=groups.size())
    return counts.reset_index()


def coverage_table(counts: pd.DataFrame) -> pd.DataFrame:
    keys, numbers = ["estimator", "interval_covers"], ["covering", "above", "intervals"]
    totals = counts.groupby(keys)[numbers].sum().reset_index().assign(family="All")
    both = pd.concat([totals, counts], ignore_index=True)
    cells = [
        f"{covering}/{intervals}" + f" ({above} above)" * bool(above)
        for covering, above, intervals in both[numbers].itertuples(index=False)
    ]
    table = both.assign(cell=cells).pivot(index=keys, columns="family", values="cell")
    names = {"estimator": "Estimator", "interval_covers": "Meant to cover"}
    return table.rename_axis(columns=None).reset_index().rename(columns=names)
