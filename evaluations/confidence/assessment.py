"""Fitting, calibrating and judging confidence scores on one classifier's outputs."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mibench.core.errors import DivergedError, UnsupportedError, one_line
from mibench.core.registry import build
from mibench.core.seeds import derive_rng
from mibench.core.specs import parse_spec
from mibench.core.types import Array
from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.metrics import failure, reliability
from mibench.evaluations.confidence.scores.calibration import Calibration, Method
from mibench.evaluations.confidence.scores.contract import Score
from mibench.evaluations.confidence.scores.fitted import FittedScore, chosen_method
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Split

logger = logging.getLogger(__name__)

REFERENCE = "msp"
FEW_ERRORS = 20


@dataclass
class ScoreResult:
    """One score on the test rows.

    Attributes:
        spec: The score as it ran.
        metrics: NaN where undefined. Those of calibration are only for probabilities.
    """

    spec: str
    confidence: Array
    ranking: failure.Ranking
    calibration: Calibration
    metrics: dict[str, float]
    bins: reliability.ReliabilityBins | None = None


@dataclass
class Assessment:
    """`unavailable` says what each score without a finding lacks."""

    is_right: Array
    method: Method
    findings: dict[str, ScoreResult]
    unavailable: dict[str, str]
    warnings: list[str]


class Fitter:
    """Fits scores to one set of training rows. Variants that learn alike share one fit."""

    def __init__(self, train: Split | None, seed: int) -> None:
        self._train, self.seed = train, seed
        self._learnt: dict[Score, Arrays] = {}

    def fitted(self, name: str, score: Score) -> FittedScore:
        if (shared := score.for_learning()) not in self._learnt:
            self._learnt[shared] = self.learn(name, shared)
        return FittedScore(name, score, self._learnt[shared])

    def learn(self, name: str, score: Score) -> Arrays:
        if score.is_slow_to_learn:
            logger.info("Fitting %s", FittedScore(name, score, {}).spec)
        return score.learn(self._train, derive_rng("confidence", self.seed))


def build_scores(specs: Iterable[str]) -> dict[str, tuple[str, Score]]:
    """The name and the settings of each."""
    parsed = {spec: parse_spec(spec) for spec in specs}
    return {spec: (name, build(SCORES, name, values)) for spec, (name, values) in parsed.items()}


def assess(
    splits: Mapping[str, Split],
    specs: Sequence[str] = (),
    method: Method | None = None,
    fitter: Fitter | None = None,
) -> Assessment:
    """By default every score. The reference, MSP, is always among them."""
    method = chosen_method(method, splits)
    if method == "none":
        splits = {name: split for name, split in splits.items() if name != "val"}
    fitter, test = fitter or Fitter(splits.get("train"), 0), splits["test"]
    done = Assessment(test.outputs.predicted == test.labels, method, {}, {}, [])
    for spec, (name, score) in build_scores([REFERENCE, *(specs or SCORES.builtins)]).items():
        try:
            score = score.resolve({key: split.outputs for key, split in splits.items()})
            fitted = fitter.fitted(name, score).calibrated(splits, method)
            done.findings[spec] = _judge(fitted, test)
        except (UnsupportedError, DivergedError) as error:
            done.unavailable[spec] = one_line(error)
    done.warnings = _warnings(done)
    return done


def _judge(fitted: FittedScore, test: Split) -> ScoreResult:
    outputs, labels = test
    evidence, predicted = fitted.evidence(outputs), outputs.predicted
    confidence = fitted.confidence(evidence, predicted)
    ranking = failure.Ranking(confidence, predicted == labels)
    finding = ScoreResult(fitted.spec, confidence, ranking, fitted.calibration, ranking.metrics())
    if fitted.score.gives_probabilities:
        log_probs = fitted.log_probs(evidence)
        finding.metrics |= reliability.metrics(log_probs, predicted, labels)
        finding.bins = reliability.top_label_bins(log_probs, predicted, labels)
    return finding


def _warnings(done: Assessment) -> list[str]:
    errors, warnings = int(np.count_nonzero(~done.is_right)), []
    if errors == 0:
        warnings.append("the test rows hold no error, so auroc, aupr_error and fpr95 are undefined")
    elif errors == len(done.is_right):
        warnings.append("every test row is wrong, so auroc, aupr_success and fpr95 are undefined")
    elif errors < FEW_ERRORS:
        warnings.append(f"with only {errors} errors in the test rows, the metrics are imprecise")
    concerned: dict[str, list[str]] = {}
    for spec, finding in done.findings.items():
        if finding.ranking.distinct == 1:
            concerned.setdefault("every row has the same score", []).append(spec)
        if finding.calibration.warning:
            concerned.setdefault(finding.calibration.warning, []).append(spec)
    return warnings + [f"{', '.join(specs)}: {warning}" for warning, specs in concerned.items()]
