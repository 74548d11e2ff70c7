"""A comparison of scores as tables, with the heading and the unit of each metric."""

import math
from typing import NamedTuple

import pandas as pd

from mibench.evaluations.confidence.comparison import Comparison, MeanAndSd, Table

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
    "naurc": ("NAURC ↓", 100),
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
FAILURE_UNITS = "AUROC, AUPR, FPR95 and NAURC are × 100, and the others × 1,000."
CALIBRATION_UNITS = "Calibration errors are × 100, with 15 bins. Lower is better."


class Experiment(NamedTuple):
    title: str
    metrics: Metrics
    note: str


EXPERIMENTS = {
    "risk": Experiment(
        "Certified thresholds",
        {
            "threshold": ("Threshold", 1),
            "coverage": ("Validation coverage (%) ↑", 100),
            "test_coverage": ("Test coverage (%) ↑", 100),
            "test_risk": ("Test risk (%)", 100),
        },
        "A prediction is accepted if its score reaches the threshold. For a probability p, that "
        "score is the log-odds, ln(p / (1 − p)). Coverage is the share of rows accepted, and risk "
        "is the error rate among them.",
    ),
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


def text_table(table: Table, metrics: Metrics) -> str:
    cells = {
        label: {
            heading: _cell(values[key], factor, _digits(metrics))
            for key, (heading, factor) in metrics.items()
        }
        for label, values in table.items()
        if metrics.keys() <= values.keys()
    }
    return pd.DataFrame(cells).T.to_string()


def _cell(value: MeanAndSd, factor: int, digits: int) -> str:
    if math.isnan(value.mean):
        return "undefined"
    if math.isinf(value.mean):
        return str(value.mean)
    return " ± ".join(f"{factor * each:z.{digits}f}" for each in value if each is not None)


def _digits(metrics: Metrics) -> int:
    return 3 if any(factor == 1 for _, factor in metrics.values()) else 2
