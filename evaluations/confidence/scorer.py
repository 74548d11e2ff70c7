"""A confidence score in use: fitted once, kept in a file, and applied to new inputs."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from pydantic import TypeAdapter

from mibench.core.errors import MibenchError, one_line
from mibench.core.registry import build
from mibench.core.settings import resolved_settings
from mibench.core.types import Array
from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.assessment import Fitter, build_scores
from mibench.evaluations.confidence.models.inference import Models
from mibench.evaluations.confidence.scores.calibration import Calibration, Method
from mibench.evaluations.confidence.scores.contract import MissingArraysError
from mibench.evaluations.confidence.scores.fitted import FittedScore, chosen_method
from mibench.evaluations.storage.formats import FORMAT_VERSION, check_format
from mibench.io.archives import opened_archive, write_arrays
from mibench.io.classifier_outputs import Outputs, as_outputs, as_splits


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


_HEADER = TypeAdapter(_Header)


class Scorer:
    """Made by `mibench.fit_scorer` and `mibench.load_scorer`."""

    def __init__(self, fitted: FittedScore, widths: tuple[int, int], models: Models) -> None:
        self._fitted, self._widths, self._models = fitted, widths, models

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

    def score(self, data: Any) -> Scored:
        """Score the model's inputs, as a tensor or a loader; or a dictionary of its outputs."""
        score = self._fitted.score
        outputs = as_outputs(self._models.arrays(data, score.uses_features))
        try:
            score.resolve({"train": outputs, "test": outputs})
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
        """As an .npz file of numbers and JSON. It holds neither the models nor any rows."""
        fitted = self._fitted
        score = fitted.name, resolved_settings(fitted.score), fitted.calibration
        header = _Header(FORMAT_VERSION, *score, *self._widths, self._models.layer)
        text = np.array(_HEADER.dump_json(header).decode())
        write_arrays(Path(path).expanduser(), {**fitted.learnt, "scorer": text})

    @classmethod
    def fit(
        cls, spec: str, data: Mapping[str, Any], models: Models, method: Method | None, seed: int
    ) -> Self:
        """`data` has `train`, `val` or both."""
        if not data:
            raise MibenchError("a scorer needs train or val rows")
        method, (name, score) = chosen_method(method, data), build_scores([spec])[spec]
        blank = np.zeros((1, 2))
        ideal = Outputs(blank, False, blank, None if models.second is None else blank)
        try:
            with_features = score.resolve({"train": ideal, "test": ideal}).uses_features
        except MissingArraysError:
            with_features = False  # The real rows will say what is missing.
        arrays = {
            f"{split}_{kind}": values
            for split, own in data.items()
            for kind, values in models.arrays(own, with_features).items()
        }
        last = list(data)[-1]
        splits = as_splits(arrays, required=last)
        available = {key: split.outputs for key, split in splits.items()}
        try:
            score = score.resolve({**available, "test": available[last]})
        except MissingArraysError as error:
            raise MibenchError(f"{spec} {error.text(test=last)}") from None
        with torch.inference_mode(False):
            fitted = Fitter(splits.get("train"), seed).fitted(name, score)
        fitted = fitted.calibrated(splits, method)
        if fitted.calibration.warning:
            warnings.warn(fitted.calibration.warning, stacklevel=3)
        return cls(fitted, _widths(available[last], score.uses_features), models)

    @classmethod
    def load(cls, path: str | PathLike[str], models: Models) -> Self:
        try:
            with opened_archive(Path(path).expanduser()) as archive:
                learnt = dict(archive)
            text = str(learnt.pop("scorer"))
            check_format(str(path), json.loads(text)["format_version"])
            header = _HEADER.validate_json(text)
            score = build(SCORES, header.name, header.settings)
            fitted = FittedScore(header.name, score, learnt, header.calibration)
            row = np.eye(1, header.classes)
            trial = Outputs(row, False, np.zeros((1, header.features)), row)
            fitted.confidence(fitted.evidence(trial), trial.predicted)
        except MibenchError:
            raise
        except Exception as error:  # Damage shows in as many ways as there are arrays.
            raise MibenchError(f"{path} is no whole scorer ({one_line(error)})") from error
        return cls(fitted, (header.classes, header.features), replace(models, layer=header.layer))


def _widths(outputs: Outputs, with_features: bool) -> tuple[int, int]:
    features = outputs.features if with_features else None
    return outputs.logits.shape[1], 0 if features is None else features.shape[1]
