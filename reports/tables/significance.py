"""Paired tests between estimators, their mean ranks, and the best on each kind of data.

The unit of evidence is a task: its seeds, levels and sizes are averaged first. The method follows
Demšar (2006, https://jmlr.org/papers/v7/demsar06a.html), with pairwise Wilcoxon tests as
Benavoli, Corani and Mangili advise (2016, https://jmlr.org/papers/v17/benavoli16a.html).
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from mibench.core.types import Array
from mibench.reports.tables.errors import relative_error

ALPHA = 0.05
_MOST_TASKS_EXACT = 50
_DECIMALS = 5
"""Smaller differences are ties. Shipped estimates are rounded to one decimal more."""


def relative_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """The mean over levels, with a row for each task, size and seed, and estimators as columns.

    A value is missing only where an estimator was not run with that seed.
    """
    keys = [rows[key] for key in ("task", "size", "seed", "estimator")]
    by_job: pd.DataFrame = relative_error(rows).groupby(keys).mean().unstack()
    return by_job


def task_errors(errors: pd.DataFrame) -> pd.DataFrame:
    """Average over seeds and then over sizes, which leaves a row for each task."""
    return errors.groupby(["task", "size"]).mean().groupby("task").mean()


def mean_ranks(errors: pd.DataFrame) -> "pd.Series[float]":
    """Each estimator's mean rank over the tasks, best first. Ties share their ranks."""
    return task_errors(errors).round(_DECIMALS).rank(axis=1).mean().sort_values(kind="stable")


def paired_tests(errors: pd.DataFrame) -> pd.DataFrame:
    """A two-sided Wilcoxon signed-rank test over the tasks, for each pair of estimators.

    On each task, a pair is compared on the seeds that both have run, since those gave both the
    same data. If they share no seed, each one's own seeds are used.
    """
    pairs = list(itertools.combinations(mean_ranks(errors).index, 2))
    first = errors[[name for name, _ in pairs]].set_axis(range(len(pairs)), axis=1)
    second = errors[[name for _, name in pairs]].set_axis(range(len(pairs)), axis=1)
    problem = ["task", "size"]
    unpaired = first.groupby(problem).mean() - second.groupby(problem).mean()
    paired = (first - second).groupby(problem).mean().fillna(unpaired)
    differences = paired.groupby("task").mean().round(_DECIMALS).to_numpy().T
    p_values = np.array([_signed_rank_p(each) for each in differences])
    return pd.DataFrame(pairs, columns=["estimator", "rival"]).assign(
        wins=(differences < 0).sum(1),
        ties=(differences == 0).sum(1),
        losses=(differences > 0).sum(1),
        mean_difference=differences.mean(1),
        p_value=p_values,
        holm_p_value=holm(p_values),
        is_significant=holm(p_values) < ALPHA,
    )


def holm(p_values: Array) -> Array:
    """Adjust p-values for multiple comparisons by Holm's step-down method.

    The i-th smallest of m is multiplied by m − i + 1, and never falls below an earlier one
    (Holm, 1979, https://www.jstor.org/stable/4615733).

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def tasks_needed(pairs: int) -> int:
    """The fewest tasks on which one of so many tests can be significant, by winning them all."""
    return next(tasks for tasks in itertools.count(1) if pairs * 2 / 2**tasks < ALPHA)


def similar_groups(order: Sequence[str], tests: pd.DataFrame) -> list[tuple[int, int]]:
    """The first and last position of each longest run in `order` with no significant pair."""
    significant = tests.loc[tests["is_significant"], ["estimator", "rival"]].to_numpy()
    differing = {frozenset(pair) for pair in significant}
    groups: list[tuple[int, int]] = []
    for start in range(len(order)):
        end = start
        while end + 1 < len(order) and not any(
            frozenset((name, order[end + 1])) in differing for name in order[start : end + 1]
        ):
            end += 1
        if end > start and (not groups or end > groups[-1][1]):
            groups.append((start, end))
    return groups


def tests_table(tests: pd.DataFrame) -> pd.DataFrame:
    """The tests as text."""

    def p_text(p_value: float) -> str:
        return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"

    counts = tests[["wins", "ties", "losses"]].to_numpy()
    return pd.DataFrame(
        {
            "Estimator": tests["estimator"],
            "Rival": tests["rival"],
            "Tasks won / tied / lost": [" / ".join(map(str, each)) for each in counts],
            "Mean difference (points)": [
                f"{100 * each:+z.1f}".replace("-", "−") for each in tests["mean_difference"]
            ],
            "p": tests["p_value"].map(p_text),
            "p (Holm)": tests["holm_p_value"].map(p_text),
        }
    )


def best_by_kind(errors: pd.DataFrame, kinds: Mapping[str, str]) -> pd.DataFrame:
    """For each kind of data, the two estimators with the least mean relative error.

    Args:
        kinds: The kind of each task that has one.
    """
    by_task, rows = task_errors(errors), []
    for kind in dict.fromkeys(kinds.values()):
        if tasks := [task for task in by_task.index if kinds.get(task) == kind]:
            means = by_task.loc[tasks].mean().round(_DECIMALS).sort_values(kind="stable")
            row: dict[str, object] = {"kind": kind, "tasks": len(tasks)}
            for place, (name, error) in zip(("best", "second"), means.items(), strict=False):
                row[place], row[f"{place}_relative_error"] = name if error < 1 else None, error
            rows.append(row)
    return pd.DataFrame(rows)


def kinds_table(best: pd.DataFrame) -> pd.DataFrame:
    """The same as text, with the relative errors in brackets."""
    table = pd.DataFrame({"Kind of data": best["kind"], "Tasks": best["tasks"]})
    for place in ("best", "second"):
        pairs = zip(best[place], best[f"{place}_relative_error"], strict=True)
        texts = [f"{name} ({error:.1%})" if error < 1 else "none" for name, error in pairs]
        table[f"{place.capitalize()} (relative error)"] = texts
    return table


def _signed_rank_p(differences: Array) -> float:
    """Tasks with no difference are dropped, as in Wilcoxon's own test."""
    nonzero = differences[differences != 0]
    if not len(nonzero):
        return 1.0
    if len(nonzero) <= _MOST_TASKS_EXACT:
        return float(stats.wilcoxon(nonzero, method="exact").pvalue)
    return float(stats.wilcoxon(nonzero, method="approx").pvalue)
