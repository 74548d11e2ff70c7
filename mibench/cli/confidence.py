"""`mibench confidence`."""

import json
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import get_args

from mibench.core.devices import using_device
from mibench.core.errors import MibenchError
from mibench.core.limits import GRID_LIMITS, check_limit
from mibench.core.registry import build
from mibench.core.settings import whole_number
from mibench.core.specs import parse_spec
from mibench.evaluations.confidence.assessment import Fitter, assess
from mibench.evaluations.confidence.comparison import Comparison
from mibench.evaluations.confidence.presets import PRESETS
from mibench.evaluations.confidence.presets.running import Extra, Pictures, run_preset
from mibench.evaluations.confidence.thresholds import RiskTarget
from mibench.evaluations.storage.store import Store
from mibench.evaluations.sweeps import choose_engine
from mibench.io.classifier_outputs import read_splits
from mibench.reports.confidence.export import as_json
from mibench.reports.confidence.summary import as_text


def confidence(options: Namespace) -> int:
    name, path = options.file.partition(":")[0].strip(), Path(options.file)
    is_file = name not in PRESETS.builtins and (path.exists() or bool(re.search(r"[./\\]", name)))
    folder = Path(options.out or f"{path.stem if is_file else name}-confidence")
    with using_device(options.device):
        done, pictures = _of_file(path, options) if is_file else _of_preset(folder, options)
    print(json.dumps(as_json(done), indent=2) if options.json else as_text(done))
    if options.out or not options.json:
        from mibench.reports.confidence.page import write_report

        page = write_report(done, pictures, path.name if is_file else options.file, folder)
        print(f"Report: {page.resolve()}", file=sys.stderr if options.json else sys.stdout)
    return 0


def _of_file(path: Path, options: Namespace) -> tuple[Comparison, Pictures]:
    splits = read_splits(path)
    for flag in ("seeds", "jobs", "engine", *get_args(Extra)):
        if getattr(options, flag):
            raise MibenchError(f"--{flag} is for a preset, and {path} is a file of outputs")
    fitter = Fitter(splits.get("train"), options.seed)
    done = assess(splits, options.score or (), options.calibrate, fitter, _target(options))
    return Comparison.of([done], options.seed), Pictures()


def _of_preset(folder: Path, options: Namespace) -> tuple[Comparison, Pictures]:
    count = whole_number(1 if options.seeds is None else options.seeds, "--seeds", 1)
    check_limit("--seeds", count, GRID_LIMITS["seeds"])
    return run_preset(
        build(PRESETS, *parse_spec(options.file)),
        range(options.seed, options.seed + count),
        Store(folder),
        choose_engine(options.engine or "local", options.device, options.jobs),
        options.score or (),
        options.calibrate or "nll",
        [extra for extra in get_args(Extra) if getattr(options, extra)],
        _target(options),
    )


def _target(options: Namespace) -> RiskTarget | None:
    return None if options.risk is None else RiskTarget(options.risk, options.confidence)
