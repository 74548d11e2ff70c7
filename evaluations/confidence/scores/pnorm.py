"""MaxLogit-pNorm: the largest logit, after the logits are centred and scaled to unit p-norm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from mibench.core.types import Array
from mibench.evaluations.confidence.metrics.failure import Ranking
from mibench.evaluations.confidence.scores.baselines import RankOnly
from mibench.evaluations.confidence.scores.calibration import Calibration
from mibench.evaluations.confidence.scores.contract import Score
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Outputs, Split

ORDERS = range(10)
USUAL_ORDER = 5
"""On ImageNet models, this order does as well on average as one that is chosen for each."""


@dataclass(frozen=True, kw_only=True)
class PNorm(RankOnly):
    """max z / ‖z‖ₚ, for logits z that are centred in each row.

    Cattelan and Silva (2024), https://arxiv.org/abs/2305.15508

    Settings:
        p: The order of the norm, where 0 leaves the centred logits unscaled; or `msp`, for the
            softmax probability. `auto` takes whichever of 0 to 9 and `msp` has the least AURC on
            the validation rows, and 5 without them. With two classes `auto` is `msp`, because the
            scaled logit is then the same in every row.
    """

    p: Annotated[int, Ge(0)] | Literal["auto", "msp"] = "auto"

    @property
    def is_tempered(self) -> bool:
        return isinstance(self.p, str)

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        if self.p == "auto" and "val" not in available and available["test"].logits.shape[1] > 2:
            return replace(self, p=USUAL_ORDER)
        return self

    def tuned(self, learnt: Arrays, val: Split, calibration: Calibration) -> tuple[Score, Arrays]:
        if self.p != "auto":
            return self, learnt
        logits, predicted = val.outputs.logits, val.outputs.predicted

        def area(score: Score) -> float:
            confidence = score.confidence(logits, predicted, calibration)
            return Ranking(confidence, predicted == val.labels).aurc()

        orders = ORDERS if logits.shape[1] > 2 else ()
        return min([PNorm(p="msp"), *(PNorm(p=order) for order in orders)], key=area), learnt

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        if isinstance(self.p, str):
            return super().confidence(logits, predicted, calibration)
        centred = logits - logits.mean(axis=1, keepdims=True, dtype=float)
        if self.p == 0:
            return np.asarray(centred.max(axis=1))
        # Dividing by the largest size first keeps the powers in range.
        centred /= np.abs(centred).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return np.asarray(centred.max(axis=1) / np.linalg.norm(centred, self.p, axis=1).clip(1))
