"""Print the tables of docs/results/studies.md, with Lee & Rhee's values beside ours.

    python benchmarks/study_tables.py capacity
    python benchmarks/study_tables.py capacity --store results/capacity    # From your own runs.

A cell has the mean absolute error over a staircase's levels, or the estimate of a task with one
level, in bits. With several seeds it has their mean ± standard deviation. In brackets is the value
of the nearest published run, which has the same task and estimator and a critic of width 256.
"""

import argparse
from collections.abc import Sequence

import pandas as pd

import mibench
from mibench.evaluations.planning.study import load_study
from mibench.reports.labels import without
from mibench.reports.tables import published
from mibench.reports.tables.formats import to_markdown

KEYS = ["task", "estimator"]


def as_published(rows: pd.DataFrame) -> pd.DataFrame:
    """The settings that `full` shrinks to save time are replaced by the published ones."""
    rows = rows.assign(**{"estimator.width": 256})
    if "task.layout" in rows:
        is_vector = (rows["task_name"] == "mnist") & (rows["task.layout"] == "vector")
        rows["task.layout"] = rows["task.layout"].mask(is_vector, "mosaic")
        is_shrunk = is_vector | (rows["task.nuisance"] > 0)
        rows["task.size"] = [
            (64,) if shrunk else size
            for shrunk, size in zip(is_shrunk, rows["task.size"], strict=True)
        ]
    return rows


def measure(levels: pd.DataFrame, column: str) -> float:
    """It is missing if any level failed."""
    values = levels[column]
    if levels["truth_bits"].nunique() > 1:
        values = (values - levels["truth_bits"]).abs()
    return float(values.mean(skipna=False))


def number(value: float) -> str:
    if pd.isna(value):
        return "diverged"
    return f"{value:z.2f}".replace("-", "−") if abs(value) < 100 else "over 100"


def cell(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    seeds = pd.Series([measure(levels, "estimate_bits") for _, levels in ours.groupby("seed")])
    text = number(seeds.mean())
    if seeds.count() > 1 and seeds.mean() < 100:
        text += f" ± {seeds.std():.2f}"
    if 0 < seeds.count() < len(seeds):
        text += f"; {seeds.isna().sum()} of {len(seeds)} diverged"
    return text + (f" ({number(measure(theirs, 'published_bits'))})" if len(theirs) else "")


def study_table(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each task and critic, and a column for each estimator."""
    rows = results[results["protocol"] == "stream"].sort_values("place", kind="stable")
    twins = published.compare(as_published(rows))
    critic_keys = ["critic", "width", "hidden_layers"]
    rows = rows.assign(column=without(rows["estimator"], critic_keys))
    settings = [f"estimator.{key}" for key in critic_keys]
    cells = {}
    for (task, estimator), own in rows.groupby(KEYS, sort=False):
        first = own.iloc[0]
        theirs = twins[(twins["task"] == task) & (twins["estimator"] == estimator)]
        critic = " ".join(f"{first[key]}".removesuffix(".0") for key in settings)
        floor = own["floor_bits"].iloc[-1]
        place = (task, critic, own["seed"].nunique(), "" if pd.isna(floor) else f"{floor:.2f}")
        cells[*place, first["column"]] = cell(own, theirs)
    names = ["Task", "Critic, width, layers", "Seeds", "Floor", None]
    return pd.Series(cells).rename_axis(names).unstack(sort=False).fillna("").reset_index()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("study", help="one of Lee & Rhee's seven studies")
    parser.add_argument("--store", help="default: the results that ship with mibench")
    options = parser.parse_args(arguments)
    results = mibench.load_results(options.store or options.study)
    places = {job.key: place for place, job in enumerate(load_study(options.study, "full").jobs)}
    results = results.assign(place=results["job_key"].map(places))
    results = results.dropna(subset="place") if options.store else results
    print(to_markdown(study_table(results)), end="\n\n")
    print(f"Minutes on one core: {(results['seconds'] / results['shared_by']).sum() / 60:.0f}")


if __name__ == "__main__":
    main()
