"""`mibench sweep` and `mibench demo`."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

import mibench
from mibench.cli.stores import next_command, write_and_name_report
from mibench.core.errors import MibenchError

if TYPE_CHECKING:
    import pandas as pd


def sweep(options: Namespace) -> int:
    if options.dry_run:
        return _dry_run(options)
    if options.out is None:
        raise MibenchError("the following arguments are required: --out (see mibench sweep --help)")
    if options.estimator and not options.only and _ships_results(options.study, options.preset):
        print(
            f"The built-in estimators' results on {options.study} ship with mibench. To run yours "
            "alone and see its rank, give --only in place of --estimator.",
            file=sys.stderr,
        )
    results = mibench.sweep(
        options.study,
        options.out,
        preset=options.preset,
        jobs=options.jobs,
        device=options.device,
        engine=options.engine,
        shard=options.shard,
        estimators=options.estimator or (),
        stack=options.stack,
        cuda_graphs=options.cuda_graphs,
        only=options.only or (),
        timeout=options.timeout,
        own_rows=options.own_rows,
    )
    status = _print_summary(results)
    print(next_command(options))
    return status


def demo(options: Namespace) -> int:
    status = _print_summary(mibench.sweep("demo", options.out, device=options.device))
    return write_and_name_report(options.out) or status


def _ships_results(study: str, preset: str | None) -> bool:
    from mibench.evaluations.studies.results import shipped_results

    shipped = shipped_results().get(study)
    return shipped is not None and shipped.snapshot.header.preset == (preset or "")


def _dry_run(options: Namespace) -> int:
    from mibench.core.devices import using_device
    from mibench.core.units import duration_text
    from mibench.evaluations.execution.engines.local import worker_devices
    from mibench.evaluations.execution.work import Run
    from mibench.evaluations.planning.forecast import forecast
    from mibench.evaluations.planning.shards import parse_shard
    from mibench.evaluations.planning.study import load_study
    from mibench.evaluations.storage.store import Store
    from mibench.evaluations.sweeps import plan_sweep

    shard, devices = parse_shard(options.shard), worker_devices(options.device, options.jobs)
    store = None if options.out is None else Store(options.out)
    with using_device(options.device):
        also, only = options.estimator or (), options.only or ()
        study = load_study(options.study, options.preset, also, only)
    plan = plan_sweep(study, store, shard)
    print(plan, flush=True)
    if runs := [work for work in plan.works if isinstance(work, Run)]:
        seconds, (tried, kinds), (covered, estimators), cut_short = forecast(runs, devices)
        if seconds is None:
            print("No time was estimated, since loading the first job took half a minute.")
            return 0
        print(
            f"Estimated time: about {duration_text(seconds)}, {min(len(devices), len(runs))} at "
            f"a time on this machine's {devices[0].type.upper()}.\n"
            f"That rests on short trials of {tried} of the {kinds} kinds of run, with {covered} of "
            f"the {estimators} trainings or estimators. It leaves out floors and the training of "
            "encoders."
        )
        if cut_short:
            print(f"{cut_short} of the trials were stopped early, so it may take far longer.")
    return 0


def _print_summary(results: "pd.DataFrame") -> int:
    """Print the estimates and the errors. Returns the exit status."""
    from mibench.reports.terminal.sweeps import summary_text

    print(summary_text(results))
    errors = results[results["status"] == "error"].drop_duplicates("job_key")
    for job in errors.to_dict("records"):
        print(
            f"mibench: {job['estimator']} failed on {job['task']}, seed {job['seed']}: "
            f"{job['reason']}",
            file=sys.stderr,
        )
    return 1 if len(errors) else 0
