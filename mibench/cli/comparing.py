"""`mibench compare`."""

from argparse import Namespace

import mibench
from mibench.core.errors import MibenchError
from mibench.reports.tables import published
from mibench.reports.terminal.sweeps import comparison_text


def compare(options: Namespace) -> int:
    table = published.compare(mibench.load_results(options.folder))
    if table.empty:
        raise MibenchError(
            f"no run in {options.folder} has a published set-up; `mibench sweep replication` has"
        )
    print(table.to_json(orient="records", indent=2) if options.json else comparison_text(table))
    return 0
