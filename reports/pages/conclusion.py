"""The sentences that a report leads with."""

from collections.abc import Iterable, Iterator

import pandas as pd

from mibench.core.results import FAILED
from mibench.reports.labels import protocol_text, quoted
from mibench.reports.tables import leaderboard
from mibench.reports.tables.accuracy import LEAST_BIASED, MEAN_BIAS, leaders
from mibench.reports.tables.contests import Contest

MOST_TASKS_NAMED = 3
MOST_RANKS_STATED = 3


def verdicts(contests: Iterable[Contest], levels: pd.DataFrame) -> list[str]:
    """For each protocol, its leaderboard's winner, or else the least biased on its tasks."""
    sentences, best = [], leaders(levels).dropna(subset=LEAST_BIASED)
    for contest in contests:
        best = best[best["protocol"] != contest.protocol]
        if contest.study:
            sentences += leaderboard.own_ranks(contest)[:MOST_RANKS_STATED]
            continue
        first = leaderboard.ranking(contest.rows).iloc[0]
        sentences.append(
            f"On {contest.title}, {quoted(first['estimator'])} leads, with a score of "
            f"{leaderboard.score_text(first.to_dict())} out of 100."
        )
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
        yield "On same-class pairs only a ceiling is known, so a low estimate may be right."


def _least_biased(best: pd.DataFrame, is_alone: bool) -> list[str]:
    """`best` has a row of `leaders` for each task at one size."""
    protocol = protocol_text(best["protocol"].iloc[0], best["size"].iloc[0])
    role = "is" if is_alone else "is the least biased,"
    if len(best) <= MOST_TASKS_NAMED:
        return [
            f"On {quoted(task)}, {protocol}, {quoted(name)} {role} "
            f"off by {bias:.2f} bits on average."
            for task, name, bias in best[["task", LEAST_BIASED, MEAN_BIAS]].itertuples(index=False)
        ]
    wins = best[LEAST_BIASED].value_counts()
    claim = f"is the least biased on {wins.iloc[0]}"
    if is_alone:
        claim = f"is off by {best[MEAN_BIAS].mean():.2f} bits on average"
    return [f"On {len(best)} tasks, {protocol}, {quoted(wins.index[0])} {claim}."]
