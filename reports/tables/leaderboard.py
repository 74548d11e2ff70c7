"""Estimators of Shannon MI ranked over many tasks, and how often their intervals hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.results import FAILED
from mibench.core.units import to_bits
from mibench.reports.labels import EXPERIMENT, quoted
from mibench.reports.tables.contests import Contest
from mibench.reports.tables.errors import (
    BETWEEN,
    least_truth,
    nearest_truth,
    relative_error,
    signed_error,
)
from mibench.reports.tables.formats import MISSING
from mibench.reports.tables.intervals import t_margin, wilson

RULE = "within max(0.05 nats, 10%) of the truth"
SCORE = "The score is 100 × (1 − the mean relative error), with a 95% t interval over the tasks."
_SHARES, _MEANS = ["within", "failed", "skipped"], ["error", "seconds"]
_SIZES = ["Up to 500", "501 to 2,000", "Over 2,000"]
_AMOUNTS = ["0 bits", "Up to 2 bits", "2 to 5 bits", "Over 5 bits"]
_ORDER = ["score", "within", "error"]


def tolerance_bits(truth_bits: Any) -> Any:
    return np.maximum(to_bits(0.05), 0.1 * truth_bits)


def ranking(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each estimator, best first. Each task counts once, however many seeds it has.

    The order is by `score`, and then by `within`, the share of levels within tolerance. Both count
    a failure or a skip as a miss. `error` is the mean absolute error in bits of the levels that
    have a value. `seconds` are those of all threads together, where that is known.

    Shares have a 95% Wilson interval (`…_low`, `…_high`) that counts each task as one trial.
    `…_margin` is half the width of that interval, or for a mean, of a t interval over seeds.
    """
    error = signed_error(rows).abs()
    measured = rows[[*EXPERIMENT, "estimator", "seed"]].assign(
        error=error,
        relative_error=relative_error(rows),
        within=error <= tolerance_bits(nearest_truth(rows)),
        failed=rows["status"].isin(FAILED),
        skipped=rows["status"] == "skipped",
        seconds=rows["processor_seconds"].fillna(rows["seconds"]).where(rows["status"] == "ok"),
    )
    jobs = measured.groupby(["estimator", *EXPERIMENT, "seed"]).mean()
    table = jobs.groupby(["estimator", *EXPERIMENT]).mean().groupby("estimator").mean().round(12)
    scores = 100 * (1 - jobs["relative_error"].groupby(["estimator", *EXPERIMENT]).mean())
    by_task = scores.groupby(["estimator", "task"]).mean().groupby("estimator")
    table["score"], margin = (
        100 * (1 - table["relative_error"]),
        t_margin(by_task.std(), by_task.count()),
    )
    table["score_low"] = (table["score"] - margin).clip(lower=0)
    table["score_high"] = (table["score"] + margin).clip(upper=100)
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

    table = table.sort_values(_ORDER, ascending=[False, False, True]).reset_index()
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
            "Score": list(map(score_text, ranked.to_dict("records"))),
            "Within (%)": ["{:.0f} ({:.0f}–{:.0f})".format(*share) for share in within],
            "Mean error (bits)": mean("error", 3 if ranked["error"].min() < 0.1 else 2),
            "Failed (%)": list(map(_percent, ranked["failed"])),
            "Skipped (%)": list(map(_percent, ranked["skipped"])),
            "Processor seconds": mean("seconds", 3 if ranked["seconds"].min() < 0.05 else 2),
            "Seeds": ranked["seeds"],
        }
    )


def score_text(row: Mapping[Any, Any]) -> str:
    return "{score:.1f} ({score_low:.0f}–{score_high:.0f})".format_map(row)


def own_ranks(contest: Contest) -> list[str]:
    """A sentence for each of the store's estimators in a contest with shipped results."""
    ranked, rows = ranking(contest.rows), contest.rows
    local = ranked[ranked["estimator"].isin(rows.loc[~rows["is_shipped"], "estimator"])]
    return [
        f"On {contest.title}, {quoted(row['estimator'])} has rank {row['rank']} of {len(ranked)}, "
        f"with a score of {score_text(row)} out of 100."
        for row in local.to_dict("records")
    ]


