"""Print the tables of docs/results/published.md: the full-length runs that Lee & Rhee published.

    python benchmarks/published_runs.py
    python benchmarks/published_runs.py results/replication    # From your own runs.

A cell has our estimate in bits, and in brackets ours minus theirs.
"""

import argparse
from collections.abc import Sequence

import pandas as pd
from study_tables import number

import mibench
from mibench.evaluations.studies.results import shipped_results
from mibench.reports.labels import without
from mibench.reports.tables import published
from mibench.reports.tables.formats import to_markdown


def cell(level: pd.Series) -> str:
    """Bold if the level is judged, and differs."""
    text = number(level["estimate_bits"])
    if abs(difference := level["difference_bits"]) < 100:
        text += f" ({difference:+z.2f})".replace("-", "−")
    elif pd.notna(level["estimate_bits"]):
        text += " (theirs diverged)"
    return f"**{text}**" if level["agrees"] is False else text


def twins_table(twins: pd.DataFrame) -> pd.DataFrame:
    """A row for each estimator, and a column for each level."""
    cells = twins.assign(
        Estimator="`" + without(twins["estimator"], ["critic"]) + "`",
        bits=twins["truth_bits"].map("{:.0f}".format),
        cell=twins.apply(cell, axis=1),
    )
    table = cells.pivot(index="Estimator", columns="bits", values="cell")
    return table[cells["bits"].unique()].reset_index()


def seeds_table(results: pd.DataFrame, twins: pd.DataFrame) -> pd.DataFrame:
    """Each seed's estimate beside the published one, for the runs that have several seeds."""
    keys = ["task", "estimator", "truth_bits"]
    several = results[results.groupby(keys)["seed"].transform("nunique") > 1].sort_values("seed")
    ours = several.groupby(keys)["estimate_bits"].agg(lambda bits: ", ".join(map(number, bits)))
    rows = twins.join(ours.rename("ours"), on=keys, how="inner")
    rows = rows[rows["truth_bits"] <= published.JUDGED_UP_TO_BITS]
    rows = rows.assign(
        cell=[f"{row.ours} ({number(row.published_bits)})" for row in rows.itertuples()]
    )
    table = rows.pivot(index=["task", "estimator"], columns="truth_bits", values="cell")
    return table.rename(columns="{:.0f}".format).reset_index()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("stores", nargs="*", help="default: all results that ship with mibench")
    stores = parser.parse_args(arguments).stores or shipped_results()
    results = pd.concat(map(mibench.load_results, stores)).drop_duplicates(["job_key", "level"])
    results = results[results["size"] == published.FULL_STEPS]
    twins = published.compare(results)
    critics = results.drop_duplicates("estimator").set_index("estimator")["estimator.critic"]
    for (task, critic), own in twins.groupby(["task", twins["estimator"].map(critics)]):
        print(f"`{task}`, with the {critic} critic: {published.verdict(own).partition('. ')[0]}.\n")
        print(to_markdown(twins_table(own)), end="\n\n")
    print(to_markdown(seeds_table(results, twins)), end="\n\n")
    print(published.verdict(twins))


if __name__ == "__main__":
    main()
