"""Confidence scores against MSP, over one classifier or several that differ in their seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from mibench.core.seeds import derive_rng
from mibench.evaluations.confidence.assessment import REFERENCE, Assessment
from mibench.evaluations.confidence.metrics import failure


class MeanAndSd(NamedTuple):
    """A mean and a standard deviation over seeds. A single seed has no standard deviation."""

    mean: float
    sd: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        with np.errstate(invalid="ignore"):  # A threshold may be −∞.
            return cls(
                float(np.mean(values)), float(np.std(values, ddof=1)) if values[1:] else None
            )


Table = dict[str, dict[str, MeanAndSd]]
"""By score, and then by metric."""


def over_seeds(tables: Sequence[Mapping[str, Mapping[str, float]]]) -> Table:
    """The scores that every seed has."""
    return {
        spec: {key: MeanAndSd.of([table[spec][key] for table in tables]) for key in metrics}
        for spec, metrics in tables[0].items()
        if all(spec in table for table in tables)
    }


def metrics_of(done: Assessment) -> dict[str, dict[str, float]]:
    return {spec: finding.metrics for spec, finding in done.findings.items()}


@dataclass
class Comparison:
    """
    Attributes:
        runs: One for each seed, on the same test rows.
        from_msp: A 95% interval for each failure metric's mean over the runs, less MSP's.
        experiments: The thresholds for a target risk, and a preset's further experiments.
    """

    runs: Sequence[Assessment]
    metrics: Table
    from_msp: dict[str, dict[str, tuple[float, float] | None]]
    experiments: dict[str, Table] = field(default_factory=dict)

    @classmethod
    def of(cls, runs: Sequence[Assessment], seed: int) -> Self:
        metrics = over_seeds([metrics_of(run) for run in runs])
        rankings = {spec: [run.findings[spec].ranking for run in runs] for spec in metrics}
        reference, rows = rankings.pop(REFERENCE), len(runs[0].is_right)
        gaps = failure.differences(rankings, reference, rows, derive_rng("bootstrap", seed))
        selections = [
            {spec: run.findings[spec].selection or {} for spec in metrics} for run in runs
        ]
        return cls(runs, metrics, gaps, {"risk": over_seeds(selections)} if runs[0].target else {})

    @property
    def error(self) -> MeanAndSd:
        return MeanAndSd.of([1 - run.is_right.mean() for run in self.runs])

    @property
    def unavailable(self) -> dict[str, str]:
        return {spec: lack for run in self.runs for spec, lack in run.unavailable.items()}

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for run in self.runs for warning in run.warnings))

    def label(self, spec: str) -> str:
        """The score as it ran."""
        return self.runs[0].findings[spec].spec
