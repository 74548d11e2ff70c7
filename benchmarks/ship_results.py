"""Write the results that ship with a study, and print the tables of docs/results/leaderboard.md.

    mibench sweep hard --out results/hard
    python benchmarks/ship_results.py hard results/hard

It takes the built-in estimators, in their current versions, on the study's tasks and
sizes, with whichever seeds the store has. An estimator that lacks a task is named and left out.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from mibench.core.errors import MibenchError
from mibench.core.files import write_whole
from mibench.estimators import ESTIMATORS
from mibench.evaluations.planning.study import STUDY_PRESETS, Study, load_study
from mibench.evaluations.storage.frames import to_frame
from mibench.evaluations.storage.jobs import Job, Record
from mibench.evaluations.storage.snapshots import Snapshot
from mibench.evaluations.storage.store import Store
from mibench.evaluations.studies.results import SUFFIX
from mibench.reports.presentation import Presentation
from mibench.reports.tables import leaderboard, significance
from mibench.reports.tables.contests import Contest, contests
from mibench.reports.tables.errors import MEASURE
from mibench.reports.tables.formats import to_markdown

STUDIES = Path(__file__).parents[1] / "evaluations/studies"


def complete_records(study: Study, store: Store) -> list[Record]:
    """The records of each built-in estimator that has run all the tasks that the study gives it."""

    def pairing(job: Job) -> tuple[object, ...]:
        return job.task.key, job.estimator.key, job.protocol, job.size

    wanted = {pairing(job): job for job in study.jobs if job.estimator.name in ESTIMATORS.builtins}
    records = [record for record in store.records() if pairing(record.job) in wanted]
    stored = {pairing(record.job) for record in records}
    lacking = {job.estimator.label for key, job in wanted.items() if key not in stored}
    if lacking:
        print(f"Left out, for lack of some tasks: {'; '.join(sorted(lacking))}", file=sys.stderr)
    return [record for record in records if record.job.estimator.label not in lacking]


def contest_markdown(contest: Contest, kinds: dict[str, str]) -> str:
    ranked, errors = leaderboard.ranking(contest.rows), significance.relative_errors(contest.rows)
    table = leaderboard.ranking_table(ranked)
    ranks = ranked["estimator"].map(significance.mean_ranks(errors))
    table.insert(4, "Mean rank", ranks.map("{:.1f}".format))
    tests = significance.paired_tests(errors)
    first = tests[tests["estimator"] == tests["estimator"].iloc[0]]
    similar = "; ".join(first.loc[~first["is_significant"], "rival"]) or "none"
    parts = [f"On {contest.title}:", to_markdown(table), *leaderboard.notes(contest)]
    parts.append(
        f"{first['estimator'].iloc[0]} has the best mean rank. Estimators that do not differ from "
        f"it significantly (Wilcoxon signed-rank tests, Holm's correction, 5%): {similar}."
    )
    if len(best := significance.best_by_kind(errors, kinds)):
        parts.append(to_markdown(significance.kinds_table(best)))
    scores = leaderboard.breakdowns(contest.rows, kinds).values()
    parts += [to_markdown(leaderboard.breakdown_table(each)) for each in scores]
    return "\n\n".join([*parts, MEASURE])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("study", help="a shipped study's name, or a sweep file")
    parser.add_argument("store", help="the folder that the sweep wrote")
    parser.add_argument("--preset", choices=STUDY_PRESETS)
    parser.add_argument("--out", type=Path, help="default: evaluations/studies/STUDY.jsonl")
    options = parser.parse_args(arguments)
    try:
        study, store = load_study(options.study, options.preset), Store(options.store)
        records = complete_records(study, store)
    except MibenchError as error:
        parser.error(str(error))
    if not records:
        parser.error(f"{store.folder} has no estimator that has run all its tasks of this study")
    path = options.out or STUDIES / f"{Path(options.study).stem}{SUFFIX}"
    write_whole(path, Snapshot.of(study, records, store).to_bytes())
    print(f"Wrote {len(records):,} records to {path}", file=sys.stderr)
    if errors := sum(bool(record.error) for record in records):
        print(f"{errors} jobs ended in an error, and ship as misses", file=sys.stderr)
    shown = Presentation(to_frame(records, store), study.naming)
    for contest in contests(shown.results):
        print(contest_markdown(contest, shown.kinds), end="\n\n")


if __name__ == "__main__":
    main()
