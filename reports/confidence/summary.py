"""A comparison of scores in words, and on the terminal."""

from mibench.evaluations.confidence.assessment import REFERENCE
from mibench.evaluations.confidence.comparison import Comparison
from mibench.reports.confidence.tables import (
    CALIBRATION,
    CALIBRATION_UNITS,
    EXPERIMENTS,
    FAILURE,
    FAILURE_UNITS,
    score_table,
    text_table,
)

_METHODS = {
    "none": "Scores are not calibrated.",
    "nll": "Temperatures are fitted for the validation NLL.",
    "aurc": "Temperatures are fitted for the validation AURC.",
    "ets": "Ensemble temperature scaling is fitted to the validation rows.",
}
_SEPARATE_ROWS = ", on two thirds of the validation rows. The other third calibrates."


def setting(done: Comparison) -> str:
    first, (error, sd) = done.runs[0], done.error
    rows, calibration = len(first.is_right), _METHODS[first.method]
    if first.target:
        calibration += f" Thresholds are certified for {first.target}"
        calibration += "." if first.method == "none" else _SEPARATE_ROWS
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
    ) + (f" These beat msp too: {', '.join(others)}." if others else "")


def as_text(done: Comparison) -> str:
    blocks = [f"{setting(done)}\n{verdict(done)}"]
    for metrics, units in ((FAILURE, FAILURE_UNITS), (CALIBRATION, CALIBRATION_UNITS)):
        blocks.append(f"{text_table(score_table(done), metrics)}\n{units}")
    for name, table in done.experiments.items():
        title, metrics, note = EXPERIMENTS[name]
        blocks.append(f"{title}\n{text_table(table, metrics)}\n{note}")
    notes = [f"{spec} {lack}" for spec, lack in done.unavailable.items()]
    notes += [f"warning: {warning}" for warning in done.warnings]
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()
