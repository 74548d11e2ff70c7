"""Δ-KNN: whether an input's features lie nearer to the model's past successes or to its errors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.settings import Count
from mibench.core.types import Array
from mibench.evaluations.confidence.scores.baselines import LogitMargin, RankOnly
from mibench.evaluations.confidence.scores.calibration import Calibration
from mibench.evaluations.confidence.scores.contract import Score, require, scored_splits
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Outputs, Split

FEWEST_REFERENCES = 5
DISTANCES_AT_ONCE = 2**23
LEAST_DISTANCE = 1e-3
"""Between unit vectors in float32, smaller distances are lost to rounding."""

BALANCING_ROWS = 2000


@dataclass(frozen=True, kw_only=True)
class DeltaKnn(RankOnly):
    """The mean log distance to the k nearest wrong reference rows, less that to the right ones.

    Features are scaled to unit length first. Heng and Soh (2026),
    https://github.com/clear-nus/sc-likelihood-ratios

    Settings:
        k: The number of neighbours of each kind, or fewer if the reference has fewer.
        reference: The rows to compare with: `train` or `val`. `auto` is `train`, unless that has
            under k errors and `val` has more.
        blend: Add the logit margin, scaled to the same standard deviation on the reference rows.
    """

    k: Count = 25
    reference: Literal["auto", "train", "val"] = "auto"
    blend: bool = False

    @property
    def is_tempered(self) -> bool:
        return False

    @property
    def uses_features(self) -> bool:
        return True

    def resolve(self, available: Mapping[str, Outputs]) -> Score:
        has_only_val = self.reference == "auto" and "val" in available and "train" not in available
        needed = "val" if has_only_val or self.reference == "val" else "train"
        require(available, [needed, *scored_splits(available)], "features")
        return self

    def learn(self, train: Split | None, rng: np.random.Generator) -> Arrays:
        return {} if train is None or self.reference == "val" else self._references(train)

    def tuned(self, learnt: Arrays, val: Split, calibration: Calibration) -> tuple[Score, Arrays]:
        errors = len(learnt.get("wrong", ()))
        val_errors = int(np.count_nonzero(val.outputs.predicted != val.labels))
        if not learnt or (self.reference == "auto" and errors < min(self.k, val_errors)):
            return replace(self, reference="val"), self._references(val)
        return self, learnt

    def holds(self, learnt: Arrays, outputs: Outputs) -> Array:
        references = np.concatenate([learnt["right"], learnt["wrong"]])
        nearest = _log_distances(_unit_rows(outputs), references, 1)[:, 0]
        return np.asarray(nearest < np.log(2 * LEAST_DISTANCE))

    def evidence(self, learnt: Arrays, outputs: Outputs) -> Array:
        """(N, 1): the score has one value for a row, whichever class is predicted."""
        for kind in ("wrong", "right"):
            if len(learnt[kind]) < FEWEST_REFERENCES:
                raise UnsupportedError(
                    f"needs at least {FEWEST_REFERENCES} {kind} predictions among its reference "
                    f"rows, which have {len(learnt[kind])}"
                )
        contrast = self._contrast(learnt, _unit_rows(outputs))
        return np.asarray(contrast + learnt["margin_weight"] * _margins(outputs))[:, None]

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        return logits[:, 0]

    def _references(self, split: Split) -> Arrays:
        points, is_right = _unit_rows(split.outputs), split.outputs.predicted == split.labels
        learnt = {"right": points[is_right], "wrong": points[~is_right]}
        weight = 0.0
        if self.blend and min(map(len, learnt.values())) >= FEWEST_REFERENCES:
            some = slice(None, None, 1 + len(points) // BALANCING_ROWS)
            spread = self._contrast(learnt, points[some], skipped=1).std()
            weight = spread / (_margins(split.outputs)[some].std() or np.inf)
        return learnt | {"margin_weight": np.array(weight)}

    def _contrast(self, learnt: Arrays, points: Array, skipped: int = 0) -> Array:
        """With `skipped=1` the nearest row is left out, as a reference row would find itself."""
        k = min(self.k, len(learnt["wrong"]) - skipped, len(learnt["right"]) - skipped)
        wrong, right = (
            _log_distances(points, learnt[kind], k + skipped)[:, skipped:].mean(axis=1)
            for kind in ("wrong", "right")
        )
        return np.asarray(wrong - right)


def _log_distances(points: Array, references: Array, k: int) -> Array:
    """(N, k), from the nearest on. All rows have unit length, so that d² = 2 − 2 x·y."""
    chunks = np.array_split(points, 1 + len(points) * len(references) // DISTANCES_AT_ONCE)
    nearest = [np.partition(chunk @ references.T, -k, axis=1)[:, -k:].copy() for chunk in chunks]
    squares = np.sort(2 - 2 * np.concatenate(nearest, dtype=float), axis=1)
    return np.asarray(np.log(squares.clip(LEAST_DISTANCE**2)) / 2)


def _unit_rows(outputs: Outputs) -> Array:
    features = cast("Array", outputs.features)
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    return np.asarray(features / np.where(lengths > 0, lengths, 1), np.float32)


def _margins(outputs: Outputs) -> Array:
    return LogitMargin().confidence(outputs.logits, outputs.predicted, Calibration())
