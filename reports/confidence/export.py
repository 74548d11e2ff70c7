"""A comparison of scores as JSON."""

import math
from typing import Any

import numpy as np

from mibench.evaluations.confidence.comparison import Comparison, MeanAndSd


def as_json(done: Comparison) -> dict[str, Any]:
    """Metrics as fractions, and null where they are undefined. All are means over the seeds."""
    scores = {}
    for spec, metrics in done.metrics.items():
        fits = [run.findings[spec].calibration for run in done.runs]
        scores[spec] = {
            **_json_row(metrics),
            "spec": done.label(spec),
            "fitted_specs": [run.findings[spec].fitted_spec for run in done.runs],
            "temperature": float(np.mean([fit.temperature for fit in fits])),
            "weights": np.mean([fit.weights for fit in fits], axis=0).tolist(),
            "from_msp": done.from_msp.get(spec, {}),
        }
    return {
        "rows": len(done.runs[0].is_right),
        "seeds": len(done.runs),
        "error": done.error.mean,
        "calibrate": done.runs[0].method,
        "scores": scores,
        **{
            name: {spec: _json_row(metrics) for spec, metrics in table.items()}
            for name, table in done.experiments.items()
        },
        "unavailable": done.unavailable,
        "warnings": done.warnings,
    }


def _json_row(metrics: dict[str, MeanAndSd]) -> dict[str, Any]:
    def number(value: float) -> float | str | None:
        return None if math.isnan(value) else str(value) if math.isinf(value) else value

    row: dict[str, Any] = {key: number(each.mean) for key, each in metrics.items()}
    deviations = {key: number(each.sd) for key, each in metrics.items() if each.sd is not None}
    return row | ({"sd": deviations} if deviations else {})
