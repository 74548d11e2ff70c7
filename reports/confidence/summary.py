"""An assessment as tables, as a verdict and as JSON."""

import math
from typing import Any

import pandas as pd

from mibench.evaluations.confidence.assessment import REFERENCE, Assessment

FAILURE = {  # The heading of each metric, and the factor that it is shown with.
    "auroc": ("AUROC ↑", 100),
    "aupr_success": ("AUPR success ↑", 100),
    "aupr_error": ("AUPR error ↑", 100),
    "fpr95": ("FPR95 ↓", 100),
    "aurc": ("AURC ↓", 1000),
    "e_aurc": ("E-AURC ↓", 1000),
    "augrc": ("AUGRC ↓", 1000),
}
CALIBRATION = {
    "ece": ("ECE", 100),
    "sce": ("SCE", 100),
    "ada_sce": ("Ada-SCE", 100),
    "cc_ada_sce": ("CC-Ada-SCE", 100),
    "cc_ada_sce_rms": ("CC-Ada-SCE-RMS", 100),
    "nll": ("NLL (nats)", 1),
    "brier": ("Brier", 1),
}
FAILURE_UNITS = "AUROC, AUPR and FPR95 are × 100, and the others × 1,000."
CALIBRATION_UNITS = "Calibration errors are × 100, with 15 bins. Lower is better."
_METHODS = {
    "none": "Scores are not calibrated.",
    "nll": "Temperatures are fitted for the validation NLL.",
    "aurc": "Temperatures are fitted for the validation AURC.",
    "ets": "Ensemble temperature scaling is fitted to the validation rows.",
}


def setting(done: Assessment) -> str:
    rows, errors = len(done.is_right), int((~done.is_right).sum())
    return (
        f"{rows:,} test rows, with {errors:,} errors ({errors / rows:.2%}). {_METHODS[done.method]}"
    )


def verdict(done: Assessment) -> str:
    """By AURC, which every test set defines."""
    findings = done.findings
    intervals = {spec: each.from_msp.get("aurc") for spec, each in findings.items()}
    better = [spec for spec, interval in intervals.items() if interval and interval[1] < 0]
    if not better:
        return "No score has a clearly lower AURC than the softmax probability (msp)."
    better.sort(key=lambda spec: findings[spec].metrics["aurc"])
    best, base = (1000 * findings[spec].metrics["aurc"] for spec in (better[0], REFERENCE))
    others = f" These beat msp too: {', '.join(better[1:])}." * (len(better) > 1)
    return (
        f"{findings[better[0]].spec} has a clearly lower AURC than msp: {best:.3g} against "
        f"{base:.3g} (× 1,000).{others}"
    )


def metric_table(done: Assessment, metrics: dict[str, tuple[str, int]]) -> pd.DataFrame:
    rows = [
        {"Score": each.spec}
        | {heading: factor * each.metrics[key] for key, (heading, factor) in metrics.items()}
        for each in done.findings.values()
        if metrics.keys() <= each.metrics.keys()
    ]
    return pd.DataFrame(rows)


def difference_table(done: Assessment) -> pd.DataFrame:
    def shown(interval: tuple[float, float] | None, factor: int) -> str | None:
        return interval and " to ".join(f"{factor * end:+z.2f}" for end in interval).replace(
            "-", "−"
        )

    rows = [
        {"Score": each.spec}
        | {heading: shown(each.from_msp[key], factor) for key, (heading, factor) in FAILURE.items()}
        for each in done.findings.values()
        if each.from_msp
    ]
    return pd.DataFrame(rows)


def as_text(done: Assessment) -> str:
    blocks = [f"{setting(done)}\n{verdict(done)}"]
    for metrics, units, digits in (
        (FAILURE, FAILURE_UNITS, 2),
        (CALIBRATION, CALIBRATION_UNITS, 3),
    ):
        table = metric_table(done, metrics).set_index("Score").rename_axis(None)
        text = table.to_string(float_format=f"{{:z.{digits}f}}".format, na_rep="undefined")
        blocks.append(f"{text}\n{units}")
    notes = [f"{spec} {lack}" for spec, lack in done.unavailable.items()]
    notes += [f"warning: {warning}" for warning in done.warnings]
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()


def as_json(done: Assessment) -> dict[str, Any]:
    """Metrics as fractions, and null where they are undefined."""
    scores = {
        spec: {
            **{key: None if math.isnan(value) else value for key, value in each.metrics.items()},
            "spec": each.spec,
            "temperature": each.calibration.temperature,
            "weights": each.calibration.weights,
            "from_msp": each.from_msp,
        }
        for spec, each in done.findings.items()
    }
    return {
        "rows": len(done.is_right),
        "error": float(1 - done.is_right.mean()),
        "calibrate": done.method,
        "scores": scores,
        "unavailable": done.unavailable,
        "warnings": done.warnings,
    }
