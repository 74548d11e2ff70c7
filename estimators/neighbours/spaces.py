"""What a search for neighbours is given: the rows as points, and which rows may be neighbours."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.dependence import Dependence
from mibench.core.types import Array
from mibench.estimators.splits import shared_groups, take

JITTER = 1e-10
"""Noise, in standard deviations, that breaks ties and is too small to hide anything else."""


@dataclass(frozen=True, eq=False)
class Space:
    """Some variables, as a point for each row. `a + b` is the joint space of two.

    Attributes:
        coordinates: Columns of measurements, without ties. There may be none.
        classes: For labels, a number from 0 for each row. Different ones are infinitely far apart.
    """

    rows: int
    coordinates: tuple[Array, ...] = ()
    classes: Array | None = None

    @classmethod
    def of(cls, points: Array, classes: Array | None = None) -> Self:
        """From an (N, columns) array."""
        return cls(len(points), tuple(points.T), classes)

    def __len__(self) -> int:
        return self.rows

    def __add__(self, other: Self) -> Self:
        classes = other.classes if self.classes is None else self.classes
        if self.classes is not None and other.classes is not None:
            classes = class_codes(self.classes * (other.classes.max() + 1) + other.classes)
        return type(self)(self.rows, self.coordinates + other.coordinates, classes)

    @property
    def width(self) -> int:
        return len(self.coordinates)

    @property
    def points(self) -> Array:
        """The coordinates as an (N, columns) array."""
        return np.column_stack(self.coordinates) if self.width else np.empty((self.rows, 0))

    def take(self, rows: Array) -> Self:
        coordinates = tuple(column[rows] for column in self.coordinates)
        return type(self)(len(rows), coordinates, take(self.classes, rows))


class Exclusion(NamedTuple):
    """Two rows are never neighbours if their `keys` differ by at most `window`.

    The keys are groups, with a window of 0, or times. Without keys, any two rows may be neighbours.
    """

    keys: Array | None = None
    window: int = 0

    @classmethod
    def of(cls, dependence: Dependence) -> Self:
        if dependence.theiler is None:
            return cls(shared_groups(dependence.groups))
        if not dependence.theiler or (times := dependence.times) is None:
            return cls()
        trials = 0 if dependence.trials is None else dependence.trials
        return cls(times + trials * (np.ptp(times) + dependence.theiler + 1), dependence.theiler)

    def take(self, rows: Array) -> Self:
        return self._replace(keys=take(self.keys, rows))

    def possible_neighbours(self, space: Space) -> Array:
        """For each row, how many rows of its class in `space` are not ruled out."""
        if self.keys is None and space.classes is None:
            return np.full(len(space), len(space) - 1)
        classes = np.zeros(len(space), int) if space.classes is None else space.classes
        sizes: Array = np.bincount(classes)[classes]
        if self.keys is None:
            return sizes - 1
        keys = self.keys + classes * (np.ptp(self.keys) + self.window + 1)
        line = np.sort(keys)
        near = line.searchsorted(keys + self.window, "right")
        return np.asarray(sizes - near + line.searchsorted(keys - self.window))


def jittered(points: Array, rng: np.random.Generator) -> Array:
    """Points on a scale of 1, with noise that breaks their ties."""
    return points + JITTER * rng.standard_normal(points.shape)
