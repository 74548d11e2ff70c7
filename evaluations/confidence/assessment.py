"""Fitting, calibrating and judging confidence scores on a classifier's outputs."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mibench.core.errors import DivergedError, MibenchError, UnsupportedError, one_line
from mibench.core.interfaces import Array
from mibench.core.registry import build
from mibench.core.seeds import derive_rng
from mibench.core.settings import shown_settings
from mibench.core.specs import format_spec, parse_spec
from mibench.evaluations.confidence import SCORES, failure, reliability
from mibench.evaluations.confidence.calibration import (
    Calibration,
    Method,
    fit_aurc,
    fit_ets,
    fit_nll,
)
from mibench.evaluations.confidence.outputs import Split
from mibench.evaluations.confidence.score import Evidence, Score

logger = logging.getLogger(__name__)

REFERENCE = "msp"
ENTRIES_AT_ONCE = 2**20
FEW_ERRORS = 20


@dataclass
class Finding:
    """One score on the test rows.

    Attributes:
        spec: The score as it ran.
        metrics: NaN where undefined. Those of calibration are only for probabilities.
        from_msp: A 95% interval for each failure metric less MSP's.
    """

    spec: str
    confidence: Array
    ranking: failure.Ranking
    calibration: Calibration
    metrics: dict[str, float]
    bins: reliability.Bins | None = None
    from_msp: dict[str, tuple[float, float] | None] = field(default_factory=dict)


@dataclass
class Assessment:
    """`unavailable` says what each score without a finding lacks."""

    is_right: Array
    method: Method
    findings: dict[str, Finding]
    unavailable: dict[str, str]
    warnings: list[str]


def assess(
    splits: Mapping[str, Split],
    specs: Sequence[str] = (),
    method: Method | None = None,
    seed: int = 0,
) -> Assessment:
    """By default every score, calibrated for the NLL if there are validation rows."""
    if method not in (None, "none") and "val" not in splits:
        raise MibenchError(f"calibrating by {method} needs val_logits or val_probs, and val_labels")
    method = method or ("nll" if "val" in splits else "none")
    if method == "none":
        splits = {name: split for name, split in splits.items() if name != "val"}
    parsed = {spec: parse_spec(spec) for spec in (REFERENCE, *(specs or SCORES.builtins))}
    scores = {spec: build(SCORES, *each) for spec, each in parsed.items()}
    test = splits["test"]
    done = Assessment(test.outputs.predicted == test.labels, method, {}, {}, [])
    for spec, score in scores.items():
        try:
            score = score.resolve({name: split.outputs for name, split in splits.items()})
            label = format_spec(parsed[spec][0], shown_settings(score))
            logger.info("Scoring with %s", label)
            evidence = score.fit(splits.get("train"), derive_rng("confidence", seed))
            done.findings[spec] = _judge(label, score, evidence, splits, method)
        except (UnsupportedError, DivergedError) as error:
            done.unavailable[spec] = one_line(error)
    rivals = {spec: each.ranking for spec, each in done.findings.items() if spec != REFERENCE}
    reference, rng = done.findings[REFERENCE].ranking, derive_rng("bootstrap", seed)
    for spec, intervals in failure.differences(rivals, reference, len(test.labels), rng).items():
        done.findings[spec].from_msp = intervals
    done.warnings = _warnings(done)
    return done


def _judge(
    label: str, score: Score, evidence: Evidence, splits: Mapping[str, Split], method: Method
) -> Finding:
    calibration = Calibration()
    if method != "none" and score.is_tempered:
        calibration = _calibrate(score, evidence(splits["val"].outputs), splits["val"], method)
    outputs, labels = splits["test"]
    logits, predicted = evidence(outputs), outputs.predicted
    confidence = _confidence(score, logits, predicted, calibration)
    ranking = failure.Ranking(confidence, predicted == labels)
    finding = Finding(label, confidence, ranking, calibration, ranking.metrics())
    if score.gives_probabilities:
        log_probs = _by_rows(lambda rows: calibration.log_probs(logits[rows]), logits)
        finding.metrics |= reliability.metrics(log_probs, predicted, labels)
        finding.bins = reliability.top_label_bins(log_probs, predicted, labels)
    return finding


def _calibrate(score: Score, logits: Array, validation: Split, method: Method) -> Calibration:
    if method != "aurc":
        return (fit_ets if method == "ets" else fit_nll)(logits, validation.labels)
    predicted = validation.outputs.predicted
    return fit_aurc(
        logits,
        validation.labels,
        predicted == validation.labels,
        lambda calibration: _confidence(score, logits, predicted, calibration),
    )


def _confidence(score: Score, logits: Array, predicted: Array, calibration: Calibration) -> Array:
    ranked = calibration.for_ranking()
    return _by_rows(lambda rows: score.confidence(logits[rows], predicted[rows], ranked), logits)


def _by_rows(compute: Callable[[slice], Array], logits: Array) -> Array:
    """In chunks, so that the temporaries of many classes stay small."""
    step = max(1, ENTRIES_AT_ONCE // logits.shape[1])
    return np.concatenate([compute(slice(i, i + step)) for i in range(0, len(logits), step)])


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
