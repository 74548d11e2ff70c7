"""The confidence report: one HTML page that needs no other file."""

from pathlib import Path

from mibench.evaluations.confidence.comparison import Comparison, Table
from mibench.evaluations.confidence.metrics.failure import REPLICATES
from mibench.evaluations.confidence.presets.running import Pictures
from mibench.reports.confidence import figures, summary, tables
from mibench.reports.confidence.pictures import projection_figure, saliency_figure
from mibench.reports.figures.style import assign_looks, figure_style
from mibench.reports.pages.assets import Assets, ShownFigure, ShownTable


def write_report(done: Comparison, pictures: Pictures, title: str, folder: Path) -> Path:
    assets, first, scores = Assets(folder / "report"), done.runs[0], tables.score_table(done)
    looks = assign_looks(each.spec for each in first.findings.values())
    differences = tables.difference_table(done)
    of_first = " Of the first seed." * (len(done.runs) > 1)

    def table(name: str, values: Table, metrics: tables.Metrics, caption: str) -> ShownTable:
        numbers = tables.as_frame(values, metrics, as_numbers=True)
        return assets.table(name, tables.as_frame(values, metrics), caption, numbers)

    with figure_style():
        drawn = _draw_pictures(pictures, assets, of_first)
        experiments = [
            (kind.title, table(name, done.experiments[name], *kind[1:]), drawn.get(name))
            for name, kind in tables.EXPERIMENTS.items()
            if name in done.experiments
        ]
        content = {
            "title": title,
            "verdict": summary.verdict(done),
            "setting": summary.setting(done),
            "warnings": done.warnings,
            "unavailable": done.unavailable,
            "experiments": experiments,
            "failure": table("failure", scores, tables.FAILURE, tables.FAILURE_UNITS),
            "differences": len(differences)
            and assets.table(
                "differences",
                differences,
                f"95% intervals from {REPLICATES} paired resamples of the test rows, in the "
                "same units. They are not corrected for the number of scores.",
            ),
            "risk": assets.figure(
                "risk-coverage",
                figures.risk_figure(first, looks),
                "The error rate when only the most confident predictions are kept." + of_first,
            ),
            "distributions": assets.figure(
                "distributions",
                figures.distribution_figure(first),
                "Probabilities are shown as log-odds, and other functions of them in log space."
                + of_first,
            ),
            "calibration": table(
                "calibration", scores, tables.CALIBRATION, tables.CALIBRATION_UNITS
            ),
            "reliability": assets.figure(
                "reliability",
                figures.reliability_figure(first, looks),
                "A dot for each bin; larger dots hold more rows. Below the line is overconfident."
                + of_first,
            ),
        }
    return assets.page("confidence.html", content)


def _draw_pictures(pictures: Pictures, assets: Assets, of_first: str) -> dict[str, ShownFigure]:
    """By the experiment that each belongs to."""
    drawn = {}
    if pictures.projection:
        caption = "A UMAP of the test rows' penultimate features, coloured by each value's rank."
        figure = projection_figure(pictures.projection)
        drawn["margins"] = assets.figure("umap", figure, caption + of_first)
    if pictures.saliency:
        caption = "Evidence for the predicted class. Each map runs from 0 to its own maximum."
        figure = saliency_figure(pictures.saliency)
        drawn["saliency"] = assets.figure("saliency", figure, caption + of_first)
    return drawn
