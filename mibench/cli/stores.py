"""Commands on stored results: `mibench merge` and `mibench report`."""

import shlex
from argparse import Namespace


def merge(options: Namespace) -> int:
    from mibench.evaluations.storage import merging
    from mibench.evaluations.storage.store import Store

    copied = merging.merge([Store(folder) for folder in options.folders], Store(options.out))
    print(f"Copied {copied} records. Next: mibench report {shlex.quote(options.out)}")
    return 0


def report(options: Namespace) -> int:
    return write_and_name_report(options.folder, options.all, options.columns)


def write_and_name_report(folder: str, everything: bool = False, columns: int | None = None) -> int:
    from mibench.reports.pages.page import write_report

    print(f"Report: {write_report(folder, everything, columns=columns).path.resolve()}")
    return 0
