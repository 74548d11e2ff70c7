"""The outputs of a user's classifier: given as arrays, or found by running its networks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError, unknown
from mibench.core.networks.capture import capture
from mibench.core.types import Array
from mibench.evaluations.confidence.models.batches import batches_of
from mibench.evaluations.confidence.models.forward import (
    NoFeaturesError,
    logits_and_features,
    logits_of,
)
from mibench.evaluations.confidence.scores.contract import MissingArraysError, Score
from mibench.io.classifier_outputs import CLASSES, KINDS, SPLITS, Outputs, Split, as_splits


@dataclass(frozen=True)
class Models:
    """The user's networks, if any, and the layer that gives the first one's features.

    Attributes:
        classes: The label of each column of the outputs, for labels that are not class numbers.
        features_optional: Whether to go on without features if the model has no layer for them.
    """

    model: nn.Module | None = None
    second: nn.Module | None = None
    layer: str = ""
    classes: tuple[str | float, ...] = ()
    features_optional: bool = False

    def __post_init__(self) -> None:
        for each in (self.model, self.second):
            if each is not None and not isinstance(each, nn.Module):
                raise MibenchError(
                    f"a model is a torch module, not a {type(each).__name__}; for any other "
                    'classifier, give its outputs as {"probs": ..., "labels": ...}'
                )

    def named(self, classes: Any, data: Mapping[str, Any]) -> Self:
        """With class names from `classes`, a dictionary of outputs, or the model's `id2label`."""
        given = [rows.get(CLASSES) for rows in data.values() if isinstance(rows, Mapping)]
        by_number = getattr(getattr(self.model, "config", None), "id2label", None) or {}
        known = self.classes or [by_number[number] for number in sorted(by_number)]
        names = next(each for each in (classes, *given, known) if each is not None)
        return replace(self, classes=tuple(np.atleast_1d(_as_array(names)).tolist()))

    def splits(
        self, data: Mapping[str, Any], with_features: bool, required: str
    ) -> dict[str, Split]:
        """The outputs and labels of each of `train`, `val` and `test` that `data` has."""
        arrays = {
            f"{split}_{kind}": values
            for split, rows in data.items()
            for kind, values in self.arrays(rows, with_features).items()
        }
        names = {CLASSES: np.array(self.classes)} if self.classes else {}
        return as_splits(arrays | names, required)

    def arrays(self, data: Any, with_features: bool) -> dict[str, Array]:
        """The outputs that `data` holds, or else those that the models give for it."""
        if isinstance(data, Mapping) and (self.model is None or {"logits", "probs"} & set(data)):
            if strangers := [key for key in data if key not in (*KINDS, CLASSES)]:
                raise unknown("array", str(strangers[0]), KINDS)
            return {key: _as_array(values) for key, values in data.items() if key != CLASSES}
        if self.model is None:
            raise MibenchError('without a model, give its outputs: {"logits": ..., "labels": ...}')
        parts = defaultdict(list)
        for inputs, labels in batches_of(data):
            for key, values in {"labels": labels, **self._run(inputs, with_features)}.items():
                if values is not None:
                    parts[key].append(_as_array(values))
        if len({each.shape[1:] for each in parts.get("features", ())}) > 1:
            raise MibenchError("the features differ in size between batches; name a pooled layer")
        return {key: np.concatenate(own) for key, own in parts.items()}

    @torch.no_grad()
    def _run(self, inputs: Any, with_features: bool) -> dict[str, Tensor]:
        found = {}
        if self.model is not None and with_features:
            try:
                found["logits"], found["features"] = logits_and_features(
                    self.model, inputs, self.layer
                )
            except NoFeaturesError:
                if self.layer or not self.features_optional:
                    raise
        for key, model in (("logits", self.model), ("second_logits", self.second)):
            if model is not None and key not in found:
                with capture(model):
                    found[key] = logits_of(model, inputs)
        return found


def _as_array(values: Any) -> Array:
    if isinstance(values, Tensor):
        is_short = values.dtype in (torch.float16, torch.bfloat16)
        return (values.float() if is_short else values).detach().cpu().numpy()
    array = np.asarray(values)
    return np.array(array.tolist()) if array.dtype == object and array.ndim == 1 else array


def needs_features(score: Score, models: Models) -> bool:
    """Whether the score would use features, if the models gave it all that they can."""
    blank = np.zeros((1, 2))
    ideal = Outputs(blank, False, blank, None if models.second is None else blank)
    try:
        return score.resolve(dict.fromkeys(SPLITS, ideal)).uses_features
    except MissingArraysError:
        return False  # The real rows will say what is missing.
