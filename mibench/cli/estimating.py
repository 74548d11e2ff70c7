"""`mibench estimate`."""

import contextlib
import json
import sys
import time
from argparse import Namespace

import mibench
from mibench.cli.output import as_json
from mibench.cli.reading import read_columns


def estimate(options: Namespace) -> int:
    wanted = {
        "x": options.x,
        "y": options.y,
        **({"groups": [options.groups]} if options.groups else {}),
    }
    declared = {"both": ("x", "y")}.get(options.labels, (options.labels,))
    data = read_columns(options, wanted, as_text=(*declared, "groups"))
    began = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        result = mibench.estimate(
            data["x"],
            data["y"],
            options.estimator,
            labels=options.labels,
            groups=data.get("groups"),
            block=options.block,
            seed=options.seed,
            device=options.device,
        )
    seconds = time.perf_counter() - began
    record = {
        **as_json(result, result.quantity, result.lower_bound, result.interval_covers, seconds),
        "warnings": [*data.warnings, *result.warnings],
        "estimator": result.estimator,
        "method": result.method,
        "rows": result.rows,
        "labels": result.labels,
    }
    print(json.dumps(record, indent=2) if options.json else result)
    return 0
