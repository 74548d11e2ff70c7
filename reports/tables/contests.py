"""Which results of a store can be ranked against each other."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from mibench.evaluations.studies.results import shipped_results
from mibench.reports.labels import EXPERIMENT, is_oracle, protocol_text

FEWEST_TASKS = 3
SAME_PROBLEM = ["task_design_key", "protocol", "size"]


class Contest(NamedTuple):
    """Estimators of Shannon MI that were all given the same tasks, under one protocol.

    Attributes:
        rows: Their results. The column `is_shipped` marks those that came with the package.
        left_out: The estimators that lack some of the tasks, and so are not ranked.
        study: The study whose shipped results take part, if any do.
    """

    title: str
    rows: pd.DataFrame
    left_out: list[str]
    study: str = ""

    @property
    def protocol(self) -> str:
        return str(self.rows["protocol"].iloc[0])

    @property
    def key(self) -> str:
        """A name for its files."""
        return f"{self.protocol}-{self.study}".rstrip("-")


def contests(results: pd.DataFrame) -> Iterator[Contest]:
    """For each protocol, at most one contest among the store's own estimators.

    If all tasks were run at the same sizes, the largest size with enough results is used.
    If tasks have sizes of their own, all are used together. A task that only one estimator has
    run is not part of a contest.
    """
    rivals = _rivals(results)
    is_contested = rivals.groupby(EXPERIMENT)["estimator"].transform("nunique") > 1
    for _, rows in rivals[is_contested].groupby("protocol"):
        candidates = [at_size for _, at_size in reversed(list(rows.groupby("size")))]
        if rows.groupby("task")["size"].nunique().min() < len(candidates):
            candidates.insert(0, rows)
        for candidate in candidates:
            complete, left_out = _split_complete(candidate)
            if complete["task"].nunique() >= FEWEST_TASKS and complete["estimator"].nunique() > 1:
                yield Contest(_title(complete, *_study_of(complete)), complete, left_out)
                break


def shipped_contests(results: pd.DataFrame) -> Iterator[Contest]:
    """The store's estimators among the built-in ones, for each study that ships its results.

    Only tasks with the same settings, version, protocol and size are compared, on any copy of their
    data. An estimator that the store has run on all of them replaces its shipped results. Where
    studies share tasks, the one that the store's tasks fit best is used.
    """
    rivals = _rivals(results)
    rivals = rivals[(rivals["status"] != "skipped").groupby(rivals["estimator"]).transform("any")]
    if rivals["task"].nunique() < FEWEST_TASKS:  # Then the shipped files need not be read.
        return
    found = [
        (len(contest.rows.drop_duplicates(EXPERIMENT)), -len(problems), contest)
        for study, (_, table) in shipped_results().items()
        for _, shipped in _rivals(table).groupby("protocol")
        for problems in [shipped[SAME_PROBLEM].drop_duplicates()]
        if (contest := _among(shipped, rivals.merge(problems), len(problems), study))
    ]
    used: set[tuple[object, ...]] = set()
    for *_, contest in sorted(found, key=lambda each: each[:2], reverse=True):
        if not (own := set(contest.rows[SAME_PROBLEM].itertuples(index=False))) <= used:
            used |= own
            yield contest


def _among(shipped: pd.DataFrame, own: pd.DataFrame, in_study: int, study: str) -> Contest | None:
    local, left_out = _split_complete(own)
    if local["task"].nunique() < FEWEST_TASKS:
        return None
    labels = local[[*SAME_PROBLEM, "task"]].drop_duplicates()
    others = shipped[~shipped["estimator"].isin(local["estimator"])]
    others = others.drop(columns="task").merge(labels).assign(is_shipped=True)
    rows, incomplete = _split_complete(pd.concat([local, others], ignore_index=True))
    floors = rows.groupby([*SAME_PROBLEM, "level"])["floor_bits"].transform("first")
    rows = rows.assign(floor_bits=floors)  # All are judged by one floor.
    absent = sorted({*left_out, *incomplete} - set(rows["estimator"]))
    title = _title(rows, in_study, study)
    return Contest(title, rows, absent, study) if rows["is_shipped"].any() else None


def _study_of(rows: pd.DataFrame) -> tuple[int, str]:
    """The number of tasks and the name of a study that ships results for just these tasks."""
    own = set(rows[SAME_PROBLEM].itertuples(index=False))
    for study, (_, table) in shipped_results().items():
        if own == set(table[SAME_PROBLEM].itertuples(index=False)):
            return len(own), study
    return 0, ""


def _rivals(results: pd.DataFrame) -> pd.DataFrame:
    is_rival = (results["quantity"] == "shannon_mi") & ~is_oracle(results)
    return results[is_rival].assign(is_shipped=False)


def _split_complete(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows of the estimators that were given every task, and the names of the others."""
    counts = rows.drop_duplicates([*EXPERIMENT, "estimator"]).groupby("estimator").size()
    incomplete = counts.index[counts < len(rows.drop_duplicates(EXPERIMENT))]
    return rows[~rows["estimator"].isin(incomplete)], list(incomplete)


def _title(rows: pd.DataFrame, in_study: int = 0, study: str = "") -> str:
    count, sizes = len(rows.drop_duplicates(EXPERIMENT)), rows["size"]
    tasks = f"{count} of the {in_study} tasks" if count < in_study else f"{count} tasks"
    protocol = protocol_text(rows["protocol"].iloc[0], sizes.max())
    if sizes.nunique() > 1:
        protocol = protocol.replace(" of ", f"s of {sizes.min():,} to ")
    return f"{tasks} of the study {study}, {protocol}" if study else f"{tasks}, {protocol}"
