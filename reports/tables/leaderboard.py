"""Estimators of Shannon MI ranked over many tasks, and how often their intervals hold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mibench.core.results import FAILED
from mibench.core.units import to_bits
from mibench.reports.figures.shortfall import is_oracle
from mibench.reports.labels import protocol_text

FEWEST_TASKS = 3
RULE = "within max(0.05 nats, 10%) of the truth"


def tolerance_bits(truth_bits: Any) -> Any:
    return np.maximum(to_bits(0.05), 0.1 * truth_bits)


def contests(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each protocol, the rows at its largest size that has several tasks and estimators.

    Only estimators that were given every task take part, so that none has had easier ones.
    """
    rivals = results[(results["quantity"] == "shannon_mi") & ~is_oracle(results)]
    for protocol, rows in rivals.groupby("protocol"):
        for size, own in reversed(list(rows.groupby("size"))):
            tasks = own["task"].nunique()
            whole = own[own.groupby("estimator")["task"].transform("nunique") == tasks]
            if tasks >= FEWEST_TASKS and whole["estimator"].nunique() > 1:
                yield f"{tasks} tasks, {protocol_text(protocol, size)}", whole
                break


def ranking(rows: pd.DataFrame) -> pd.DataFrame:
    """Best first: by the share of levels within tolerance, where a failure or a skip is a miss.

    `error` is the mean absolute one, in bits, of the levels that have a value. `…_margin` is half
    of a 95% t interval over seeds.
    """
    error = (rows["estimate_bits"] - rows["truth_bits"]).abs()
    measured = rows.assign(
        error=error,
        within=error <= tolerance_bits(rows["truth_bits"]),
        failed=rows["status"].isin(FAILED),
        skipped=rows["status"] == "skipped",
        seconds=rows["seconds"].where(rows["status"] == "ok"),
    )
    keys = ["within", "error", "failed", "skipped", "seconds"]
    by_seed = measured.groupby(["estimator", "seed"])[keys].mean().groupby("estimator")
    margins = by_seed.sem() * stdtrit(by_seed.count() - 1, 0.975)
    table = by_seed.mean().join(margins.add_suffix("_margin")).assign(seeds=by_seed.size())
    return table.sort_values(["within", "error"], ascending=[False, True]).reset_index()


def ranking_table(ranked: pd.DataFrame) -> pd.DataFrame:
    def shown(key: str, factor: int, digits: int) -> list[str]:
        return [
            " ± ".join(f"{factor * each:.{digits}f}" for each in pair if pd.notna(each)) or "–"
            for pair in zip(ranked[key], ranked[f"{key}_margin"], strict=True)
        ]

    return pd.DataFrame(
        {
            "Estimator": ranked["estimator"],
            "Within (%)": shown("within", 100, 0),
            "Mean error (bits)": shown("error", 1, 3),
            "Failed (%)": shown("failed", 100, 0),
            "Skipped (%)": [f"{100 * share:.0f}" for share in ranked["skipped"]],
            "Seconds a level": shown("seconds", 1, 3 if ranked["seconds"].min() < 0.05 else 2),
            "Seeds": ranked["seeds"],
        }
    )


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


def leaderboard_text(results: pd.DataFrame) -> str:
    blocks = []
    for title, rows in contests(results):
        table = ranking_table(ranking(rows)).set_index("Estimator").rename_axis(None)
        blocks.append(f"Leaderboard: {title}\n{table.to_string()}\nWithin: levels {RULE}.\n")
    return "\n".join(blocks)
