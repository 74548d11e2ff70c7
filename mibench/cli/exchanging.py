"""`mibench export` and `mibench import`."""

import shlex
from argparse import Namespace
from pathlib import Path

from mibench.cli.stores import next_command
from mibench.core.files import require_writable
from mibench.evaluations import exchange
from mibench.evaluations.storage.frames import to_frame
from mibench.evaluations.storage.store import Store
from mibench.evaluations.sweeps import choose_engine, run_sweep
from mibench.reports.terminal.sweeps import summary_text


def export(options: Namespace) -> int:
    folder = Path(options.out).expanduser()
    study = exchange.sample_study(options.study, options.preset)
    require_writable(folder)
    count = exchange.export_samples(study, folder, options.format)
    preset = ["--preset", options.preset] if options.preset else []
    command = shlex.join(["mibench", "import", options.study, "mine.csv", *preset])
    print(
        f"Wrote {count} samples, which {folder / exchange.INDEX} lists. Save a copy of that list "
        f"with your estimates in a column nats or bits.\nNext: {command} --name NAME --out DIR"
    )
    return 0


def import_(options: Namespace) -> int:
    study, store = exchange.sample_study(options.study, options.preset), Store(options.out)
    file = Path(options.file).expanduser()
    jobs = exchange.import_estimates(study, file, options.name, store, options.decimal)
    # Every job is stored, so the sweep only adds what a report needs, such as names and floors.
    own = to_frame(
        run_sweep(study._replace(jobs=jobs), store, choose_engine("local", "auto", 1)), store
    )
    whole = to_frame(store.records(), store)
    print(summary_text(whole[whole["task_key"].isin(own["task_key"])]))
    print(f"Imported {len(own)} estimates, of which {own['estimate_bits'].isna().sum()} failed.")
    print(next_command(options))
    return 0
