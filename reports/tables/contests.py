"""Which results of a store can be ranked against each other."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from mibench.evaluations.studies.results import shipped_results
from mibench.reports.labels import EXPERIMENT, is_oracle, protocol_text

FEWEST_TASKS = 3
SAME_PROBLEM = ["task_key", "protocol", "size"]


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
                yield Contest(_title(complete), complete, left_out)
                break


def shipped_contests(results: pd.DataFrame) -> Iterator[Contest]:
    """The store's estimators among the built-in ones, for each study that ships its results.

    Only tasks with the same key (settings, version and data), protocol and size are compared.
    An estimator that the store has run on all of them replaces its shipped results.
    """
    rivals = _rivals(results)
    if rivals["task"].nunique() < FEWEST_TASKS:  # Then the shipped files need not be read.
        return
    for study, (_, table) in shipped_results().items():
        for _, shipped in _rivals(table).groupby("protocol"):
            problems = shipped[SAME_PROBLEM].drop_duplicates()
            local, left_out = _split_complete(rivals.merge(problems))
            if local["task"].nunique() < FEWEST_TASKS:
                continue
            labels = local[[*SAME_PROBLEM, "task"]].drop_duplicates()
            others = shipped[~shipped["estimator"].isin(local["estimator"])]
            others = others.drop(columns="task").merge(labels).assign(is_shipped=True)
            rows, incomplete = _split_complete(pd.concat([local, others], ignore_index=True))
            if rows["is_shipped"].any():
                absent = sorted({*left_out, *incomplete} - set(rows["estimator"]))
                yield Contest(_title(rows, len(problems), study), rows, absent, study)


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
