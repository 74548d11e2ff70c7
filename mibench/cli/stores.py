"""Commands on stored results: `mibench merge` and `mibench report`."""

import shlex
from argparse import Namespace


def merge(options: Namespace) -> int:
    from mibench.evaluations.storage import merging
    from mibench.evaluations.storage.store import Store

    sources = [Store(folder) for folder in options.folders]
    copied = merging.merge(sources, Store(options.out, options.own_rows))
    print(f"Copied {copied} records. {next_command(options)}")
    return 0


def next_command(options: Namespace) -> str:
    flag = " --own-rows" if getattr(options, "own_rows", False) else ""
    return f"Next: mibench report {shlex.quote(options.out)}{flag}"


def report(options: Namespace) -> int:
    return write_and_name_report(options.folder, options.all, options.columns, options.own_rows)


def write_and_name_report(
    folder: str, everything: bool = False, columns: int | None = None, own_rows: bool = False
) -> int:
    from mibench.reports.pages.page import write_report

    written = write_report(folder, everything, columns=columns, own_rows=own_rows)
    print(f"Report: {written.path.resolve()}")
    return 0
