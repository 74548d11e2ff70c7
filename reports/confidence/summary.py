"""A comparison of scores as tables, as a verdict and as JSON."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mibench.evaluations.confidence.assessment import REFERENCE
from mibench.evaluations.confidence.comparison import Comparison, Spread, Table

Metrics = dict[str, tuple[str, int]]
"""The heading of each metric, and the factor that it is shown with."""

FAILURE = {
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


class Experiment(NamedTuple):
    title: str
    metrics: Metrics
    note: str


EXPERIMENTS = {
    "ensemble_scaling": Experiment(
        "Ensemble temperature scaling",
        {key: FAILURE[key] for key in ("auroc", "aupr_success", "aupr_error", "aurc")},
        f"Each score with one temperature (nll), and with the ensemble (ets). {FAILURE_UNITS}",
    ),
    "margins": Experiment(
        "Correlation with the margin",
        {"pearson": ("Pearson", 1), "spearman": ("Spearman", 1)},
        "The margin is an input's distance from the decision boundary, to first order. "
        "Scores are taken as they are ranked: probabilities as log-odds.",
    ),
    "variants": Experiment(
        "Variants of PMI, PSI and PVI",
        {key: FAILURE[key] for key in ("auroc", "aurc")},
        "AUROC is × 100, and AURC × 1,000.",
    ),
    "saliency": Experiment(
        "Saliency",
        {"average_drop": ("Average drop (%) ↓", 100)},
        "The share of the predicted class's probability that is lost when only the most salient "
        "5% of the cells are kept.",
    ),
}


def setting(done: Comparison) -> str:
    first, (error, sd) = done.runs[0], done.error
    rows, calibration = len(first.is_right), _METHODS[first.method]
    if sd is None:
        return (
            f"{rows:,} test rows, with {round(error * rows):,} errors ({error:.2%}). {calibration}"
        )
    return (
        f"{len(done.runs)} seeds on {rows:,} test rows, with an error of {100 * error:.2f} ± "
        f"{sd:.2%}. Values are means ± standard deviations over the seeds. {calibration}"
    )


def verdict(done: Comparison) -> str:
    """By AURC, which every test set defines."""
    areas = {spec: 1000 * metrics["aurc"].mean for spec, metrics in done.metrics.items()}
    intervals = {spec: each["aurc"] for spec, each in done.from_msp.items()}
    better = [spec for spec, interval in intervals.items() if interval and interval[1] < 0]
    if not better:
        return "No score has a clearly lower AURC than the softmax probability (msp)."
    best, *others = sorted(better, key=areas.__getitem__)
    return (
        f"{done.label(best)} has a clearly lower AURC than msp: {areas[best]:.3g} against "
        f"{areas[REFERENCE]:.3g} (× 1,000)."
    ) + f" These beat msp too: {', '.join(others)}." * bool(others)


def score_table(done: Comparison) -> Table:
    return {done.label(spec): metrics for spec, metrics in done.metrics.items()}


def as_frame(table: Table, metrics: Metrics, as_numbers: bool = False) -> pd.DataFrame:
    """Over several seeds a cell is text, unless the deviations get columns of their own."""
    rows = []
    for label, values in table.items():
        if metrics.keys() <= values.keys():
            row: dict[str, object] = {"Score": label}
            for key, (heading, factor) in metrics.items():
                mean, sd = values[key]
                row[heading] = factor * mean
                if sd is not None and as_numbers:
                    row[f"{heading} sd"] = factor * sd
                elif sd is not None:
                    row[heading] = _cell(values[key], factor, _digits(metrics)).replace("-", "−")
            rows.append(row)
    return pd.DataFrame(rows)


def difference_table(done: Comparison) -> pd.DataFrame:
    def shown(interval: tuple[float, float] | None, factor: int) -> str | None:
        return interval and " to ".join(f"{factor * end:+z.2f}" for end in interval).replace(
            "-", "−"
        )

    rows = [
        {"Score": done.label(spec)}
        | {heading: shown(gaps[key], factor) for key, (heading, factor) in FAILURE.items()}
        for spec, gaps in done.from_msp.items()
    ]
    return pd.DataFrame(rows)


def as_text(done: Comparison) -> str:
    blocks = [f"{setting(done)}\n{verdict(done)}"]
    for metrics, units in ((FAILURE, FAILURE_UNITS), (CALIBRATION, CALIBRATION_UNITS)):
        blocks.append(f"{_text_table(score_table(done), metrics)}\n{units}")
    for name, table in done.experiments.items():
        title, metrics, note = EXPERIMENTS[name]
        blocks.append(f"{title}\n{_text_table(table, metrics)}\n{note}")
    notes = [f"{spec} {lack}" for spec, lack in done.unavailable.items()]
    notes += [f"warning: {warning}" for warning in done.warnings]
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()


def as_json(done: Comparison) -> dict[str, Any]:
    """Metrics as fractions, and null where they are undefined. All are means over the seeds."""
    scores = {}
    for spec, metrics in done.metrics.items():
        fits = [run.findings[spec].calibration for run in done.runs]
        scores[spec] = {
            **_json_row(metrics),
            "spec": done.label(spec),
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


def _json_row(metrics: dict[str, Spread]) -> dict[str, Any]:
    def number(value: float) -> float | None:
        return None if math.isnan(value) else value

    row: dict[str, Any] = {key: number(each.mean) for key, each in metrics.items()}
    deviations = {key: number(each.sd) for key, each in metrics.items() if each.sd is not None}
    return row | ({"sd": deviations} if deviations else {})


def _text_table(table: Table, metrics: Metrics) -> str:
    cells = {
        label: {
            heading: _cell(values[key], factor, _digits(metrics))
            for key, (heading, factor) in metrics.items()
        }
        for label, values in table.items()
        if metrics.keys() <= values.keys()
    }
    return pd.DataFrame(cells).T.to_string()


def _cell(value: Spread, factor: int, digits: int) -> str:
    if math.isnan(value.mean):
        return "undefined"
    return " ± ".join(f"{factor * each:z.{digits}f}" for each in value if each is not None)


def _digits(metrics: Metrics) -> int:
    return 3 if any(factor == 1 for _, factor in metrics.values()) else 2
