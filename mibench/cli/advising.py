"""`mibench advise`."""

import json
from argparse import Namespace

import mibench
from mibench.cli.reading import read_columns
from mibench.core.files import picture_path
from mibench.reports.terminal.advice import as_text


def advise(options: Namespace) -> int:
    picture = picture_path(options.plot) if options.plot else None
    wanted = {"x": options.x or ["*"], "y": options.y, "label": options.label and [options.label]}
    data = read_columns(options, {k: v for k, v in wanted.items() if v}, as_text=["label"])
    table = mibench.advise(
        data["x"],
        data.get("y"),
        label=data.get("label"),
        estimators=options.estimator or (),
        budget=options.budget,
        seed=options.seed,
        device=options.device,
    )
    record = {**table.attrs, "warnings": data.warnings}
    print(json.dumps(record, indent=2) if options.json else as_text(table.attrs))
    if picture and len(table):
        mibench.plot(table, file=picture)
    return 0 if len(table) else 1
