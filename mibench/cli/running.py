"""`mibench run`."""

import contextlib
import json
import sys
from argparse import Namespace

from mibench.cli.output import as_json, print_notes, print_table
from mibench.core.devices import resolve_device
from mibench.evaluations.frames import rounded_truth_bits
from mibench.evaluations.grid import expand_grid
from mibench.evaluations.progress import WorkBar
from mibench.evaluations.runner import run_group


def run(options: Namespace) -> int:
    size = {"samples": options.samples} if options.steps is None else {"steps": options.steps}
    grid = {"tasks": options.task, "estimators": options.estimator, "seeds": [options.seed], **size}
    device = resolve_device(options.device)
    with contextlib.redirect_stdout(sys.stderr):
        jobs = expand_grid(grid)
        with contextlib.closing(WorkBar(1)) as bar:
            ((record, _),) = run_group(jobs, device, lambda done: bar.advance("", done))
    rows = [
        {
            "truth_bits": rounded_truth_bits(level.truth.nats),
            "truth_kind": level.truth.kind,
            **as_json(level.estimate, record.quantity, record.lower_bound, level.seconds),
        }
        for level in record.levels
    ]
    if options.json:
        print(json.dumps(rows, indent=2))
    else:
        print(record.job)
        print_table(rows, ["truth_bits", "estimate_bits", "interval_bits", "status", "seconds"])
        for row in rows:
            print_notes(row, f"at {row['truth_bits']:.4g} bits: ")
    return 1 if record.error else 0
