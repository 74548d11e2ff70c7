"""A confidence score in use: fitted once, kept in a file, and applied to new inputs."""

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from mibench.core.errors import MibenchError, UnsupportedError, one_line
from mibench.core.networks.torch_state import standard_torch_state
from mibench.core.registry import build
from mibench.core.settings import resolved_settings
from mibench.core.types import Array
from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.assessment import Fitter, build_scores, unfitted_rows
from mibench.evaluations.confidence.fingerprints import FittedRows
from mibench.evaluations.confidence.models.inference import Models, needs_features
from mibench.evaluations.confidence.scores.calibration import Calibration, Method
from mibench.evaluations.confidence.scores.contract import MissingArraysError
from mibench.evaluations.confidence.scores.fitted import FittedScore, chosen_method, fitting_outputs
from mibench.evaluations.confidence.thresholds import RiskTarget, Threshold, certify
from mibench.evaluations.storage.formats import FORMAT_VERSION, check_format
from mibench.io.archives import opened_archive, write_arrays
from mibench.io.classifier_outputs import Outputs, as_outputs


class Scored(NamedTuple):
    """For each row.

    Attributes:
        predicted: The model's own class.
        confidence: Higher is surer. Rank and set thresholds by this, which never saturates.
        probability: That `predicted` is right, or None for a score that only ranks.
    """

    predicted: Array
    confidence: Array
    probability: Array | None


@with_config(ConfigDict(ser_json_inf_nan="strings"))
@dataclass(frozen=True)
class _Header:
    """What a saved scorer holds beside its learnt arrays. `features` is 0 if it uses none."""

    format_version: int
    name: str
    settings: dict[str, Any]
    calibration: Calibration
    classes: int
    features: int
    layer: str
    class_names: tuple[str | int | float, ...] = ()
    threshold: Threshold | None = None


_HEADER = TypeAdapter(_Header)


