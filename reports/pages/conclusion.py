"""The sentences that a report leads with."""

from collections.abc import Iterator

import pandas as pd

from mibench.core.results import FAILED
from mibench.reports.labels import protocol_text
from mibench.reports.tables import leaderboard
from mibench.reports.tables.accuracy import LEAST_BIASED, MEAN_BIAS, leaders

MOST_TASKS_NAMED = 3


def verdicts(results: pd.DataFrame, levels: pd.DataFrame) -> list[str]:
    """For each protocol, its leaderboard's winner, or else the least biased on its tasks."""
    sentences, best = [], leaders(levels).dropna(subset=LEAST_BIASED)
    for title, rows in leaderboard.contests(results):
        first = leaderboard.ranking(rows).iloc[0]
        sentences.append(
            f"On {title}, {first['estimator']} leads, with {first['within']:.0%} of its levels "
            f"{leaderboard.RULE}."
        )
        best = best[best["protocol"] != rows["protocol"].iloc[0]]
    for protocol, own in best.groupby("protocol"):
        rivals = levels[(levels["protocol"] == protocol) & ~levels["is_oracle"]]
        is_alone = rivals.loc[rivals["quantity"] == "shannon_mi", "estimator"].nunique() == 1
        sentences += _least_biased(own[own["size"] == own["size"].max()], is_alone)
    return sentences or [
        "No estimator of Shannon MI has a value at every level, so none is ranked."
    ]


def caveats(results: pd.DataFrame) -> Iterator[str]:
    if failed := results["status"].isin(FAILED).sum():
        yield f"{failed:,} of {len(results):,} levels diverged or met an error."
    if (results["truth_kind"] == "ceiling").any():
        yield "On paired data the truth is a ceiling, so a low estimate there may be right."


def _least_biased(best: pd.DataFrame, is_alone: bool) -> list[str]:
    """`best` has a row of `leaders` for each task at one size."""
    protocol = protocol_text(best["protocol"].iloc[0], best["size"].iloc[0])
    role = "is" if is_alone else "is the least biased,"
    if len(best) <= MOST_TASKS_NAMED:
        return [
            f"On {task}, {protocol}, {name} {role} off by {bias:.2f} bits on average."
            for task, name, bias in best[["task", LEAST_BIASED, MEAN_BIAS]].itertuples(index=False)
        ]
    wins = best[LEAST_BIASED].value_counts()
    claim = f"is the least biased on {wins.iloc[0]}"
    if is_alone:
        claim = f"is off by {best[MEAN_BIAS].mean():.2f} bits on average"
    return [f"On {len(best)} tasks, {protocol}, {wins.index[0]} {claim}."]
