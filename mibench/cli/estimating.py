"""`mibench estimate`."""

import contextlib
import json
import sys
import time
from argparse import Namespace

import mibench
from mibench.analysis.answer import Request
from mibench.analysis.context import RowOptions
from mibench.analysis.questions.estimating import growth_curve
from mibench.analysis.result import Result
from mibench.cli.output import as_json
from mibench.cli.reading import FileColumns, read_columns, wanted_columns
from mibench.core.devices import using_device
from mibench.core.files import picture_path


def estimate(options: Namespace) -> int:
    picture = picture_path(options.plot) if options.plot else None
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
        with contextlib.redirect_stdout(sys.stderr), using_device(options.device):
            mibench.plot(_shown(options, data, result), file=picture)
    return 0


def _shown(options: Namespace, data: FileColumns, result: Result) -> object:
    """Where two single columns depend, or else the estimate against the number of rows."""
    from mibench.analysis.questions.pair_map import pair_map

    if not options.given and (found := pair_map(data["x"], data["y"], options.labels)):
        return found
    rows = RowOptions(data.get("given"), data.get("groups"), data.get("time"), options.block)
    request = Request.of(options.estimator, options.labels, 0, options.seed, interval=True)
    return growth_curve(data["x"], data["y"], rows, request, result)
