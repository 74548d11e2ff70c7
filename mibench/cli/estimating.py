"""`mibench estimate`."""

import contextlib
import json
import sys
import time
from argparse import Namespace

import mibench
from mibench.cli.output import as_json
from mibench.cli.reading import read_columns, wanted_columns
from mibench.core.errors import MibenchError
from mibench.core.files import picture_path


def estimate(options: Namespace) -> int:
    picture = picture_path(options.plot) if options.plot else None
    if picture and options.given:
        raise MibenchError("--plot draws two columns without a condition, so leave out --given")
    data = read_columns(options, *wanted_columns(options))
    began = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        result = mibench.estimate(
            data["x"],
            data["y"],
            options.estimator,
            labels=options.labels,
            groups=data.get("groups"),
            time=data.get("time"),
            block=options.block,
            seed=options.seed,
            device=options.device,
            given=data.get("given"),
            permutations=options.permutations,
        )
    seconds = time.perf_counter() - began
    record = {
        **as_json(result, result.quantity, result.lower_bound, result.interval_covers, seconds),
        "warnings": [*data.warnings, *result.warnings],
        "estimator": result.estimator,
        "method": result.method,
        "rows": result.rows,
        "labels": result.labels,
        "measure": result.measure,
        "p_value": result.p_value,
        "null": result.null,
    }
    print(json.dumps(record, indent=2) if options.json else result)
    if picture:
        mibench.plot(data["x"], data["y"], file=picture, labels=options.labels)
    return 0
