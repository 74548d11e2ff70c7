"""The outputs of a user's classifier: given as arrays, or found by running its networks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError, unknown
from mibench.core.networks.capture import capture
from mibench.core.types import Array
from mibench.evaluations.confidence.models.batches import batches_of
from mibench.evaluations.confidence.models.forward import logits_and_features, logits_of
from mibench.io.classifier_outputs import KINDS


@dataclass(frozen=True)
class Models:
    """The user's networks, if any, and the layer that gives the first one's features."""

    model: nn.Module | None = None
    second: nn.Module | None = None
    layer: str = ""

    def __post_init__(self) -> None:
        for each in (self.model, self.second):
            if each is not None and not isinstance(each, nn.Module):
                raise MibenchError(
                    f"a model is a torch module, not a {type(each).__name__}; for any other "
                    'classifier, give its outputs as {"probs": ..., "labels": ...}'
                )

    def arrays(self, data: Any, with_features: bool) -> dict[str, Array]:
        """The outputs that `data` holds, or else those that the models give for it."""
        if isinstance(data, Mapping) and (self.model is None or {"logits", "probs"} & set(data)):
            if strangers := [key for key in data if key not in KINDS]:
                raise unknown("array", str(strangers[0]), KINDS)
            return {key: _as_array(values) for key, values in data.items()}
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
        for key, model in (("logits", self.model), ("second_logits", self.second)):
            if model is not None and key == "logits" and with_features:
                found[key], found["features"] = logits_and_features(model, inputs, self.layer)
            elif model is not None:
                with capture(model):
                    found[key] = logits_of(model, inputs)
        return found


def _as_array(values: Any) -> Array:
    if isinstance(values, Tensor):
        is_short = values.dtype in (torch.float16, torch.bfloat16)
        return (values.float() if is_short else values).detach().cpu().numpy()
    return np.asarray(values)
