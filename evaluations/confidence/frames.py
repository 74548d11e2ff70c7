"""A comparison of scores as a DataFrame."""

import pandas as pd

from mibench.evaluations.confidence.comparison import Comparison


def comparison_frame(done: Comparison) -> pd.DataFrame:
    """A row for each score, with metrics as fractions. `attrs` holds what concerns all rows."""
    rows = {}
    for spec, metrics in done.metrics.items():
        finding = done.runs[0].findings[spec]
        low, high = done.from_msp.get(spec, {}).get("aurc") or (float("nan"), float("nan"))
        values = {**metrics, **done.experiments.get("risk", {}).get(spec, {})}
        rows[spec] = {key: value.mean for key, value in values.items()} | {
            "aurc_from_msp_low": low,
            "aurc_from_msp_high": high,
            "temperature": finding.calibration.temperature,
            "spec": finding.fitted_spec,
        }
    frame = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="score"))
    frame.attrs = {
        "error": done.error.mean,
        "unavailable": done.unavailable,
        "warnings": done.warnings,
    }
    return frame