class Scorer:
    """Made by `mibench.fit_scorer` and `mibench.load_scorer`."""

    def __init__(
        self,
        fitted: FittedScore,
        widths: tuple[int, int],
        models: Models,
        fitted_rows: FittedRows | None,
        threshold: Threshold | None = None,
    ) -> None:
        self._fitted, self._widths, self._models = fitted, widths, models
        self._fitted_rows, self._threshold = fitted_rows, threshold

    def __repr__(self) -> str:
        return (
            f"<Scorer {self.spec}, {self._widths[0]} classes, temperature {self.temperature:.3g}>"
        )

    @property
    def spec(self) -> str:
        return self._fitted.spec

    @property
    def temperature(self) -> float:
        return self._fitted.calibration.temperature

    @standard_torch_state()
    def score(self, data: Any) -> Scored:
        """Score the model's inputs, as a tensor or a loader; or a dictionary of its outputs."""
        return self._score(as_outputs(self._models.arrays(data, self._fitted.score.uses_features)))

    @standard_torch_state()
    def threshold(self, val: Any = None, risk: float = 0.05, confidence: float = 0.95) -> Threshold:
        """The threshold that accepts the most rows while their error rate stays under `risk`.

        The scorer keeps it in place of any earlier one, also when it is saved. Without `val`, this
        returns the one that it has kept.

        Args:
            val: Labelled rows, in any form that `fit_scorer` takes. They must be drawn like the
                future inputs, and new to the model. Rows that the scorer was fitted to, or was
                given as `train`, do not count.
            confidence: The probability, over the draw of `val`, that the risk is met.
        """
        if val is None:
            if self._threshold is None:
                raise MibenchError("the scorer has no threshold yet: give it labelled val rows")
            return self._threshold
        if self._fitted_rows is None:
            raise MibenchError(
                "this scorer's file has no hashes of the rows that it was fitted to, so it cannot "
                "certify a threshold; fit the scorer again"
            )
        target, score = RiskTarget(risk, confidence), self._fitted.score
        data = {"val": val}
        splits = self._models.named(None, data).splits(data, score.uses_features, "val")
        self._score(splits["val"].outputs.take(np.arange(1)))  # It checks the numbers of columns.
        is_new, notes = unfitted_rows(self._fitted_rows.overlap(splits["val"]))
        _warn([splits["val"].warning, *notes])
        new = splits["val"].take(is_new)
        scored = self._score(new.outputs)
        self._threshold = certify(scored.confidence, scored.predicted == new.labels, target)
        return self._threshold

    def _score(self, outputs: Outputs) -> Scored:
        score = self._fitted.score
        try:
            score.resolve({"train": outputs, "val": outputs, "test": outputs})
        except MissingArraysError as error:
            kind = error.ways[-1][-1][1].replace("second_", "second_model or second_")
            raise MibenchError(f"{self.spec} needs {kind}") from None
        given = _widths(outputs, score.uses_features)
        for kind, own, other in zip(("classes", "features"), self._widths, given, strict=True):
            if own != other:
                raise MibenchError(f"the scorer was fitted to {own} {kind}, and is given {other}")
        evidence, predicted = self._fitted.evidence(outputs), outputs.predicted
        probability = None
        if score.gives_probabilities:
            probability = np.exp(self._fitted.log_probs(evidence)[range(len(evidence)), predicted])
        return Scored(predicted, self._fitted.confidence(evidence, predicted), probability)

    def save(self, path: str | PathLike[str]) -> None:
        """As an .npz file of numbers and JSON. It holds no model."""
        fitted = self._fitted
        header = _Header(
            FORMAT_VERSION,
            fitted.name,
            resolved_settings(fitted.score),
            fitted.calibration,
            *self._widths,
            layer=self._models.layer,
            class_names=self._models.classes,
            threshold=self._threshold,
        )
        text = np.array(_HEADER.dump_json(header).decode())
        rows = self._fitted_rows.arrays() if self._fitted_rows else {}
        write_arrays(Path(path).expanduser(), {**fitted.learnt, **rows, "scorer": text})

    @classmethod
    def fit(
        cls, spec: str, data: Mapping[str, Any], models: Models, method: Method | None, seed: int
    ) -> Self:
        """`data` has `train`, `val` or both."""
        if not data:
            raise MibenchError("a scorer needs train or val rows")
        method, (name, score) = chosen_method(method, data), build_scores([spec])[spec]
        last = list(data)[-1]
        splits = models.splits(data, needs_features(score, models), last)
        try:
            score = score.resolve({**fitting_outputs(splits, method), "test": splits[last].outputs})
            learnt = Fitter(splits.get("train"), seed).fitted(name, score)
            fitted = learnt.calibrated(splits, method)
            fitted.evidence(splits[last].outputs.take(np.arange(1)))  # Fail now, and not in use.
        except MissingArraysError as error:
            raise MibenchError(f"{spec} {error.text(test=last)}") from None
        except UnsupportedError as error:
            raise UnsupportedError(f"{spec} {error}") from None
        _warn([*(split.warning for split in splits.values()), fitted.calibration.warning])
        widths = _widths(splits[last].outputs, score.uses_features)
        if not fitted.is_ordered_by_validation(learnt, method, widths[0]):
            splits.pop("val", None)
        return cls(fitted, widths, models, FittedRows.of(splits))

    @classmethod
    def load(cls, path: str | PathLike[str], models: Models) -> Self:
        try:
            with opened_archive(Path(path).expanduser()) as archive:
                learnt = dict(archive)
            text = str(learnt.pop("scorer"))
            check_format(str(path), json.loads(text)["format_version"])
            header, fitted_rows = _HEADER.validate_json(text), FittedRows.pop_from(learnt)
            score = build(SCORES, header.name, header.settings)
            fitted = FittedScore(header.name, score, learnt, header.calibration)
            row = np.eye(1, header.classes)
            trial = Outputs(row, False, np.zeros((1, header.features)), row)
            fitted.confidence(fitted.evidence(trial), trial.predicted)
        except MibenchError:
            raise
        except Exception as error:  # Damage shows in as many ways as there are arrays.
            raise MibenchError(f"{path} is no whole scorer ({one_line(error)})") from error
        models = replace(models, layer=header.layer, classes=header.class_names)
        widths = header.classes, header.features
        return cls(fitted, widths, models, fitted_rows, header.threshold)


def _widths(outputs: Outputs, with_features: bool) -> tuple[int, int]:
    features = outputs.features if with_features else None
    return outputs.logits.shape[1], 0 if features is None else features.shape[1]


def _warn(messages: Iterable[str | None]) -> None:
    for message in filter(None, messages):
        warnings.warn(message, stacklevel=4)
