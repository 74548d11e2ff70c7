"""A score with all that it has learnt from the training and validation rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mibench.core.errors import MibenchError
from mibench.core.settings import shown_settings
from mibench.core.specs import format_spec
from mibench.core.types import Array
from mibench.evaluations.confidence.scores.calibration import (
    METHODS,
    Calibration,
    Method,
    fit_aurc,
    fit_ets,
    fit_nll,
)
from mibench.evaluations.confidence.scores.contract import Score
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Outputs, Split

ENTRIES_AT_ONCE = 2**20
DECIMALS = 9
"""Scores are rounded to this, so that the order of a sum does not break a tie."""


@dataclass(frozen=True)
class FittedScore:
    name: str
    score: Score
    learnt: Arrays
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def spec(self) -> str:
        return format_spec(self.name, shown_settings(self.score))

    def evidence(self, outputs: Outputs) -> Array:
        return self.score.evidence(self.learnt, outputs)

    def confidence(self, evidence: Array, predicted: Array) -> Array:
        ranked, offsets = self.calibration.for_ranking(), self.score.class_offsets(self.learnt)
        values = _by_rows(
            lambda rows: self.score.confidence(evidence[rows], predicted[rows], ranked), evidence
        )
        values = (values if offsets is None else values + offsets[predicted]).astype(float)
        has_decimals = np.abs(values) < 1e6
        values[has_decimals] = values[has_decimals].round(DECIMALS)
        return values

    def log_probs(self, evidence: Array) -> Array:
        return _by_rows(lambda rows: self.calibration.log_probs(evidence[rows]), evidence)

    def calibrated(self, splits: Mapping[str, Split], method: Method) -> Self:
        """With all that it fits to the validation rows, which `none` leaves unused."""
        if method == "none":
            return self
        fitted = self._tempered(splits["val"], method) if self.score.is_tempered else self
        score, learnt = self.score.tuned(
            self.learnt, splits["val"], fitted.calibration.for_ranking()
        )
        return replace(fitted if score.is_tempered else self, score=score, learnt=learnt)

    def is_ordered_by_validation(self, before: Self, method: Method, classes: int) -> bool:
        """Whether `calibrated` has let the validation rows affect the order of any rows."""
        # A temperature keeps the order of the log-odds of two classes.
        is_log_odds = classes == 2 and self.score.class_offsets(self.learnt) is None
        is_tuned = self.learnt is not before.learnt or (classes > 2 and self.score != before.score)
        return method != "none" and (is_tuned or (self.score.is_tempered and not is_log_odds))

    def _tempered(self, val: Split, method: Method) -> Self:
        outputs, labels = val.outputs, val.labels
        evidence, predicted = self.evidence(outputs), outputs.predicted

        def rank(calibration: Calibration) -> Array:
            return replace(self, calibration=calibration).confidence(evidence, predicted)

        if method == "aurc":
            return replace(self, calibration=fit_aurc(evidence, labels, predicted == labels, rank))
        return replace(
            self, calibration=(fit_ets if method == "ets" else fit_nll)(evidence, labels)
        )


def chosen_method(method: Method | None, splits: Mapping[str, object]) -> Method:
    """By default the NLL, if there are validation rows."""
    if method not in (None, *METHODS):
        raise MibenchError(f"calibrate is one of {', '.join(METHODS)}, unlike {method!r}")
    if method not in (None, "none") and "val" not in splits:
        raise MibenchError(f"calibrating by {method} needs val_logits or val_probs, and val_labels")
    return method or ("nll" if "val" in splits else "none")


def fitting_outputs(splits: Mapping[str, Split], method: Method) -> dict[str, Outputs]:
    """The outputs that a score is given. Without calibration, it sees no validation rows."""
    return {
        name: split.outputs for name, split in splits.items() if name != "val" or method != "none"
    }


def _by_rows(compute: Callable[[slice], Array], logits: Array) -> Array:
    """In chunks, so that the temporaries of many classes stay small."""
    step = max(1, ENTRIES_AT_ONCE // logits.shape[1])
    return np.concatenate([compute(slice(i, i + step)) for i in range(0, len(logits), step)])
