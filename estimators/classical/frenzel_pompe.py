"""The nearest-neighbour estimate of conditional MI, for measurements and labels alike.

I(X; Y | Z) = ⟨ψ(k) + ψ(n_z) − ψ(n_xz) − ψ(n_yz)⟩, where each n counts a row and its neighbours
that are closer, in those variables, than its kth neighbour in all three. Different labels are
infinitely far apart. Without Z this is KSG, or Ross's estimator against labels.

Frenzel and Pompe (2007), https://doi.org/10.1103/PhysRevLett.99.204101
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma

from mibench.core.columns import class_codes, repeating_codes
from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.core.variables import PairedData, Timeline, Variable
from mibench.estimators.classical.ksg_terms import other_class_weights, weighted_digamma
from mibench.estimators.splits import shared_groups, take

LABEL_GAP = 1e12
"""The distance between two labels. It is beyond any between scaled measurements, or ranks."""


class NeighbourEstimate(NamedTuple):
    """The value, the most that these rows could show, and the number of rows without neighbours."""

    nats: float
    ceiling: float
    left_out: int


@dataclass(frozen=True, eq=False)
class JointSpace:
    """The rows as points.

    Attributes:
        x, y, z: The (columns, N) coordinates of each variable. z may have no columns.
        cells: If any variable has labels, a number for each combination of them.
        times, theiler: Rows whose times differ by at most `theiler` are not neighbours.
        classes: If one of x and y has labels and the other has none, their codes. They are then y.
    """

    x: Array
    y: Array
    z: Array
    cells: Array | None
    times: Array
    theiler: int
    classes: Array | None

    @classmethod
    def of(cls, data: PairedData, coordinates: Callable[[Array], Array]) -> Self:
        """`coordinates` maps measurements to an (N, columns) array of points without ties."""
        labels: list[Array] = []

        def placed(codes: Array) -> Array:
            labels.append(codes)
            return np.asarray(LABEL_GAP * codes[None])

        def of_side(side: Variable) -> Array:
            if side.is_labels:
                return placed(repeating_codes(side.values, side.name))
            return coordinates(side.values).T

        x, y, z = of_side(data.x), of_side(data.y), np.empty((0, len(data)))
        classes = labels[0] if len(labels) == 1 else None
        if classes is not None and data.x.is_labels:
            x, y = y, x
        if data.given and data.given.width:
            z = coordinates(data.given.measurements).T
        if data.given and data.given.classes is not None:
            z = np.vstack([z, placed(data.given.classes)])
        cells = None
        for codes in labels:
            cells = codes if cells is None else class_codes(cells * (codes.max() + 1) + codes)
        groups = shared_groups(data.groups)
        timeline = data.timeline or Timeline(np.arange(len(data)) if groups is None else groups)
        return cls(x, y, z, cells, timeline.times.astype(np.int64), timeline.theiler, classes)

    def take(self, rows: Array) -> Self:
        x, y, z = (each[:, rows] for each in (self.x, self.y, self.z))
        cells, classes = take(self.cells, rows), take(self.classes, rows)
        return type(self)(x, y, z, cells, self.times[rows], self.theiler, classes)

    def estimate(self, k: int, most_share: float = 1.0) -> NeighbourEstimate:
        """A row uses k neighbours, but at most `most_share` of the rows with its labels."""
        n = len(self.times)
        others = self._possible_neighbours(None)
        alike = others if self.cells is None else self._possible_neighbours(self.cells)
        if most_share == 1 and others.max() < k:
            raise UnsupportedError(
                f"ksg with k={k} needs more than {k} rows that are not of one group or time"
            )
        if not (is_kept := alike > 0).all():
            if np.count_nonzero(is_kept) < n / 2:
                raise UnsupportedError(
                    "most rows share their labels with no other row that could be a neighbour; "
                    "merge rare classes, or give fewer columns of labels"
                )
            nats, ceiling, left_out = self.take(np.flatnonzero(is_kept)).estimate(k, most_share)
            return NeighbourEstimate(nats, ceiling, left_out + int(np.count_nonzero(~is_kept)))
        ks = np.clip(most_share * alike, 1, k).astype(np.int64)
        in_z, in_xz, in_yz = self._counts(ks, others)
        psi = _digammas(n)
        psi_z, psi_xz = psi[in_z], psi[in_xz]
        if self.classes is not None and others.min() < n - 1:
            classmates = self._possible_neighbours(self.classes)
            weights = other_class_weights(self.classes, classmates, others)
            psi_z = weighted_digamma(in_z, in_yz, weights)
            psi_xz = weighted_digamma(in_xz, ks, weights)
        ceilings = psi_z - psi[ks]
        nats = float((2 * psi[ks] + ceilings - psi_xz - psi[in_yz]).mean())
        return NeighbourEstimate(nats, float(ceilings.mean()) if self.cells is None else np.inf, 0)

    def _counts(self, ks: Array, others: Array) -> list[Array]:
        """n_z, n_xz and n_yz. Without z, n_z is one more than the `others` of each row."""
        from mibench.estimators.classical import sorted_search  # It imports numba.

        coordinates, n = np.vstack([self.z, self.x, self.y]), len(ks)
        z, x, y = np.split(np.arange(len(coordinates)), np.cumsum([len(self.z), len(self.x)]))
        spreads, order_by = (
            _spreads(coordinates),
            functools.cache(lambda i: coordinates[i].argsort()),
        )

        def in_order(*variables: Array) -> tuple[Array, Array]:
            """Some coordinates, sorted by the one that spreads the points most, which is first."""
            chosen = sorted(np.concatenate(variables), key=lambda index: -spreads[index])
            return coordinates[chosen].take(order_by(chosen[0]), axis=1), order_by(chosen[0])

        def count(*variables: Array) -> Array:
            (points, order), counts = in_order(*variables), np.empty(n, int)
            counts[order] = sorted_search.counts_within(
                points, radii[order], self.times[order], self.theiler, bool(others.min() < n - 1)
            )
            return counts

        (points, order), radii = in_order(z, x, y), np.empty(n)
        radii[order] = sorted_search.kth_distances(
            points, ks[order], self.times[order], self.theiler
        )
        return [count(z) if len(z) else others + 1, count(z, x), count(z, y)]

    def _possible_neighbours(self, cells: Array | None) -> Array:
        """For each row, the rows of its cell that are not too close to it in time."""
        n = len(self.times)
        if (np.diff(self.times) > self.theiler).all():
            return np.full(n, n - 1) if cells is None else np.bincount(cells)[cells] - 1
        cells = np.zeros(n, int) if cells is None else cells
        keys = self.times + cells * (np.ptp(self.times) + self.theiler + 1)
        line = np.sort(keys)
        near = line.searchsorted(keys + self.theiler, "right")
        return np.asarray(np.bincount(cells)[cells] - near + line.searchsorted(keys - self.theiler))


def _spreads(coordinates: Array) -> Array:
    """For each coordinate, the usual width of an interval that holds a twentieth of the points."""
    sample = np.sort(coordinates[:, :: 1 + coordinates.shape[1] // 64])[:, ::3]
    gaps = np.sort(np.diff(sample, prepend=sample[:, :1]))
    return gaps[:, gaps.shape[1] // 2]


@functools.lru_cache(maxsize=4)
def _digammas(most: int) -> Array:
    return np.asarray(digamma(np.arange(most + 1)))