def breakdowns(rows: pd.DataFrame, kinds: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """The score by kind of data, by sample size and by true MI, with the best estimator first."""
    groupings = {
        "kind of data": rows["task"]
        .map(kinds)
        .astype(pd.CategoricalDtype([*dict.fromkeys(kinds.values())])),
        "size": pd.cut(rows["size"], [0, 500, 2000, np.inf], labels=_SIZES),
        "true MI": pd.cut(rows["truth_bits"], [-1, 0, 2, 5, np.inf], labels=_AMOUNTS),
    }
    scores, order = 100 * (1 - relative_error(rows)), ranking(rows)["estimator"]
    tables = {}
    for name, groups in groupings.items():
        if groups.nunique() > 1:
            keys = [groups.rename("group"), rows["estimator"], rows["size"], rows["task"]]
            by_task = scores.groupby(keys, observed=True).mean()
            table = by_task.groupby(["estimator", "group"], observed=True).mean().unstack()
            table = (
                table.loc[order].rename(columns=str).rename_axis(index="Estimator", columns=None)
            )
            tables[name] = table.reset_index()
    return tables


def breakdown_table(scores: pd.DataFrame) -> pd.DataFrame:
    """One of `breakdowns` as text."""
    return scores.set_index("Estimator").map("{:.0f}".format).reset_index()


def notes(contest: Contest) -> list[str]:
    """What a reader must know about the results behind a leaderboard."""
    rows, sentences = contest.rows, []
    if ceilings := rows.loc[rows["truth_kind"] == "ceiling", "task"].nunique():
        sentences.append(f"On {ceilings} of the tasks, the truth has only a ceiling. {BETWEEN}")
    if contest.left_out:
        names = "; ".join(contest.left_out[:10]) + "; and others" * (len(contest.left_out) > 10)
        sentences.append(f"Not ranked, because they were not run on every task: {names}.")
    own, shipped = rows[~rows["is_shipped"]], rows[rows["is_shipped"]]
    if not contest.study:
        return [*sentences, f"These results are {_origin(own)}."]
    sentences.append(
        f"Your results for {'; '.join(own['estimator'].unique())} are {_origin(own)}. The others "
        f"ship with the package, and are {_origin(shipped)}, so compare seconds with care."
    )
    if copies := own.loc[~own["task_key"].isin(shipped["task_key"]), "task"].nunique():
        sentences.append(
            f"On {copies} of the tasks, the shipped results used another copy of the data, "
            "so the samples differ."
        )
    return sentences


def _origin(rows: pd.DataFrame) -> str:
    """Such as "from mibench 1.0 on x86_64 znver3"."""
    places = rows["device"].mask(rows["device"] == "cpu", rows["processor"])
    origins = {
        f"from mibench {version}" + (f" on {place}" if place else "") if version else "imported"
        for version, place in zip(rows["mibench_version"], places, strict=True)
    }
    return " and ".join(sorted(origins))


def _number(value: float, digits: int) -> str:
    return f"{value:.{digits}f}" if value < 1e4 else f"{value:.1e}"


def _percent(share: float) -> str:
    """A rare failure is not rounded away."""
    return "< 1" if 0 < share < 0.01 else f"{100 * share:.0f}"


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    """For each estimator and family of tasks: how many intervals there are, how many hold the
    truth, and how many lie wholly above it. Levels with no MI are a family of their own.

    An interval holds if it meets the range from floor to ceiling. That of a lower bound claims
    only its lower end.
    """
    given = rows.dropna(subset="interval_low_bits")
    low, high, truth = (given[f"{key}_bits"] for key in ("interval_low", "interval_high", "truth"))
    marked = given.assign(
        family=given["task_name"].mask(truth == 0, "independent"),
        covering=(low <= truth + 1e-9)
        & ((least_truth(given) - 1e-9 <= high) | (given["interval_covers"] == "lower_bound")),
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
        f"{covering}/{intervals}" + (f" ({above} above)" if above else "")
        for covering, above, intervals in both[numbers].itertuples(index=False)
    ]
    table = both.assign(cell=cells).pivot(index=keys, columns="family", values="cell")
    names = {"estimator": "Estimator", "interval_covers": "Meant to cover"}
    return table.rename_axis(columns=None).reset_index().rename(columns=names)
