"""A store's results as a report shows them: with display names, and in the study's order."""

from collections.abc import Iterator

import pandas as pd

from mibench.evaluations.storage.naming import Naming
from mibench.reports.labels import EXPERIMENT, shorten_estimators, split_label
from mibench.reports.names import DisplayNames
from mibench.reports.tables.contests import Contest, contests, shipped_contests


class Presentation:
    """
    Attributes:
        results: The results, with display names as `task` and `estimator`, and the labels that
            they replace as `task_spec` and `estimator_spec`.
        shared: A sentence with the settings that the estimators share, and their names omit.
        kinds: Each task's kind of data, by its display name.
    """

    def __init__(self, results: pd.DataFrame, naming: Naming) -> None:
        places = {label: i for i, label in enumerate(naming.kinds | naming.titles)}
        place = results["task"].map({t: places.get(_untagged(t)) for t in set(results["task"])})
        results = results.loc[place.astype(float).sort_values(kind="stable").index]
        self._shipped = list(shipped_contests(results))
        self.names = DisplayNames([results, *(each.rows for each in self._shipped)], naming)
        shortened, self.shared = shorten_estimators(results)
        self.results = results.assign(
            task=self.names.of("task", results["task"]),
            estimator=self.names.of("estimator", results["estimator"], shortened["estimator"]),
            task_spec=results["task"],
            estimator_spec=results["estimator"],
        )
        tasks = self.results.drop_duplicates("task")
        self._task_names = dict(zip(tasks["task_spec"], tasks["task"], strict=True))
        self.kinds = {
            name: naming.kinds[_untagged(label)]
            for label, name in self._task_names.items()
            if _untagged(label) in naming.kinds
        }

    def contests(self) -> Iterator[Contest]:
        """Those with shipped results come first. There, names state all their settings."""
        for contest in self._shipped:
            rows, left_out = contest.rows, pd.Series(contest.left_out, dtype=object)
            rows = rows.assign(
                task=rows["task"].map(self._task_names),
                estimator=self.names.of("estimator", rows["estimator"]),
            )
            yield contest._replace(rows=rows, left_out=list(self.names.of("estimator", left_out)))
        yield from contests(self.results)

    def specs(self) -> pd.DataFrame:
        """The spec behind each display name."""
        parts = [
            self.results[[role, f"{role}_spec"]]
            .drop_duplicates()
            .set_axis(["Name", "Spec"], axis=1)
            for role in ("estimator", "task")
        ]
        return pd.concat(parts, ignore_index=True)


def most_tested(results: pd.DataFrame) -> pd.DataFrame:
    """A job that ran again with more permutations has the same estimate, and must count once."""
    jobs = results.groupby([*EXPERIMENT, "estimator", "seed"])["permutations"]
    return results[results["permutations"] == jobs.transform("max")]


def _untagged(label: str) -> str:
    return label.removesuffix(split_label(label)[2])
