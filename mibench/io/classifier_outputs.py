"""A classifier's outputs on its training, validation and test rows, read from an .npz file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mibench.core.errors import MibenchError, unknown
from mibench.core.types import Array
from mibench.io.archives import opened_archive

SPLITS = ("train", "val", "test")
KINDS = ("logits", "probs", "labels", "features", "second_logits", "second_probs")
SUM_TOLERANCE = 0.01
LARGEST_ZERO = 1e-12
"""A probability of 0 is read as half the smallest positive one, and at most as this value."""


@dataclass(frozen=True)
class Outputs:
    """What a classifier gave for some rows. It holds no labels, so that no score can use them.

    Attributes:
        logits: (N, classes). If `from_probs`, they are known only up to a shift of each row.
        second: The logits of a second network, trained from another seed.
    """

    logits: Array
    from_probs: bool = False
    features: Array | None = None
    second: Array | None = None

    @property
    def predicted(self) -> Array:
        return np.asarray(self.logits.argmax(axis=1))


class Split(NamedTuple):
    outputs: Outputs
    labels: Array


def read_splits(path: Path) -> dict[str, Split]:
    with opened_archive(path) as archive:
        return as_splits(archive)


def as_splits(arrays: Mapping[str, Array], required: str = "test") -> dict[str, Split]:
    """The splits that are present. Arrays whose names begin with no split are ignored."""
    known = [f"{split}_{kind}" for split in SPLITS for kind in KINDS]
    for name in arrays:
        if name not in known and name.partition("_")[2] in KINDS:
            raise unknown("array", name, known)
    present = [s for s in SPLITS if s == required or any(f"{s}_{kind}" in arrays for kind in KINDS)]
    splits = {name: _split(arrays, name) for name in present}
    last = splits[required].outputs
    for name, (outputs, _) in splits.items():
        for kind in ("logits", "features", "second"):
            own, other = getattr(outputs, kind), getattr(last, kind)
            if own is not None and other is not None and own.shape[1] != other.shape[1]:
                raise MibenchError(
                    f"{name} has {own.shape[1]} columns of {kind}, and {required} has "
                    f"{other.shape[1]}"
                )
    return splits


def as_outputs(arrays: Mapping[str, Array], prefix: str = "") -> Outputs:
    logits = _logits(arrays, prefix)
    if logits is None:
        raise _lacking(arrays, f"{prefix}logits or {prefix}probs")
    second, features = _logits(arrays, f"{prefix}second_"), None
    if f"{prefix}features" in arrays:
        features = _numbers(arrays, f"{prefix}features")
        features = features.reshape(len(features), -1)
    _check_rows(prefix, logits, {"features": features, "second outputs": second})
    if second is not None and second.shape != logits.shape:
        raise MibenchError(f"the two networks have {logits.shape[1]} and {second.shape[1]} classes")
    return Outputs(logits, f"{prefix}logits" not in arrays, features, second)


def _split(arrays: Mapping[str, Array], split: str) -> Split:
    outputs = as_outputs(arrays, f"{split}_")
    if f"{split}_labels" not in arrays:
        raise _lacking(arrays, f"{split}_labels")
    labels = _labels(arrays, f"{split}_labels", outputs.logits.shape[1])
    _check_rows(f"{split}_", outputs.logits, {"labels": labels})
    return Split(outputs, labels)


def _lacking(arrays: Mapping[str, Array], wanted: str) -> MibenchError:
    return MibenchError(f"there is no array {wanted}, only {', '.join(arrays) or 'none'}")


def _check_rows(prefix: str, logits: Array, others: Mapping[str, Array | None]) -> None:
    for kind, array in others.items():
        if array is not None and len(array) != len(logits):
            subject = f"{prefix[:-1]} has" if prefix else "there are"
            raise MibenchError(f"{subject} {len(logits)} rows of outputs, and {len(array)} {kind}")


def _logits(arrays: Mapping[str, Array], prefix: str) -> Array | None:
    """Logits from the array `logits`, or else from `probs`. Its values never decide which."""
    name = next((prefix + kind for kind in ("logits", "probs") if prefix + kind in arrays), None)
    if name is None:
        return None
    values = _numbers(arrays, name)
    if values.ndim != 2 or values.shape[1] < 2:
        raise MibenchError(f"{name} needs a column for each class, and has shape {values.shape}")
    if name.endswith("logits"):
        return values
    is_off = (np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE) | (values.min(axis=1) < 0)
    if is_off.any():
        raise MibenchError(
            f"{is_off.sum()} rows of {name} are not probabilities that sum to 1; "
            f"if they are logits, name them {prefix}logits"
        )
    smallest = float(values.min(where=values > 0, initial=1))
    zero = np.log(min(smallest, 2 * LARGEST_ZERO)) - np.log(2)
    return np.asarray(
        np.log(values, out=np.full(values.shape, zero), where=values > 0, dtype=float)
    )


def _labels(arrays: Mapping[str, Array], name: str, classes: int) -> Array:
    labels = _numbers(arrays, name)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1:
        raise MibenchError(f"{name} needs one class number a row, and has shape {labels.shape}")
    if bad := np.count_nonzero((labels % 1 != 0) | (labels < 0) | (labels >= classes)):
        raise MibenchError(f"{bad} of {name} are not class numbers from 0 to {classes - 1}")
    return labels.astype(int)


def _numbers(arrays: Mapping[str, Array], name: str) -> Array:
    values = np.asarray(arrays[name])
    if values.dtype.kind not in "biuf":
        raise MibenchError(f"{name} must hold numbers, not {values.dtype}")
    if not values.ndim or not values.size:
        raise MibenchError(f"{name} has no rows")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise MibenchError(f"{name} holds {bad} NaN or infinite values")
    return values if values.dtype == np.float32 else values.astype(float)
