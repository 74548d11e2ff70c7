"""The confidence report: one HTML page that needs no other file."""

from pathlib import Path

from mibench.evaluations.confidence.assessment import Assessment
from mibench.evaluations.confidence.failure import REPLICATES
from mibench.reports.assets import Assets
from mibench.reports.confidence import figures, summary
from mibench.reports.style import assign_looks, figure_style


def write_report(done: Assessment, title: str, folder: Path) -> Path:
    assets = Assets(folder / "report")
    looks = assign_looks(each.spec for each in done.findings.values())
    differences = summary.difference_table(done)
    with figure_style():
        content = {
            "title": title,
            "verdict": summary.verdict(done),
            "setting": summary.setting(done),
            "warnings": done.warnings,
            "unavailable": done.unavailable,
            "failure": assets.table(
                "failure", summary.metric_table(done, summary.FAILURE), summary.FAILURE_UNITS
            ),
            "differences": len(differences)
            and assets.table(
                "differences",
                differences,
                f"95% intervals from {REPLICATES} paired resamples of the test rows, in the "
                "same units. They are not corrected for the number of scores.",
            ),
            "risk": assets.figure(
                "risk-coverage",
                figures.risk_figure(done, looks),
                "The error rate when only the most confident predictions are kept.",
            ),
            "distributions": assets.figure(
                "distributions",
                figures.distribution_figure(done),
                "Probabilities are shown as log-odds, and other functions of them in log space.",
            ),
            "calibration": assets.table(
                "calibration",
                summary.metric_table(done, summary.CALIBRATION),
                summary.CALIBRATION_UNITS,
            ),
            "reliability": assets.figure(
                "reliability",
                figures.reliability_figure(done, looks),
                "A dot for each bin; larger dots hold more rows. Below the line is overconfident.",
            ),
        }
    return assets.page("confidence.html", content)
