"""Labelled examples in memory."""

import contextlib
import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError, unknown
from mibench.core.types import Array

NO_LABELS = "(none)"
"""As a label column, it puts all examples in one class, and reads no labels."""


@dataclass(frozen=True, eq=False)
class Pool:
    """Examples and their classes.

    Attributes:
        items: (N, C, H, W) images, as uint8 or as floats in [0, 1]; or (N, D) vectors.
        codes: (N,) indices into `names`.
        names: The names of the classes.
    """

    items: Array
    codes: Array
    names: tuple[str, ...]

    @classmethod
    def from_arrays(cls, items: Array, labels: Array | None) -> Self:
        """Check a user's arrays. Images may be (N, H, W), (N, H, W, C) or (N, C, H, W)."""
        labels = np.zeros(items.shape[:1], int) if labels is None else labels
        labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
        if labels.ndim != 1 or items.ndim not in (1, 2, 3, 4) or len(items) != len(labels):
            raise MibenchError(
                f"features of shape {items.shape} and labels of shape {labels.shape} "
                "are not one example and one label a row"
            )
        if items.dtype == object:  # As from a DataFrame with nullable columns.
            with contextlib.suppress(TypeError, ValueError):
                items = np.where(pd.isna(items), np.nan, items).astype(float)
        if items.dtype.kind not in "biuf":
            raise MibenchError(f"features must be numbers or images, not {items.dtype}")
        if bad := np.count_nonzero(~np.isfinite(items)):
            raise MibenchError(f"features hold {bad} NaN or infinite values")
        if bad := np.count_nonzero(pd.isna(labels)):
            raise MibenchError(f"labels hold {bad} missing values")
        if items.ndim in (1, 3):
            items = items[:, None]
        elif items.ndim == 4 and items.shape[1] > 4 >= items.shape[3]:
            items = items.transpose(0, 3, 1, 2)
        if items.ndim == 4 and items.dtype != np.uint8:
            if items.dtype.kind in "iu" and items.min() >= 0 and 1 < items.max() <= 255:
                items = items.astype(np.uint8)
            elif items.min() < 0 or items.max() > 1:
                raise MibenchError(
                    "images must be integers up to 255, or floats between 0 and 1; "
                    "give any other features as one flat row each"
                )
        values, codes = np.unique(
            labels.astype(str) if labels.dtype == object else labels, return_inverse=True
        )
        names = tuple(str(value).removesuffix(".0") for value in values.tolist())
        return cls(np.ascontiguousarray(items), codes, names)

    @property
    def holds_images(self) -> bool:
        return self.items.ndim == 4

    @functools.cached_property
    def checksum(self) -> str:
        content = hashlib.sha256(np.ascontiguousarray(self.items).data)
        content.update(self.codes.astype(np.int64).tobytes())
        return content.hexdigest()[:16]

    @property
    def present_names(self) -> tuple[str, ...]:
        return tuple(self.names[code] for code in np.unique(self.codes))

    def rows_of(self, classes: Sequence[str]) -> list[Array]:
        """The rows of each class. Classes whose names are words can also be given by number."""
        codes = {name: code for code, name in enumerate(self.names)}
        if not any(name.isdigit() for name in self.names):
            codes |= {str(code): code for code in range(len(self.names))}
        for name in classes:
            if name not in codes:
                raise unknown("class", name, self.names)
        if len({codes[name] for name in classes}) < len(classes):
            raise MibenchError(f"classes={'/'.join(classes)} names a class twice")
        rows = [np.flatnonzero(self.codes == codes[name]) for name in classes]
        for name, members in zip(classes, rows, strict=True):
            if not len(members):
                raise MibenchError(f"class {name!r} has no examples")
        return rows
