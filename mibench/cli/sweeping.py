"""`mibench sweep`, `mibench report` and `mibench demo`."""

import shlex
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

import mibench

if TYPE_CHECKING:
    import pandas as pd


def sweep(options: Namespace) -> int:
    results = mibench.sweep(options.study, options.out, jobs=options.jobs, device=options.device)
    status = _print_summary(results)
    print(f"Next: mibench report {shlex.quote(options.out)}")
    return status


def report(options: Namespace) -> int:
    return _write_report(options.folder)


def demo(options: Namespace) -> int:
    status = _print_summary(mibench.sweep("demo", options.out, device=options.device))
    return _write_report(options.out) or status


def _write_report(folder: str) -> int:
    from mibench.reports.page import write_report

    print(f"Report: {write_report(folder).resolve()}")
    return 0


def _print_summary(results: "pd.DataFrame") -> int:
    """Print the estimates and the errors. Returns the exit status."""
    from mibench.reports.terminal import summary_text

    print(summary_text(results))
    errors = results[results["status"] == "error"].drop_duplicates("job_key")
    for job in errors.to_dict("records"):
        print(
            f"mibench: {job['estimator']} failed on {job['task']}, seed {job['seed']}: "
            f"{job['reason']}",
            file=sys.stderr,
        )
    return 1 if len(errors) else 0
