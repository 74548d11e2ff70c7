"""The contract of an estimator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mibench.core.results import Covered, Estimate, Quantity
from mibench.core.types import Array

if TYPE_CHECKING:
    pass


class Estimator(ABC):
    """A way to measure dependence from samples alone. Subclasses are frozen dataclasses."""

    quantity: ClassVar[Quantity] = "shannon_mi"
    lower_bound: ClassVar[bool] = False
    reads_labels: ClassVar[bool] = True
    """Whether a few distinct whole numbers from a user are better taken as labels."""
    minds_outliers: ClassVar[bool] = True
    version: ClassVar[int | str] = 1
    """Changed whenever the same settings, data and seed come to give another result."""

    @abstractmethod
    def estimate(
        self, x: Array, y: Array, *, rng: np.random.Generator, groups: Array | None = None
    ) -> Estimate:
        """Estimate from paired rows, which stay untouched.

        Args:
            x, y: Floats for measurements, and integers for labels.
            groups: If given, rows with equal values depend on each other, so that splits and
                intervals must keep them together.
        """

    @property
    def interval_covers(self) -> Covered:
        return "lower_bound" if self.lower_bound else "own_mean"

    def parts_checksum(self) -> str:
        """Identify the code of any part that a user supplied, such as a critic."""
        return ""
