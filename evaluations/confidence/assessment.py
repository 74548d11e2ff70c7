"""Fitting, calibrating and judging confidence scores on one classifier's outputs."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mibench.core.errors import DivergedError, MibenchError, UnsupportedError, one_line
from mibench.core.registry import build
from mibench.core.seeds import derive_rng
from mibench.core.specs import parse_spec
from mibench.core.types import Array
from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.fingerprints import FittedRows, Overlap
from mibench.evaluations.confidence.metrics import failure, reliability
from mibench.evaluations.confidence.scores.calibration import Calibration, Method
from mibench.evaluations.confidence.scores.contract import Score
from mibench.evaluations.confidence.scores.fitted import FittedScore, chosen_method, fitting_outputs
from mibench.evaluations.confidence.thresholds import RiskTarget, certify
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Split

logger = logging.getLogger(__name__)

REFERENCE = "msp"
FEW_ERRORS = 20
CALIBRATING_SHARE = 1 / 3
"""Of the validation rows, if the others must certify a threshold."""


@dataclass
class ScoreResult:
    """One score on the test rows.

    Attributes:
        spec: The score as it ran.
        fitted_spec: The same, with the settings that it chose on the validation rows.
        selection: For a target risk, the certified threshold and what it accepts.
        metrics: NaN where undefined. Those of calibration are only for probabilities.
    """

    spec: str
    fitted_spec: str
    confidence: Array
    ranking: failure.Ranking
    calibration: Calibration
    metrics: dict[str, float]
    bins: reliability.ReliabilityBins | None = None
    selection: dict[str, float] | None = None


@dataclass
class Assessment:
    """`unavailable` says what each score without a finding lacks."""

    is_right: Array
    method: Method
    findings: dict[str, ScoreResult]
    unavailable: dict[str, str]
    warnings: list[str]
    target: RiskTarget | None = None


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
    target: RiskTarget | None = None,
) -> Assessment:
    """By default every score. The reference, MSP, is always among them."""
    method, test = chosen_method(method, splits), splits["test"]
    warnings = [split.warning for split in splits.values() if split.warning]
    available, certifying = fitting_outputs(splits, method), None
    known = {name: FittedRows.of({name: splits[name]}) for name in available if name != "test"}
    if target:
        splits, certifying = _set_aside(splits, method)
        if "train" in known:
            is_new, notes = unfitted_rows(known["train"].overlap(certifying))
            certifying = certifying.take(is_new)
            warnings += notes
    is_seen = np.zeros(len(test.labels), bool)
    for name, rows in known.items():
        if (overlap := rows.overlap(test)).is_evident:
            is_seen |= overlap.is_fitted
            warnings.append(
                f"{overlap.is_fitted.sum():,} test rows are also {name} rows, so the metrics are "
                "better than new rows would give"
            )
    fitter = fitter or Fitter(splits.get("train"), 0)
    done = Assessment(test.outputs.predicted == test.labels, method, {}, {}, warnings, target)
    for spec, (name, score) in build_scores([REFERENCE, *(specs or SCORES.builtins)]).items():
        try:
            score = score.resolve(available)
            if certifying:
                score.resolve({**available, "val": certifying.outputs})
            learnt = fitter.fitted(name, score)
            fitted = learnt.calibrated(splits, method)
            if is_seen.any() and fitted.score.holds(fitted.learnt, test.outputs)[is_seen].any():
                raise UnsupportedError("needs test rows that are not among its reference rows")
            done.findings[spec] = finding = _judge(learnt.spec, fitted, test)
            if target and certifying:
                finding.selection = _select(fitted, certifying, target, finding, done.is_right)
        except (UnsupportedError, DivergedError) as error:
            done.unavailable[spec] = one_line(error)
    done.warnings += _warnings(done)
    return done


def unfitted_rows(overlap: Overlap) -> tuple[Array, list[str]]:
    """Which rows may certify a threshold, and warnings about the others."""
    count, rows = np.count_nonzero(overlap.is_fitted), len(overlap.is_fitted)
    if count == rows:
        raise MibenchError(
            f"the score or its model was fitted to all {rows:,} of these rows, so they certify "
            "nothing; certify it on other rows"
        )
    if overlap.is_hidden:
        raise MibenchError(
            "either these outputs or the fitted ones are rounded, so fitted rows cannot be "
            "recognised among them; give both with the same float type and decimals"
        )
    if overlap.is_ambiguous:
        raise MibenchError(
            "the outputs repeat too often to tell train rows from new ones; add each row's inputs "
            "as features, or leave out train if these rows are surely new"
        )
    warnings = []
    if overlap.is_evident and count:
        warnings.append(
            f"{count:,} of the {rows:,} rows do not count for the threshold, as they match fitted "
            "rows"
        )
    return ~overlap.is_fitted, warnings


def _set_aside(splits: Mapping[str, Split], method: Method) -> tuple[Mapping[str, Split], Split]:
    """Take the rows that certify a threshold out of those that calibrate the score."""
    if "val" not in splits or len(splits["val"].labels) < 2:
        raise MibenchError("a threshold for a risk needs val_logits or val_probs, and val_labels")
    if method == "none":
        return splits, splits["val"]
    order = derive_rng("certifying rows").permutation(len(splits["val"].labels))
    parts = np.split(order, [round(CALIBRATING_SHARE * len(order))])
    calibrating, certifying = map(splits["val"].take, parts)
    return {**splits, "val": calibrating}, certifying


def _select(
    fitted: FittedScore, val: Split, target: RiskTarget, test: ScoreResult, is_right: Array
) -> dict[str, float]:
    predicted = val.outputs.predicted
    confidence = fitted.confidence(fitted.evidence(val.outputs), predicted)
    threshold = certify(confidence, predicted == val.labels, target)
    accepted = threshold.accepts(test.confidence)
    return {
        "threshold": np.nan if threshold.value is None else threshold.value,
        "coverage": threshold.coverage,
        "test_coverage": float(accepted.mean()),
        "test_risk": float(np.mean(~is_right[accepted])) if accepted.any() else np.nan,
    }


def _judge(spec: str, fitted: FittedScore, test: Split) -> ScoreResult:
    outputs, labels = test.outputs, test.labels
    evidence, predicted = fitted.evidence(outputs), outputs.predicted
    confidence = fitted.confidence(evidence, predicted)
    ranking = failure.Ranking(confidence, predicted == labels)
    finding = ScoreResult(
        spec, fitted.spec, confidence, ranking, fitted.calibration, ranking.metrics()
    )
    if fitted.score.gives_probabilities:
        log_probs = fitted.log_probs(evidence)
        finding.metrics |= reliability.metrics(log_probs, predicted, labels)
        finding.bins = reliability.top_label_bins(log_probs, predicted, labels)
    return finding


def _warnings(done: Assessment) -> list[str]:
    errors, warnings = int(np.count_nonzero(~done.is_right)), []
    if errors == 0:
        warnings.append(
            "the test rows hold no error, so auroc, aupr_error, fpr95 and naurc are undefined"
        )
    elif errors == len(done.is_right):
        warnings.append(
            "every test row is wrong, so auroc, aupr_success, fpr95 and naurc are undefined"
        )
    elif errors < FEW_ERRORS:
        warnings.append(f"with only {errors} errors in the test rows, the metrics are imprecise")
    concerned: dict[str, list[str]] = {}
    for spec, finding in done.findings.items():
        if finding.ranking.distinct == 1:
            concerned.setdefault("every row has the same score", []).append(spec)
        if finding.selection and np.isnan(finding.selection["threshold"]):
            reason = f"the validation rows certify no threshold for {done.target}"
            concerned.setdefault(reason, []).append(spec)
        if finding.calibration.warning:
            concerned.setdefault(finding.calibration.warning, []).append(spec)
    return warnings + [f"{', '.join(specs)}: {warning}" for warning, specs in concerned.items()]
