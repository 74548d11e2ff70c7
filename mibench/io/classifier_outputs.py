"""A classifier's outputs on its training, validation and test rows, read from an .npz file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mibench.core.errors import MibenchError, unknown
from mibench.core.types import Array
from mibench.io.archives import opened_archive
from mibench.io.class_labels import is_labelled, mismatch
from mibench.io.probabilities import log_probabilities

SPLITS = ("train", "val", "test")
KINDS = ("logits", "probs", "labels", "features", "second_logits", "second_probs")
SUM_TOLERANCE = 0.01
CLASSES = "classes"
"""The name of the optional array of class names, in the order of the outputs' columns."""

FEWEST_ROWS_TO_DOUBT = 20
FEWEST_VALUES_TO_SHOW_ROUNDING = 10


@dataclass(frozen=True)
class Outputs:
    """What a classifier gave for some rows. It holds no labels, so that no score can use them.

    Attributes:
        logits: (N, classes). If `from_probs`, they are known only up to a shift of each row.
        second: The logits of a second network, trained from another seed.
        is_rounded: Whether they came in 16 bits or with few decimals. None if that does not show.
    """

    logits: Array
    from_probs: bool = False
    features: Array | None = None
    second: Array | None = None
    is_rounded: bool | None = None

    @property
    def predicted(self) -> Array:
        return np.asarray(self.logits.argmax(axis=1))

    def take(self, rows: Array) -> Self:
        arrays = {"logits": self.logits, "features": self.features, "second": self.second}
        taken: dict[str, Any] = {
            key: each[rows] for key, each in arrays.items() if each is not None
        }
        return replace(self, **taken)


class Split(NamedTuple):
    outputs: Outputs
    labels: Array
    warning: str | None = None

    def take(self, rows: Array) -> "Split":
        return Split(self.outputs.take(rows), self.labels[rows])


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
    for name, (outputs, *_) in splits.items():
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
    from_probs = f"{prefix}logits" not in arrays
    given = np.asarray(arrays[prefix + ("probs" if from_probs else "logits")])
    # A score reads the logarithm of a probability, for which small values need more decimals.
    return Outputs(logits, from_probs, features, second, _is_rounded(given, 8 if from_probs else 4))


