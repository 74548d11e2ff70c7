"""`mibench advise`."""

import json
import math
import time
from argparse import Namespace

from mibench.analysis.advice.trials import require_shannon, run_trials, usual_estimators
from mibench.analysis.conversion import to_variable
from mibench.cli.reading import read_columns
from mibench.core.devices import resolve_device
from mibench.core.errors import MibenchError
from mibench.core.seeds import derive_rng
from mibench.datasets_gen.pairing.planting import Planting
from mibench.reports.terminal.advice import as_json, as_text


def advise(options: Namespace) -> int:
    if not 0 < options.budget < math.inf:
        raise MibenchError(f"--budget is a positive number of seconds, not {options.budget:g}")
    deadline = time.monotonic() + options.budget
    resolve_device(options.device)
    require_shannon(specs := options.estimator or usual_estimators())
    wanted = {"x": options.x or ["*"], "label": [options.label]}
    data = read_columns(options, wanted, as_text=["label"])
    features, labels = (to_variable(data[role], role) for role in ("x", "label"))
    if features.is_constant:
        raise MibenchError("the features are constant")
    rng = derive_rng("planting", options.seed)
    planting = Planting.of(features.as_measurements().values, labels.as_labels().values[:, 0], rng)
    advice = as_json(run_trials(planting, specs, deadline, options.seed, options.device))
    record = {**advice, "warnings": data.warnings}
    print(json.dumps(record, indent=2) if options.json else as_text(advice))
    return 0 if advice["best"] else 1
