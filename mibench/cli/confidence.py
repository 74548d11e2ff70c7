"""`mibench confidence`."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from mibench.core.devices import using_device
from mibench.evaluations.confidence.assessment import assess
from mibench.evaluations.confidence.outputs import read_splits
from mibench.reports.confidence.summary import as_json, as_text


def confidence(options: Namespace) -> int:
    path = Path(options.file)
    with using_device(options.device):
        done = assess(read_splits(path), options.score or (), options.calibrate, options.seed)
    print(json.dumps(as_json(done), indent=2) if options.json else as_text(done))
    if options.out or not options.json:
        from mibench.reports.confidence.page import write_report

        page = write_report(done, path.name, Path(options.out or f"{path.stem}-confidence"))
        print(f"Report: {page.resolve()}", file=sys.stderr if options.json else sys.stdout)
    return 0