def _is_rounded(values: Array, decimals: int) -> bool | None:
    """A few distinct values, such as a tree's 0 and 1, look the same in any precision."""
    some = np.unique(values[:: 1 + values.size // 2**16].astype(float))
    if len(some) < FEWEST_VALUES_TO_SHOW_ROUNDING:
        return None
    is_short = np.frexp(some)[0] * 2**11 % 1 == 0  # float16 has 11 binary digits.
    return bool(is_short.all() or np.allclose(some, some.round(decimals), rtol=2e-7, atol=0))


def _sign_of_probabilities(logits: Array) -> str | None:
    """A few rows of true logits can look like probabilities, so those must fit more closely."""
    rows, is_many = len(logits), len(logits) >= FEWEST_ROWS_TO_DOUBT
    if logits.min() < 0 or logits.ndim > 2 or not (is_many or (logits % 1).any()):
        return None
    if logits.size == rows:
        is_likely = is_many and logits.min() < logits.max() <= 1 + SUM_TOLERANCE
        return "all its values lie between 0 and 1" if is_likely else None
    for total in (1, 100):
        if np.abs(logits.sum(axis=1) / total - 1).max() <= min(SUM_TOLERANCE, 1e-6 ** (1 / rows)):
            return f"its rows are non-negative and sum to {total}"
    # Rounded ones, or a sigmoid for each class. Cosine similarities span a narrower range.
    is_likely = is_many and logits.min() < 0.05 and 0.5 < logits.max() <= 1
    return "all its values lie between 0 and 1" if is_likely else None


def _split(arrays: Mapping[str, Array], split: str) -> Split:
    """Without the rows whose label is torch's `ignore_index`."""
    outputs, name = as_outputs(arrays, f"{split}_"), f"{split}_labels"
    if name not in arrays:
        raise _lacking(arrays, name)
    labels, names = np.asarray(arrays[name]), np.asarray(arrays.get(CLASSES, ()))
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1:
        raise MibenchError(f"{name} needs one class a row, and has shape {labels.shape}")
    _check_rows(f"{split}_", outputs.logits, {"labels": labels})
    if not (is_kept := is_labelled(labels)).all():
        outputs, labels = outputs.take(is_kept), labels[is_kept]
    classes = outputs.logits.shape[1]
    columns, is_declared = _columns(labels, names, name, classes)
    if not (problem := mismatch(columns, outputs.predicted, classes)):
        return Split(outputs, columns)
    if is_declared:
        return Split(outputs, columns, f"{name} {problem}; check the order of `{CLASSES}`")
    raise MibenchError(f"{name} {problem}; give each column's label in `{CLASSES}`")


def _lacking(arrays: Mapping[str, Array], wanted: str) -> MibenchError:
    return MibenchError(f"there is no array {wanted}, only {', '.join(arrays) or 'none'}")


def _check_rows(prefix: str, logits: Array, others: Mapping[str, Array | None]) -> None:
    for kind, array in others.items():
        if array is not None and len(array) != len(logits):
            subject = f"{prefix[:-1]} has" if prefix else "there are"
            raise MibenchError(f"{subject} {len(logits)} rows of outputs, and {len(array)} {kind}")


def _logits(arrays: Mapping[str, Array], prefix: str) -> Array | None:
    """Logits from the array `logits`, or else from `probs`. Its values must fit its name."""
    name = next((prefix + kind for kind in ("logits", "probs") if prefix + kind in arrays), None)
    if name is None:
        return None
    values = _numbers(arrays, name)
    if name.endswith("logits") and (sign := _sign_of_probabilities(values)):
        raise MibenchError(
            f"{name} holds probabilities, as {sign}; give them as {prefix}probs, or remove the "
            "model's last softmax or sigmoid"
        )
    if values.shape[1:] in ((), (1,)):  # Of two classes, only the second is given.
        first = np.zeros_like(values) if name.endswith("logits") else (1 - values).clip(0)
        is_rounded = not name.endswith("logits") and values.min() >= -SUM_TOLERANCE
        values = np.column_stack([first, values.clip(0) if is_rounded else values])
    if values.ndim != 2:
        raise MibenchError(f"{name} needs a column for each class, and has shape {values.shape}")
    if name.endswith("logits"):
        return values
    is_off = (np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE) | (values.min(axis=1) < 0)
    if is_off.any():
        raise MibenchError(
            f"{is_off.sum()} rows of {name} are not probabilities that sum to 1; "
            f"divide each by its sum, or if they are logits, name them {prefix}logits"
        )
    return log_probabilities(values)


def _columns(labels: Array, names: Array, name: str, classes: int) -> tuple[Array, bool]:
    """The column of each label, and whether the class names gave it."""
    if labels.dtype.kind in "USO":
        if not names.size:
            raise MibenchError(
                f"{name} must hold numbers, unless `{CLASSES}` gives the name of each column"
            )
        return _columns_of(labels.astype(str), names.astype(str), name, classes), True
    labels = _numbers({name: labels}, name)
    if names.dtype.kind in "biuf" and names.shape == (classes,) and np.isin(labels, names).all():
        return _columns_of(labels, names, name, classes), True
    if bad := np.count_nonzero((labels % 1 != 0) | (labels < 0) | (labels >= classes)):
        raise MibenchError(
            f"{bad} of {name} are not class numbers from 0 to {classes - 1}; renumber them, or "
            f"give each column's label in `{CLASSES}`"
        )
    return labels.astype(int), False


def _columns_of(labels: Array, names: Array, name: str, classes: int) -> Array:
    """The place of each label among the class names."""
    columns = {label: column for column, label in enumerate(names.ravel().tolist())}
    if names.shape != (classes,) or len(columns) != classes:
        raise MibenchError(f"{CLASSES} needs {classes} different names, one for each column")
    if strangers := set(labels.tolist()) - columns.keys():
        raise unknown(f"class in {name},", min(strangers), columns)
    return np.array([columns[label] for label in labels.tolist()], int)


def _numbers(arrays: Mapping[str, Array], name: str) -> Array:
    values = np.asarray(arrays[name])
    if values.dtype.kind not in "biuf":
        raise MibenchError(f"{name} must hold numbers, not {values.dtype}")
    if not values.ndim or not values.size:
        raise MibenchError(f"{name} has no rows")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise MibenchError(f"{name} holds {bad} NaN or infinite values")
    return values if values.dtype == np.float32 else values.astype(float)
