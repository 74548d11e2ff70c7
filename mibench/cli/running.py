"""`mibench run`."""

import contextlib
import json
import sys
from argparse import Namespace

from mibench.cli.output import as_json, print_notes, print_table
from mibench.core.devices import resolve_device, using_device
from mibench.core.errors import MibenchError
from mibench.core.results import COVERED
from mibench.estimators.budgets import PAIRS_PER_STEP
from mibench.evaluations.execution.progress import WorkBar
from mibench.evaluations.planning.grid import expand_grid
from mibench.evaluations.storage.jobs import Level


def run(options: Namespace) -> int:
    size = {"samples": options.samples} if options.steps is None else {"steps": options.steps}
    grid = {"tasks": options.task, "estimators": options.estimator, "seeds": [options.seed], **size}
    with contextlib.redirect_stdout(sys.stderr), using_device(options.device):
        if len(jobs := expand_grid(grid)) > 1:
            raise MibenchError("run takes one estimator; `mibench sweep` runs all")
        # Imported only now, so that a job that is too large is refused at once.
        from mibench.evaluations.execution.runner import run_group
        from mibench.evaluations.storage.frames import rounded_truth_bits

        device = resolve_device(options.device)
        with contextlib.closing(WorkBar(1)) as bar:
            ((record, _),) = run_group(jobs, device, lambda done: bar.advance("", done))
    rows = [
        {
            "truth_bits": rounded_truth_bits(level.truth.nats),
            "truth_kind": level.truth.kind,
            **as_json(
                level.estimate,
                record.quantity,
                record.is_lower_bound(level.estimate),
                record.covered_by(level.estimate),
                level.seconds or 0.0,
            ),
            "method": record.method_of(level.estimate),
            **_pairs(level),
        }
        for level in record.levels
    ]
    if options.json:
        print(json.dumps(rows, indent=2))
    else:
        print(record.job)
        columns = ["truth_bits", "estimate_bits", "interval_bits", "status", "seconds"]
        counted = all("training_pairs" in row for row in rows)
        if rows[0]["truth_kind"] == "ceiling":
            rows = [row | {"ceiling_bits": row["truth_bits"]} for row in rows]
            columns[0] = "ceiling_bits"
        print_table(rows, columns + (["training_pairs", "evaluation_pairs"] if counted else []))
        covers = [row["interval_covers"] for row in rows if row["interval_bits"]]
        if len(set(covers)) == 1:
            print(f"Intervals are 95%, {COVERED[covers[0]]}.")
        for row in rows:
            prefix = f"at {row['truth_bits']:.4g} bits: "
            if len(set(covers)) > 1 and row["interval_bits"]:
                print(f"{prefix}the interval is 95%, {COVERED[row['interval_covers']]}")
            print_notes(row, prefix)
    return 1 if record.error else 0


def _pairs(level: Level) -> dict[str, int]:
    if not level.evaluation_pairs or level.steps is None:
        return {}
    training = level.steps * PAIRS_PER_STEP
    return {"training_pairs": training, "evaluation_pairs": level.evaluation_pairs}
